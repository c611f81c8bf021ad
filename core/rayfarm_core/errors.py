"""Mistakes in what a user sent. Retrying cannot mend them, and they never show a traceback."""

from collections.abc import Sequence
from typing import NamedTuple


class InputError(Exception):
    """The message names the cause and, where there is one, the way out."""


class AssetError(InputError):
    """A model or image is missing, damaged, unsupported or past a limit. Names the file."""


class MissingExtraError(InputError):
    """A library is not installed. It is no AssetError, since the file is not at fault."""


class Problem(NamedTuple):
    path: str  # Such as "objects[2].material.ior"; empty for the document as a whole.
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class SceneError(InputError):
    """The scene breaks the format's rules at one or more JSON paths."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "; ".join(map(str, self.problems))
