"""Converts environment maps and skies, whose pole may point anywhere."""

import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common import images
from rayfarm_core.converters.common.files import ConversionFiles
from rayfarm_core.converters.common.matrices import chain, is_mirroring, scaling, vector
from rayfarm_core.converters.common.textures import Json
from rayfarm_core.deterministic_math import Floats, cos_degrees, sin_degrees, unit
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.transforms import rigid
from rayfarm_core.importers.images import decode_file

MIRROR_X = scaling((-1, 1, 1))
_MIN_UPRIGHT_COSINE = 1 - 1e-9
_MIN_SAMPLED_ROWS = 2048  # Of a resampled map, so that a sun of one texel keeps its power.


class EnvironmentMap(NamedTuple):
    file: str
    to_world: Floats  # From the axes of our environment.
    scale: Floats
    is_octahedral: bool = False  # Equal-area (Clarberg 2008), with its pole in the middle.


class Sky(NamedTuple):
    to_world: Floats
    to_sun: Floats  # In the world.
    fields: Json  # Of our `environment`, but for the sun's azimuth.


def world_rotation(environment: EnvironmentMap | Sky, mirror: Floats) -> Floats | None:
    """Return the rotation that brings the environment's pole to +Y, if it is not there."""
    frame = rigid(chain(mirror, environment.to_world))
    frame[:3, 3] = 0
    return None if frame[1, 1] > _MIN_UPRIGHT_COSINE else frame.T


def _azimuth(direction: Floats) -> float:
    return round(float(deterministic_math.atan2(direction[0], direction[2])) * (180 / math.pi), 9)


def convert_environment(
    environment: EnvironmentMap | Sky, root: Floats, files: ConversionFiles
) -> Json:
    """Return our `environment`. `root` takes the file's world to ours, and the pole to +Y."""
    if isinstance(environment, Sky):
        azimuth = _azimuth(vector(root, environment.to_sun))
        return environment.fields | {"sky": environment.fields["sky"] | {"sun_azimuth": azimuth}}
    frame, name = chain(root, environment.to_world), environment.file
    scale = max(float(environment.scale.max()), 0.0)
    tint = environment.scale.clip(min=0) / scale if scale else np.ones(3)
    if environment.is_octahedral or is_mirroring(frame) or tint.min() < 0.999:
        with files.reading(name) as path:
            texels = images.linear_rgb(decode_file(path)) * tint.astype(np.float32)
            if environment.is_octahedral:
                texels = _equirectangular(texels)
        texels = texels[:, ::-1] if is_mirroring(frame) else texels
        name = files.name_of(images.write_exr(texels, files.new_stem(name)))
    return {"file": name, "scale": scale, "rotation": _azimuth(unit(frame[:3, 2]))}


def _equirectangular(square: np.ndarray) -> np.ndarray:
    """Resample an equal-area map. The result's columns turn from its +X toward its +Y."""
    size = len(square)
    if square.shape[1] != size:
        raise AssetError(
            f"is {square.shape[1]} x {size}, but pbrt-v4's environment maps are square:"
            " convert it with `imgtool makeequiarea`"
        )
    height = max(size, 64)
    steps = max(2, min(_MIN_SAMPLED_ROWS // height, 8))  # Samples along each side of a texel.
    azimuths = (np.arange(2 * height * steps) + 0.5) * (180 / (height * steps))
    signs = np.sign([cos_degrees(azimuths), sin_degrees(azimuths)])
    share = 1 - abs(azimuths % 180 - 90) / 90  # Of the way from the X axis to the Y axis.
    result = np.zeros((height, 2 * height, 3), np.float32)
    for row, polar in enumerate(azimuths[: height * steps]):
        radius = math.sqrt(1 - abs(float(cos_degrees(polar))))
        u, v = radius * (1 - share), radius * share
        folded = np.array([u, v] if polar < 90 else [1 - v, 1 - u])
        x, y = ((folded * signs + 1) * (size / 2)).astype(np.intp).clip(max=size - 1)
        samples = square[y, x]
        for step in range(steps):
            result[row // steps] += samples[step::steps]
    return result / (steps * steps)
