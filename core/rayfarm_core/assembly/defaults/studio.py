"""The built-in studio: soft boxes in a grey room, as an environment map for a camera at +Z."""

import functools
import hashlib
import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import facing
from rayfarm_core.resources import Image

BACKDROP = (0.8, 0.8, 0.8)
VIEWER_BACKDROP = (0.13, 0.13, 0.13)  # For a model of unknown colour: white and black both show.
_HEIGHT = 256


class _SoftBox(NamedTuple):
    toward: tuple[float, float, float]
    half_width: float  # At distance 1.
    half_height: float
    radiance: float


_SOFT_BOXES = (
    _SoftBox((-0.62, 0.52, 0.62), 0.42, 0.34, 6.0),  # Key.
    _SoftBox((0.85, 0.2, 0.55), 0.22, 0.48, 1.1),  # Fill.
    _SoftBox((0.55, 0.3, -0.75), 0.16, 0.5, 2.2),  # Rim.
    _SoftBox((-0.1, 1.0, -0.35), 0.5, 0.16, 1.2),  # Overhead strip.
)


def _smoothstep(x: Floats) -> Floats:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def _soft_box_radiance(box: _SoftBox, directions: Floats) -> Floats:
    frame = facing((0, 0, 0), box.toward)
    x, y, behind = (deterministic_math.dot(directions, frame[:3, axis]) for axis in range(3))
    depth = np.maximum(-behind, 1e-6)
    inside = [half - abs(c) / depth for c, half in ((x, box.half_width), (y, box.half_height))]
    return box.radiance * _smoothstep(inside[0] / 0.08 + 0.5) * _smoothstep(inside[1] / 0.08 + 0.5)


@functools.cache
def studio_image() -> Image:
    """Draw the studio, scaled to light a surface facing the camera as a white sky of 1 does.

    Under that light, PBR Neutral tone mapping returns base colours unchanged.
    """
    polar = (np.arange(_HEIGHT)[:, None] + 0.5) * (180 / _HEIGHT)
    around = (np.arange(2 * _HEIGHT) + 0.5) * (180 / _HEIGHT) - 180
    ring, height = deterministic_math.sin_degrees(polar), deterministic_math.cos_degrees(polar)
    x, z = (
        ring * deterministic_math.sin_degrees(around),
        -ring * deterministic_math.cos_degrees(around),
    )
    directions = np.stack(np.broadcast_arrays(x, height, z), axis=-1)

    # A pale floor, pale walls, and a darker horizon whose reflection shows the shape of metals.
    floor, walls = _smoothstep(-height / 0.45), _smoothstep(height / 0.7)
    radiance = 0.17 + 0.15 * floor + 0.1 * walls + 0.1 * _smoothstep(z)
    for box in _SOFT_BOXES:
        radiance = radiance + _soft_box_radiance(box, directions)

    weights = np.maximum(z, 0) * ring
    mean = math.fsum((radiance * weights).ravel().tolist()) / math.fsum(weights.ravel().tolist())
    texels = np.ones((*radiance.shape, 4), np.float32)
    texels[..., :3] = (radiance / mean)[..., None]
    texels.flags.writeable = False
    return Image(f"studio:{hashlib.sha256(texels.data).hexdigest()}", texels)
