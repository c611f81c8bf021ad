"""What is kept of a finished film, by `render.storage`, and its compressed file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.aovs import AOVS, Source
from rayfarm_core.film.buffers import Buffer, Rect
from rayfarm_core.film.compressed import chunk_rects, chunk_size_for, compressed_chunks
from rayfarm_core.film.stored import MAGIC, Film, encode_description

_FIRST_PIXEL = Rect(0, 0, 1, 1)
_DROPPED_BITS = 13  # Of a float's 23, which leaves those of a half.
_MAX_ROUNDED = 3e38  # It cannot round up to infinity.


def kept_part(film: Film, storage: str) -> Film:
    """Return a view of the film with only what `storage` keeps. It does not own the film's file."""
    if storage == "full" or film.info.compositing.light_groups:  # Relighting needs the sums.
        return film
    names = [name for name in film.first_pixel() if _is_wanted(film, name)]
    buffers = {"images": _Images(film, names, False, storage == "half")}
    if film.is_denoised:
        changed = [name for name in names if name not in AOVS]
        buffers["denoised"] = _Images(film, changed, True, storage == "half")
    return Film(film.info, buffers)


def _is_wanted(film: Film, name: str) -> bool:
    """Leave out an AOV that the film has only for the denoiser, or with others of its group."""
    if name == "class_id" and "object_id" in film.info.passes:  # Annotations read both.
        return True
    return name not in AOVS or name in film.info.passes or AOVS[name].source is Source.FILM


class _Images:
    """A buffer whose records hold some of a film's resolved images."""

    def __init__(self, film: Film, names: list[str], denoised: bool, is_half: bool) -> None:
        self._film, self._denoised = film, denoised
        first = film.read(_FIRST_PIXEL, denoised=denoised)
        self._dtype = np.dtype([(name, first[name].dtype, first[name].shape[2:]) for name in names])
        has_halves = (name for name in names if name not in AOVS or AOVS[name].exr_type == "half")
        self._rounded = set(has_halves if is_half else ())

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        images = self._film.read(rect, stride, denoised=self._denoised)
        records = np.empty(rect.strided(stride), self._dtype)
        for name in self._dtype.names or ():
            records[name] = (
                _to_half_precision(images[name]) if name in self._rounded else images[name]
            )
        return records


def _to_half_precision(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Round to nearest, ties to even, as a half does, but keep a float's range."""
    bits = values.clip(-_MAX_ROUNDED, _MAX_ROUNDED).view(np.uint32)
    bits += (1 << _DROPPED_BITS - 1) - 1 + (bits >> _DROPPED_BITS & 1)
    return (bits >> _DROPPED_BITS << _DROPPED_BITS).view(np.float32)


def write_compressed(film: Film, path: Path) -> str:
    """Write the film's file, and return the SHA-256 of what was written."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for part in _file_parts(film):
            digest.update(part)
            file.write(part)
    return digest.hexdigest()


def stored_size(sample: Film, pixels: int) -> int:
    """Estimate the file of a film that has so many pixels, like those of `sample`."""
    magic, *chunks, description = map(len, _file_parts(sample))
    return magic + round(sum(chunks) * pixels / sample.rect.area) + description


def _file_parts(film: Film) -> Iterator[bytes]:
    chunk_size = chunk_size_for(film.info.width)
    rects = chunk_rects(film.info.width, film.info.height, chunk_size)
    chunk_bytes: dict[str, list[int]] = {name: [] for name in film.buffers}
    yield MAGIC
    for name, buffer in film.buffers.items():
        for chunk in compressed_chunks(buffer, rects):
            chunk_bytes[name].append(len(chunk))
            yield chunk
    dtypes = {name: _type_of(buffer) for name, buffer in film.buffers.items()}
    yield encode_description(film.info, dtypes, chunk_size=chunk_size, chunk_bytes=chunk_bytes)


def _type_of(buffer: Buffer) -> np.dtype[Any]:
    value = buffer.read(_FIRST_PIXEL)
    return np.dtype((value.dtype, value.shape[2:]))
