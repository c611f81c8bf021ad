"""The typed parameters of one item of a scene file, and errors that give the item's line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.limits import MAX_VALUE


class Place(NamedTuple):
    file: str  # Empty for the scene file itself, whose name starts every message.
    line: int

    def __str__(self) -> str:
        return f"{self.file}: line {self.line}" if self.file else f"line {self.line}"


class PlacedError(AssetError):
    """An error whose message starts with its place."""


@contextmanager
def at(place: Place) -> Iterator[None]:
    """Prefix errors with `place`, unless an inner place is known."""
    try:
        yield
    except PlacedError:
        raise
    except AssetError as error:
        raise PlacedError(f"{place}: {error}") from None


def finite_numbers(data: bytes) -> Floats:
    values = text.numbers(data)
    if len(values) and not abs(values).max() < MAX_VALUE:
        raise AssetError(f"has a number that is not finite, or is past {MAX_VALUE:g}")
    return values


class Parameter(NamedTuple):
    type: str  # As the file's format calls it.
    value: Any  # Numbers are a flat array, and text and flags are lists.
    place: Place

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.value, np.ndarray)


class Parameters:
    """An item, such as a shape or a material. It records which parameters were never read."""

    def __init__(self, kind: str, type: str, place: Place) -> None:
        self.kind, self.type, self.place = kind, type, place
        self.values: dict[str, Parameter] = {}
        self._read: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def __str__(self) -> str:
        return f"the {self.kind} {text.quote(self.type)}"

    def with_defaults(self, defaults: "Parameters") -> "Parameters":
        """Return a copy that also has the parameters of `defaults`, which need not be read."""
        merged = Parameters(self.kind, self.type, self.place)
        merged.values = defaults.values | self.values
        merged.skip(*self._read, *(defaults.values.keys() - self.values.keys()))
        return merged

    def get(self, name: str) -> Parameter | None:
        self._read.add(name)
        return self.values.get(name)

    def skip(self, *names: str) -> None:
        """Mark parameters as read, because they do not change the converged picture."""
        self._read.update(names)

    def unread(self) -> list[str]:
        return [name for name in self.values if name not in self._read]

    def first_of(self, *names: str) -> str:
        """Return the first name that is given, or else the last."""
        return next((name for name in names if name in self), names[-1])

    def error(self, name: str, problem: str) -> PlacedError:
        place = self.values[name].place if name in self else self.place
        return PlacedError(f"{place}: {text.quote(name)} of {self} {problem}")

    def rows(self, name: str, width: int) -> Floats:
        """Return a required array, with `width` numbers in each row."""
        found = self.get(name)
        if found is None:
            raise self.error(name, "is missing")
        if not found.is_numeric:
            raise self.error(name, "should be numbers")
        if found.value.size % width or not found.value.size:
            count = found.value.size
            raise self.error(name, f"has {count:,} numbers, and should have a multiple of {width}")
        return found.value.reshape(-1, width)

    def numbers(self, name: str, default: ArrayLike) -> Floats:
        """Return as many numbers as `default` has."""
        wanted = np.array(default, np.float64)
        if name not in self:
            return wanted
        values = self.rows(name, 1)
        if values.size != wanted.size:
            expected = "one number" if wanted.size == 1 else f"{wanted.size} numbers"
            raise self.error(name, f"should be {expected}, and has {values.size:,}")
        return values.reshape(wanted.shape)

    def number(
        self, name: str, default: float, minimum: float = -MAX_VALUE, maximum: float = MAX_VALUE
    ) -> float:
        value = float(self.numbers(name, default))
        if name in self and value < minimum:
            raise self.error(name, f"is {value:g}, and should be at least {minimum:g}")
        if name in self and value > maximum:
            raise self.error(name, f"is {value:g}, and should be at most {maximum:,.10g}")
        return value

    def positive(self, name: str, default: float) -> float:
        return self.number(name, default, 1 / MAX_VALUE)

    def integer(self, name: str, default: int, minimum: int = 0, maximum: int = 2**31) -> int:
        value = self.number(name, default, minimum, maximum)
        if not value.is_integer():
            raise self.error(name, f"is {value:g}, and should be a whole number")
        return int(value)

    def words(self, name: str) -> list[str]:
        found = self.get(name)
        if found is None:
            raise self.error(name, "is missing")
        if not isinstance(found.value, list):
            raise self.error(name, "should be text")
        return found.value

    def text(self, name: str, default: str | None = None) -> str:
        """Return one string. Without a `default`, the parameter is required."""
        if name not in self and default is not None:
            return default
        if len(words := self.words(name)) != 1:
            raise self.error(name, f"should be one value, and has {len(words):,}")
        return words[0]

    def choice(self, name: str, *choices: str) -> str:
        """Return one of `choices`, by default the first."""
        given = self.text(name, choices[0]).lower()
        if given not in choices:
            raise self.error(name, f"is {text.quote(given)}; choose from {', '.join(choices)}")
        return given

    def flag(self, name: str, default: bool = False) -> bool:
        return self.choice(name, *(("true", "false") if default else ("false", "true"))) == "true"
