"""Reads attributes as checked arrays: at one time, or as tracks of all their time samples."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pxr import Gf

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.animation.stage.tracks import Interpolation, Track
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.limits import MAX_VALUE, check_count

_MAX_SPLINE_SAMPLES = 1_000_000


def table(value: Any, width: int | None, what: str) -> np.ndarray:
    """Convert a value or an array to rows. Without a `width`, a row is one element's numbers."""
    if isinstance(value, Gf.Quatd | Gf.Quatf | Gf.Quath):
        value = [*value.imaginary, value.real]  # The order that an array of them has in memory.
    array = np.array(value) if hasattr(value, "__len__") or np.isscalar(value) else np.array("")
    is_array = type(value).__name__.endswith("Array")
    own_width = int(np.prod(array.shape[is_array:]))
    if array.size and (array.dtype.kind not in "biuf" or own_width != (width or own_width)):
        raise AssetError(f"its {what} has the wrong type, {type(value).__name__}")
    if array.dtype not in (np.float32, np.float64, np.int32):
        array = array.astype(np.int64 if array.dtype.kind in "biu" else np.float32)
    return array.reshape(-1, width or own_width)


class Timeline:
    """Reads values at the stage's start. A copy made by `frozen` sees only its own time."""

    def __init__(self, stage: Any, builder: ModelBuilder) -> None:
        self._builder = builder
        self.time, self._end = stage.GetStartTimeCode(), stage.GetEndTimeCode()
        self.codes_per_second = stage.GetTimeCodesPerSecond()
        if not (abs(self.time) < MAX_VALUE > abs(self._end) and 0 < self.codes_per_second < 1e9):
            raise AssetError("its startTimeCode, endTimeCode or timeCodesPerSecond is not usable")
        self._has_range = self._end > self.time
        self._is_frozen = False

    @property
    def seconds(self) -> float:
        """The length of the stage's range of time or, if it has none, up to its last sample."""
        return max(self._end - self.time, 0) / self.codes_per_second

    def frozen(self, time: float) -> "Timeline":
        other = copy.copy(self)
        other.time, other._is_frozen = time, True
        return other

    def times(self, attributes: Iterable[Any]) -> list[float]:
        """List the times at which any of the attributes has a sample, or else the present one."""
        times: set[float] = set()
        for attribute in () if self._is_frozen else filter(None, attributes):
            if attribute.ValueMightBeTimeVarying():
                times.update(attribute.GetTimeSamples() or self._spline_times(attribute))
        if not all(abs(time) < MAX_VALUE for time in times):
            raise AssetError("has a time sample at a time that is not finite")
        if times and not self._has_range:
            self._end = max(self._end, *times)
        return sorted(times) or [self.time]

    def varies(self, attribute: Any) -> bool:
        first, *others = self.times([attribute])
        value = attribute.Get(first) if others else None
        return any(attribute.Get(time) != value for time in others)

    def value(self, attribute: Any, default: Any = None) -> Any:
        """Read a value that we do not animate, and report it if the stage does."""
        if not attribute:
            return default
        if self.varies(attribute):
            self._builder.ignore(f"the animation of {attribute.GetName()}")
        value = attribute.Get(self.time)
        return default if value is None else value

    def token(self, prim: Any, name: str, default: str = "") -> str:
        return str(self.value(prim.GetAttribute(name), default))

    def tokens(self, prim: Any, name: str) -> list[str]:
        value = self.value(prim.GetAttribute(name), ())
        return [str(each) for each in value] if type(value).__name__.endswith("Array") else []

    def rows(self, prim: Any, name: str, width: int = 1) -> np.ndarray:
        """Read an array, which is empty if the prim lacks it."""
        return table(self.value(prim.GetAttribute(name), []), width, name)

    def integers(self, prim: Any, name: str) -> np.ndarray:
        return integers(self.rows(prim, name), name)

    def vector(self, prim: Any, name: str, default: ArrayLike) -> np.ndarray:
        """Read one finite value of as many numbers as the default has."""
        rows = self.rows(prim, name, np.size(default))
        if not (abs(rows) < MAX_VALUE).all():
            raise AssetError(f"its {name} is not a finite number")
        return np.ravel(rows[0] if len(rows) else default).astype(np.float64)

    def number(self, prim: Any, name: str, default: float = 0) -> float:
        return float(self.vector(prim, name, default)[0])

    def track(
        self, attribute: Any, width: int, interpolation: Interpolation = "linear"
    ) -> Track | None:
        """Read all samples of an attribute. Return None if it has no value."""
        samples = {}
        for time in self.times([attribute]) if attribute else ():
            if (value := attribute.Get(time)) is not None:
                samples[time] = table(value, width, attribute.GetName())
                decoded_size.reserve(samples[time].nbytes)
        return Track.of(list(samples), list(samples.values()), interpolation) if samples else None

    def bake(
        self, attributes: Iterable[Any], read: Callable[["Timeline"], Mapping[str, ArrayLike]]
    ) -> dict[str, Track]:
        """Make a track of one row for each value that `read` derives from the attributes."""
        times = self.times(attributes)
        samples = [read(self.frozen(time)) for time in times]
        return {
            name: Track.of(times, [np.array(each[name], float).reshape(1, -1) for each in samples])
            for name in samples[0]
            if all(name in each for each in samples)
        }

    def _spline_times(self, attribute: Any) -> list[float]:
        """Sample a spline at its knots and twice in each time code."""
        knots = list(attribute.GetSpline().GetKnots().keys()) if attribute.HasSpline() else []
        end = self._end if self._has_range else max(knots, default=self.time)
        check_count(int(min(2 * (end - self.time), 1e18)), _MAX_SPLINE_SAMPLES, "spline samples")
        return [*knots, *np.arange(self.time, end, 0.5).tolist(), end]


def integers(rows: np.ndarray, what: str) -> np.ndarray:
    if rows.size and rows.dtype.kind != "i":
        raise AssetError(f"its {what} are not integers")
    return rows.ravel().astype(np.int64)
