"""Turns a stage's dome lights into the model's environment."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers import decoded_size, images
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.parts import ImportedEnvironment
from rayfarm_core.resources import Image
from rayfarm_core.srgb import srgb_to_linear

_ROWS_AT_ONCE = 64


class Dome(NamedTuple):
    radiance: Floats  # Multiplies the image, if there is one.
    image: Image | None  # With its top at the dome's +Y, its middle at +Z, and +X left of that.
    to_model: Floats  # 3 x 3, with unit columns.

    @property
    def mean_radiance(self) -> Floats:
        return self.radiance * (mean_color(self.image) if self.image else 1)


def mean_color(image: Image) -> Floats:
    rows, columns = (size // 256 + 1 for size in image.texels.shape[:2])
    sample = _linear(image.texels[::rows, ::columns, :3]).reshape(-1, 3)
    return np.add.accumulate(sample)[-1] / len(sample)


def environment_of(domes: Sequence[Dome], builder: ModelBuilder) -> ImportedEnvironment:
    """Combine domes. One that is upright keeps its image; any others are drawn into a new one."""
    pictured = [dome for dome in domes if dome.image]
    if not pictured:
        red, green, blue = sum((dome.radiance for dome in domes), np.zeros(3)).tolist()
        return ImportedEnvironment((red, green, blue))
    radiance, image, to_model = pictured[0]
    assert image
    is_upright = to_model[1, 1] > 1 - 1e-9 and deterministic_math.determinant(to_model) > 0
    if len(domes) > 1 or not is_upright:
        radiance, image, to_model = np.ones(3), _redrawn(domes, image), np.eye(3)
    builder.images.setdefault(image.key, image)
    red, green, blue = radiance.tolist()
    turn = math.degrees(deterministic_math.atan2(to_model[0, 2], to_model[2, 2]))
    return ImportedEnvironment((red, green, blue), image.key, turn + 180)  # Ours faces -Z.


def _redrawn(domes: Sequence[Dome], like: Image) -> Image:
    height, width = max(like.texels.shape[0], 64), max(like.texels.shape[1], 128)
    decoded_size.reserve(height * width * 16)
    texels = np.ones((height, width, 4), np.float32)
    longitudes = 180 - 360 * (np.arange(width) + 0.5) / width
    x, z = deterministic_math.sin_degrees(longitudes), deterministic_math.cos_degrees(longitudes)
    for top in range(0, height, _ROWS_AT_ONCE):
        angles = 180 * (np.arange(top, min(top + _ROWS_AT_ONCE, height))[:, None] + 0.5) / height
        ring, y = deterministic_math.sin_degrees(angles), deterministic_math.cos_degrees(angles)
        directions = np.stack(np.broadcast_arrays(ring * x, y, ring * z), axis=2)
        total = sum(dome.radiance * _look_up(dome, directions) for dome in domes)
        texels[top : top + _ROWS_AT_ONCE, :, :3] = np.minimum(total, 1e38)
    return Image(hashlib.sha256(texels.data).hexdigest(), texels)


def _look_up(dome: Dome, directions: Floats) -> Floats:
    """Interpolate a dome's image along directions in the model's space."""
    if dome.image is None:
        return np.ones(3)
    x, y, z = (deterministic_math.dot(directions, axis) for axis in dome.to_model.T)
    height, width = dome.image.texels.shape[:2]
    across = (0.5 - deterministic_math.atan2(x, z) / math.tau) * width - 0.5
    down = deterministic_math.acos(y) / math.pi * height - 0.5
    total = np.zeros(directions.shape)
    for row in np.floor(down), np.floor(down) + 1:
        for column in np.floor(across), np.floor(across) + 1:
            weight = (1 - abs(down - row)) * (1 - abs(across - column))
            places = row.clip(0, height - 1).astype(int), column.astype(int) % width
            total += weight[..., None] * _linear(dome.image.texels[places][..., :3])
    return total


def _linear(texels: np.ndarray) -> Floats:
    if texels.dtype.kind == "f":
        return texels.astype(np.float64)
    white = images.max_value(texels)
    return srgb_to_linear(np.arange(white + 1) / white)[texels]
