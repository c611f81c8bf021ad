"""One film to one image file."""

import io
import os
import tempfile
import zlib
from pathlib import Path
from typing import Any

from rayfarm_core.errors import InputError
from rayfarm_core.film.display import has_alpha, picture_strips, whole_picture
from rayfarm_core.film.files import atomic_write
from rayfarm_core.film.linear import write_exr, write_npz
from rayfarm_core.film.options import VIDEO_FORMATS, Output
from rayfarm_core.film.raw import encode_raw
from rayfarm_core.film.scanlines import new_spec, write_scanlines
from rayfarm_core.film.stored import Film

# Noise leaves deflate's search for repeats nothing to find, so PNG uses run lengths alone: on a
# render that is several times faster, and no larger.
_PILLOW_SETTINGS: dict[str, dict[str, Any]] = {
    "png": {"format": "PNG", "compress_type": zlib.Z_RLE},
    "jpg": {"format": "JPEG", "quality": 95, "subsampling": "4:4:4"},
    "webp": {"format": "WEBP", "quality": 92, "method": 2},
    "tiff": {"format": "TIFF", "compression": "tiff_adobe_deflate"},
}
_PNG_SUB_FILTER = 16
_CLASSIC_TIFF_BYTES = 2**32 - 2**26  # Offsets are 32-bit, and deflate can add a little.


def write_image(film: Film, output: Output, path: str | os.PathLike[str]) -> None:
    """Write the file atomically. Raises InputError before it starts, or OSError."""
    output = _checked(film, output)
    with atomic_write(Path(path), f".{output.format}") as partial:
        if _made_in_memory(film, output):
            partial.write_bytes(_encode_whole(film, output))  # Pillow ignores short writes.
        else:
            writer = {"exr": write_exr, "npz": write_npz}.get(output.format, _write_in_strips)
            writer(film, output, partial)


def encode_image(film: Film, output: Output) -> bytes:
    """The bytes that `write_image` would write: for previews, thumbnails and small frames."""
    output = _checked(film, output)
    if _made_in_memory(film, output):
        return _encode_whole(film, output)
    with tempfile.TemporaryDirectory(prefix="rayfarm-") as folder:
        path = Path(folder, "image")
        write_image(film, output, path)
        return path.read_bytes()


def _checked(film: Film, output: Output) -> Output:
    if output.format in VIDEO_FORMATS:
        raise InputError(f"{output.format} is for a whole animation, not for one frame")
    return output.checked_against(film)


def _made_in_memory(film: Film, output: Output) -> bool:
    return output.format in ("jpg", "webp") or output.max_size is not None or bool(output.raw)


def _encode_whole(film: Film, output: Output) -> bytes:
    if output.raw:
        return encode_raw(film, output)
    buffer = io.BytesIO()
    whole_picture(film, output).save(buffer, **_PILLOW_SETTINGS[output.format])
    return buffer.getvalue()


def _write_in_strips(film: Film, output: Output, path: Path) -> None:
    spec = new_spec(film, 4 if has_alpha(film, output) else 3, f"uint{output.bit_depth}")
    spec.attribute("oiio:UnassociatedAlpha", 1)
    spec.attribute("oiio:ColorSpace", "sRGB")
    if output.format == "png":
        spec.attribute("compression", "rle")
        spec.attribute("png:filter", _PNG_SUB_FILTER)
    else:
        spec.attribute("compression", "zip")
        spec.attribute("tiff:zipquality", 1)
        spec.attribute("tiff:bigtiff", int(spec.image_bytes() > _CLASSIC_TIFF_BYTES))
    write_scanlines(path, output.format, spec, picture_strips(film, output))
