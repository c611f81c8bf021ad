"""Writing a file through OpenImageIO a few rows at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from rayfarm_core.film.stored import Film

_ROWS_AT_ONCE = 128  # Several of EXR's and TIFF's blocks, which are compressed side by side.


def new_spec(film: Film, channels: int, kind: str) -> Any:
    spec = oiio.ImageSpec(film.info.width, film.info.height, channels, kind)
    spec.attribute("DateTime", "")  # Or it is filled in, and equal pixels give unequal files.
    return spec


def write_scanlines(path: Path, format: str, spec: Any, strips: Iterable[NDArray[Any]]) -> None:
    path.touch()  # For Python's own errors about a missing or forbidden folder.
    writer = oiio.ImageOutput.create(format)

    def require(succeeded: bool) -> None:
        if not succeeded:
            raise OSError(f"Could not write the {format} file: {writer.geterror()}")

    require(writer.open(str(path), spec))
    try:
        top = spec.y
        for rows in _regrouped(strips):
            require(writer.write_scanlines(top, top + len(rows), 0, rows))
            top += len(rows)
    finally:
        closed = writer.close()
    require(closed)


def _regrouped(strips: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    rows: list[NDArray[Any]] = []
    for strip in strips:
        rows.extend(strip)
        while len(rows) >= _ROWS_AT_ONCE:
            yield np.stack(rows[:_ROWS_AT_ONCE])
            del rows[:_ROWS_AT_ONCE]
    if rows:
        yield np.stack(rows)
