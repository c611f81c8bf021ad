"""Writing a file through OpenImageIO a few rows at a time.

Each function imports the library itself, since the light client imports this module without it.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.stored import Film

_ROWS_PER_WRITE = 128  # Several of EXR's and TIFF's blocks, which are compressed in parallel.
_PNG_END = b"IEND\xaeB`\x82"


def new_spec(film: Film, channels: int, kind: str) -> Any:
    import OpenImageIO as oiio

    spec = oiio.ImageSpec(film.info.width, film.info.height, channels, kind)
    spec.attribute("DateTime", "")  # A timestamp would make equal pixels give unequal files.
    return spec


def write_scanlines(path: Path, format: str, spec: Any, strips: Iterable[NDArray[Any]]) -> None:
    import OpenImageIO as oiio

    path.touch()  # For Python's own errors about a missing or forbidden folder.
    writer: Any = oiio.ImageOutput.create(format)

    def require(succeeded: bool) -> None:
        if writer.has_error or not succeeded:
            _fail(path, f"Could not write the {format} file: {writer.geterror()}")

    require(writer.open(str(path), spec))
    try:
        top = spec.y
        for rows in _regrouped(strips):
            require(writer.write_scanlines(top, top + len(rows), 0, rows))
            top += len(rows)
    finally:
        closed = writer.close()
    require(closed)
    if not _is_complete(path, format):  # OpenImageIO does not notice if its last flush fails.
        _fail(path, f"The {format} file was cut short")


def _is_complete(path: Path, format: str) -> bool:
    import OpenImageIO as oiio

    if format == "png":
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(_PNG_END), 0))
            return file.read() == _PNG_END
    if not (reader := oiio.ImageInput.open(str(path))):
        oiio.geterror()  # An error that is not fetched is printed at exit.
        return False
    spec = reader.spec()
    whole = reader.read_scanline(spec.y + spec.height - 1, 0) is not None
    reader.geterror()
    reader.close()
    return whole


def _fail(path: Path, message: str) -> NoReturn:
    """Raise OSError. OpenImageIO drops errno, so one more write recovers that of a full disk."""
    with path.open("ab") as file:
        file.write(bytes(1 << 20))
    raise OSError(message)


def _regrouped(strips: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    rows: list[NDArray[Any]] = []
    for strip in strips:
        rows.extend(strip)
        while len(rows) >= _ROWS_PER_WRITE:
            yield np.stack(rows[:_ROWS_PER_WRITE])
            del rows[:_ROWS_PER_WRITE]
    if rows:
        yield np.stack(rows)
