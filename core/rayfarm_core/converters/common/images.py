"""Writes the copies of images that the scene format cannot use as they are."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common.spectra import luminance
from rayfarm_core.converters.common.textures import Channel, ImageMap, Step
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.extras import require_extra
from rayfarm_core.importers import images
from rayfarm_core.srgb import srgb_to_linear

if TYPE_CHECKING:
    from PIL import Image

_FLOAT_FORMATS = "openexr", "hdr", "pfm"
_MAX_HALF = 65504
_STRIP_TEXELS = 2**18
_MAX_UNCOMPRESSED_TEXELS = 2**23  # Compressing takes far longer than all the rest.


def holds_floats(path: Path) -> bool:
    with path.open("rb") as file:
        return images.image_format(file.read(images.HEAD_BYTES)) in _FLOAT_FORMATS


def is_usable_as_stored(image: ImageMap, path: Path, *, is_number: bool) -> bool:
    """Test whether the scene format's decoding of the file gives the wanted values."""
    if image.steps or (image.channel in ("r", "g", "b", "a")) != is_number:
        return False
    if not is_number and image.channel != "rgb":
        return False
    return image.gamma in (None, 1) or image.channel == "a" or holds_floats(path)


def _linear_levels(dtype: np.dtype[Any], gamma: float | None) -> Floats:
    levels = np.arange(np.iinfo(dtype).max + 1) / np.iinfo(dtype).max
    return srgb_to_linear(levels) if gamma is None else deterministic_math.power(levels, gamma)


def linear_rgb(texels: np.ndarray) -> np.ndarray:
    if texels.dtype.kind == "f":
        return texels[..., :3]
    return _linear_levels(texels.dtype, None).astype(np.float32)[texels[..., :3]]


def _select(colors: Floats, alpha: Floats, channel: Channel) -> Floats:
    """Return RGB texels, or those of one channel with a last axis of length 1."""
    match channel:
        case "rgb":
            return colors
        case "a":
            return alpha[..., None]
        case "luminance":
            return luminance(colors)[..., None]
        case "alpha or mean":
            return deterministic_math.dot(colors, np.full(3, 1 / 3))[..., None]
    return colors[..., ["rgb".index(channel)]]


def _apply(values: Floats, steps: tuple[Step, ...]) -> Floats:
    for function, *arguments in steps:
        values = function(values, *arguments)
    return np.nan_to_num(values).clip(0, 1e30)


def _to_srgb_bytes(values: np.ndarray) -> np.ndarray:
    boundaries = srgb_to_linear((np.arange(255) + 0.5) / 255)
    return np.searchsorted(boundaries, values).astype(np.uint8)


def bake(image: ImageMap, source: Path, stem: Path, *, is_number: bool) -> Path:
    """Write an image with its decoding, channel and steps applied, and return the new file."""
    texels, channel = images.decode_file(source), image.channel
    from PIL import Image  # Decoding has checked that it is installed.

    white = images.max_value(texels)
    if channel == "alpha or mean" and texels[..., 3].min() < white:
        channel = "a"
    levels = None if texels.dtype.kind == "f" else _linear_levels(texels.dtype, image.gamma)
    if levels is not None and white == 255 and channel == "rgb" and not is_number:
        table = _apply(levels[:, None] * np.ones(3), image.steps)
        if table.max() <= 1 + 1e-6:
            picture = Image.fromarray(texels).convert("RGB")
            return _save(picture.point(_to_srgb_bytes(table).T.ravel().tolist()), stem)
    values = np.empty((*texels.shape[:2], 1 if is_number else 3), np.float32)
    rows = max(1, _STRIP_TEXELS // texels.shape[1])
    for top in range(0, len(texels), rows):
        strip = texels[top : top + rows]
        colors = strip[..., :3].astype(np.float64) if levels is None else levels[strip[..., :3]]
        result = _apply(_select(colors, strip[..., 3] / white, channel), image.steps)
        values[top : top + rows] = result[..., : values.shape[2]]
    if levels is None or values.max() > 1 + 1e-6:
        return write_exr(values, stem)
    if is_number:
        return _save(Image.fromarray(np.rint(values[..., 0] * 65535).astype(np.uint16)), stem)
    return _save(Image.fromarray(_to_srgb_bytes(values)), stem)


def _save(picture: "Image.Image", stem: Path) -> Path:
    path = stem.with_suffix(".tif")
    is_large = picture.width * picture.height > _MAX_UNCOMPRESSED_TEXELS
    picture.save(path, compression="tiff_adobe_deflate" if is_large else None)
    return path


def write_exr(values: np.ndarray, stem: Path) -> Path:
    require_extra("images", "writing an image")
    import OpenImageIO

    oiio: Any = OpenImageIO
    path = stem.with_suffix(".exr")
    height, width, channels = values.shape
    spec = oiio.ImageSpec(width, height, channels, "half" if values.max() < _MAX_HALF else "float")
    spec["DateTime"] = "2000:01:01 00:00:00"  # One scene then gives one checksum.
    output = oiio.ImageOutput.create(str(path))
    is_written = output.open(str(path), spec) and output.write_image(np.ascontiguousarray(values))
    if not (output.close() and is_written):
        raise OSError(f"cannot write {path}: {output.geterror()}")
    return path
