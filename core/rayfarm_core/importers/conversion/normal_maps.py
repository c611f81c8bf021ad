"""Converts height maps and two-channel normal maps to ordinary normal maps."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.images import max_value
from rayfarm_core.resources import Image

_BUMP_HEIGHT = 0.004  # The height of white above black, as a fraction of the image's width.
_ROWS_AT_ONCE = 256


def _sample(image: Image) -> np.ndarray:
    """Return up to about 256 x 256 of the texels, as (n, 4) fractions."""
    rows, columns = (size // 256 + 1 for size in image.texels.shape[:2])
    return image.texels[::rows, ::columns].reshape(-1, 4) / np.float64(max_value(image.texels))


def _has_no_blue(sample: np.ndarray) -> bool:
    return bool(sample[:, 2].max() < 0.02 and sample[:, :2].max(axis=0).min() > 0.02)


def _xy_channels(image: Image) -> tuple[int, int] | None:
    """Find the channels of X and Y in a normal map that stores no Z. Return None if it has Z."""
    sample = _sample(image)
    red, green, blue, alpha = sample.T
    if _has_no_blue(sample):  # BC5, or an image converted from it.
        return 0, 1
    if alpha.min() < 0.98:
        if red.min() > 0.98 or red.max() < 0.02:  # DXT5nm, whose red is not used.
            return 3, 1
        if max(abs(red - green).max(), abs(red - blue).max()) < 0.02:  # Grey and alpha; KTX2's RG.
            return 0, 3
    return None


def with_z(image: Image) -> Image | None:
    """Rebuild the Z of a normal map that stores only X and Y. Return None if it has Z."""
    channels = _xy_channels(image)
    if channels is None:
        return None
    white = max_value(image.texels)
    texels = np.full_like(image.texels, white)
    for start in range(0, len(texels), _ROWS_AT_ONCE):
        rows = texels[start : start + _ROWS_AT_ONCE]
        rows[..., :2] = image.texels[start : start + _ROWS_AT_ONCE][..., channels]
        x, y = (rows[..., axis] * np.float64(2 / white) - 1 for axis in range(2))
        z = (np.sqrt(np.maximum(1 - x * x - y * y, 0)) + 1) * (white / 2)
        rows[..., 2] = z if white == 1 else np.rint(z)
    texels.flags.writeable = False
    return Image(f"{image.key}:with z", texels)


def as_normal_map(builder: ModelBuilder, texture: Json, strength: float) -> Json:
    """Return a bump slot's texture as a normal map. The slot may hold normals or heights."""
    image = builder.images[texture["file"]]
    sample = _sample(image)
    red, _, blue, _ = sample.mean(axis=0)
    is_never_opaque = sample[:, 3].max() < 0.98  # Then alpha is a coordinate, and not a mask.
    if blue - red > 0.15 or _has_no_blue(sample) or (is_never_opaque and _xy_channels(image)):
        return texture | {"scale": strength}
    key = f"{image.key}:bump:{strength}"
    if key not in builder.images:
        builder.add_image(key, _normals_of_heights(image.texels, strength))
    return texture | {"file": key}


def _normals_of_heights(texels: np.ndarray, strength: float) -> np.ndarray:
    heights = texels[..., 0] * (_BUMP_HEIGHT * strength * texels.shape[1] / max_value(texels))
    leftward = np.roll(heights, 1, axis=1) - np.roll(heights, -1, axis=1)
    downward = np.roll(heights, -1, axis=0) - np.roll(heights, 1, axis=0)
    normals = deterministic_math.unit(
        np.stack([leftward, downward, np.full(heights.shape, 2.0)], axis=2)
    )
    result = np.full(texels.shape, 255, np.uint8)
    result[..., :3] = np.rint((normals + 1) * 127.5)
    return result
