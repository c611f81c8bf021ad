"""A film: the linear sums of one frame, and the single file that holds them.

The file is little-endian throughout:

    MAGIC | each buffer, row by row from the top | a JSON description | its length, as 8 bytes

The description comes last because a frame is rendered in place, and its sample count is known
only at the end. Under `planes` it names every buffer's type, so a film opens whichever
renderer wrote it. It holds no times or machine names: equal pixels give equal files.

A farm stores a film with each buffer in `compressed` chunks, which `chunk_size` and `chunk_bytes`
describe. Such a film may have the buffer `images` in place of its sums: see `storage`.

Version 1 had no `compositing`, and no compression. Its `denoised` was the finished color,
beside `denoised_alpha`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.compositing import Compositing
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import InputError
from rayfarm_core.film import channels
from rayfarm_core.film.buffers import ArrayBuffer, Buffer, File, FileBuffer, Rect
from rayfarm_core.film.channels import AOVImages
from rayfarm_core.film.compressed import CompressedBuffer, DamagedFilm, chunk_rects
from rayfarm_core.film.shadows import shadow_strength
from rayfarm_core.lut import Lut

MAGIC = b"rayfarm film\r\n\x1a\n"
VERSION = 2
SPLATS = np.dtype(("<i8", 3))  # Light paths, in units of `splat_unit`.
STRIP_PIXELS = 1 << 15  # Few enough that a strip's temporaries stay in the CPU's cache.


@dataclass(frozen=True)
class FilmInfo:
    frame_size: tuple[int, int]  # Width and height of the whole frame.
    region: Rect  # The part of it that the film holds: all, unless the scene has a crop.
    samples: int  # Asking for this many reproduces the film. Adaptive pixels may have fewer.
    paths: int = 0
    passes: tuple[str, ...] = ()
    exposure: float | Literal["auto"] = 0.0  # The scene's choices, which a download can override.
    tone_mapping: str = "srgb"
    splat_unit: float = 0.0
    renderer: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)  # Such as the camera and id names.
    lut: Lut | None = None  # If `tone_mapping` is "lut".
    compositing: Compositing = field(default_factory=Compositing)
    version: int = VERSION

    @property
    def width(self) -> int:
        return self.region.width

    @property
    def height(self) -> int:
        return self.region.height


class Film:
    """Read-only, and safe to read from several threads. Rectangles are relative to `region`."""

    def __init__(
        self, info: FilmInfo, buffers: Mapping[str, Buffer], file: File | None = None
    ) -> None:
        self.info = info
        self.buffers = buffers  # `pixels` or `images`, and perhaps `splats` and `denoised`.
        self.rect = Rect(0, 0, info.width, info.height)
        self._file = file

    @classmethod
    def open(
        cls,
        source: str | os.PathLike[str] | bytes,
        *,
        temporary: bool = False,
        on_damage: Callable[[], None] | None = None,
    ) -> Self:
        """Open a finished film, given its path or its bytes. A `temporary` file is deleted.

        With `on_damage`, a chunk that cannot be unpacked calls that, and reads as zeros.
        """
        if isinstance(source, bytes):
            return cls(*_open(source, on_damage))
        file = File(Path(source), temporary=temporary)
        return cls(*_open(file, on_damage), file)

    @property
    def has_sums(self) -> bool:
        """Whether samples can be added to it."""
        return "pixels" in self.buffers

    @property
    def is_denoised(self) -> bool:
        return "denoised" in self.buffers

    def sums(self, rect: Rect, stride: int = 1) -> NDArray[np.void]:
        """Read the records of every `stride`th row and column, with the light paths added."""
        pixels = self.buffers["pixels"].read(rect, stride)
        if "splats" in self.buffers:
            pixels["radiance"] += self.buffers["splats"].read(rect, stride) * self.info.splat_unit
        return pixels

    def read(
        self, rect: Rect, stride: int = 1, *, denoised: bool = False, gains: Floats | None = None
    ) -> AOVImages:
        """Resolve the color, alpha and AOVs. `gains` has a row for each light group."""
        if not self.has_sums:
            kept = ["images", "denoised"] if denoised else ["images"]
            records = (self.buffers[name].read(rect, stride) for name in kept)
            return {name: each[name].copy() for each in records for name in each.dtype.names or ()}
        compositing, in_frame = self.info.compositing, rect.moved(*self.info.region[:2])
        clean = self.buffers["denoised"].read(rect, stride) if denoised else None
        images = channels.resolve(
            self.sums(rect, stride),
            compositing,
            denoised=clean if self.info.version > 1 else None,
            gains=gains,
            shadow_strength=shadow_strength(compositing, in_frame, stride),
        )
        if self.info.version == 1:
            images.pop("coverage", None)  # So its pictures keep the shadows that they had.
            if clean is not None:
                images["color"] = clean
            if denoised and "denoised_alpha" in self.buffers:
                images["alpha"] = self.buffers["denoised_alpha"].read(rect, stride)
        return images

    def strips(
        self, stride: int = 1, *, denoised: bool = False, gains: Floats | None = None
    ) -> Iterator[AOVImages]:
        """The whole film from the top down, a few rows at a time."""
        rows = max(1, STRIP_PIXELS * stride // self.info.width)
        for strip in self.rect.strips(rows * stride):
            yield self.read(strip, stride, denoised=denoised, gains=gains)

    def first_pixel(self) -> AOVImages:
        """Read one pixel, which shows the names and types of the film's images."""
        return self.read(Rect(0, 0, 1, 1))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def file_buffers(
    file: File, region: Rect, dtypes: Mapping[str, np.dtype[Any]]
) -> dict[str, FileBuffer]:
    return {
        name: FileBuffer(file, offset, dtypes[name], region.width)
        for name, offset in _offsets(region, dtypes).items()
    }


def finalize(file: File, info: FilmInfo, dtypes: Mapping[str, np.dtype[Any]]) -> None:
    """Finish a file whose `file_buffers` are filled, by adding the description."""
    end = _end_of_buffers(info.region, dtypes)
    file.write(MAGIC, 0)
    os.ftruncate(file.descriptor, end)
    file.write(encode_description(info, dtypes), end)


def encode_description(info: FilmInfo, dtypes: Mapping[str, np.dtype[Any]], **more: Any) -> bytes:
    """Return the end of a film's file."""
    buffers = [[name, _describe_type(dtype)] for name, dtype in dtypes.items()]
    fields = asdict(info)
    if fields.pop("lut") and info.lut:
        fields["lut"] = info.lut.as_json()
    text = json.dumps({"planes": buffers, **fields, **more}).encode()
    return text + len(text).to_bytes(8, "little")


def _offsets(region: Rect, dtypes: Mapping[str, np.dtype[Any]]) -> dict[str, int]:
    offsets, offset = {}, len(MAGIC)
    for name, dtype in dtypes.items():
        offsets[name] = offset
        offset += region.area * dtype.itemsize
    return offsets


def _end_of_buffers(region: Rect, dtypes: Mapping[str, np.dtype[Any]]) -> int:
    return len(MAGIC) + region.area * sum(dtype.itemsize for dtype in dtypes.values())


def _describe_type(dtype: np.dtype[Any]) -> dict[str, Any]:
    if dtype.names:
        return {"fields": [[name, _describe_type(dtype[name])] for name in dtype.names]}
    return {"type": dtype.base.str, "shape": dtype.shape}


def _parse_type(description: dict[str, Any]) -> np.dtype[Any]:
    if "fields" in description:
        return np.dtype([(name, _parse_type(part)) for name, part in description["fields"]])
    dtype: np.dtype[Any] = np.dtype((description["type"], tuple(description["shape"])))
    return dtype


def _open(
    source: File | bytes, on_damage: Callable[[], None] | None
) -> tuple[FilmInfo, Mapping[str, Buffer]]:
    size = len(source) if isinstance(source, bytes) else source.size

    def read(start: int, length: int) -> bytes:
        if isinstance(source, bytes):
            return source[start : start + length]
        data = np.empty(length, np.uint8)
        source.read_into(data, start)
        return data.tobytes()

    if read(0, len(MAGIC)) != MAGIC:
        raise DamagedFilm
    length = int.from_bytes(read(size - 8, 8), "little")
    start = size - 8 - length
    if start < len(MAGIC):
        raise DamagedFilm
    try:
        fields = json.loads(read(start, length))
    except ValueError:
        raise DamagedFilm from None
    if (version := fields["version"]) > VERSION:
        raise InputError(f"This film has format version {version}; upgrade rayfarm to open it")
    dtypes = {name: _parse_type(description) for name, description in fields.pop("planes")}
    if "lut" in fields:
        fields["lut"] = Lut.from_json(fields["lut"])
    fields["compositing"] = Compositing.from_json(fields.get("compositing", {}))
    chunk_size, chunk_bytes = fields.pop("chunk_size", None), fields.pop("chunk_bytes", None)
    tuples = {name: tuple(fields[name]) for name in ("frame_size", "passes")}
    info = FilmInfo(**fields | tuples | {"region": Rect(*fields["region"])})
    buffers: dict[str, Buffer] = {}
    if chunk_size:
        end, rects = len(MAGIC), chunk_rects(info.width, info.height, chunk_size)
        for name, dtype in dtypes.items():
            buffers[name] = CompressedBuffer(read, end, chunk_bytes[name], rects, dtype, on_damage)
            end += sum(chunk_bytes[name])
    else:
        end = _end_of_buffers(info.region, dtypes)
    if start != end:
        raise DamagedFilm
    return info, buffers or _plain_buffers(source, info.region, dtypes)


def _plain_buffers(
    source: File | bytes, region: Rect, dtypes: Mapping[str, np.dtype[Any]]
) -> Mapping[str, Buffer]:
    if isinstance(source, File):
        return file_buffers(source, region, dtypes)
    return {
        name: ArrayBuffer(np.ndarray((region.height, region.width), dtypes[name], source, offset))
        for name, offset in _offsets(region, dtypes).items()
    }
