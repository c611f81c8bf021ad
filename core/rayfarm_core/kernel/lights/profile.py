"""Photometric profiles: a lamp's relative intensity by direction, in the scene's `light_profiles`.

A profile is a CDF over its bands of polar angle, and then its values: rows from the lamp's axis
to the opposite pole, each with one more column that repeats the first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import Ptr
from ..backend.simd import clamp, floor, sqrt, to_floats, to_ints, where
from ..backend.structs import gather
from ..math.functions import atan2, sincos_turns
from ..math.vec import lerp
from ..sampling.discrete import make_cdf, sample_discrete

BANDS = 720


class ProfileEntry(NamedTuple):
    start: int  # In `light_profiles`.
    columns: int
    solid_angle: float  # The integral of the profile over the sphere.
    one_minus_cos_max: float  # Of the cone beyond which it is dark.


def pack_profile(values: np.ndarray[Any, Any], start: int) -> tuple[ProfileEntry, Any]:
    """Lay out (BANDS + 1, columns + 1) values for the offset `start`."""
    cosines = deterministic_math.cos_degrees(np.arange(BANDS + 1) * (180 / BANDS))
    means = values[:, :-1].astype(float).cumsum(axis=1)[:, -1] / (values.shape[1] - 1)
    weights = (means[:-1] + means[1:]) * math.pi * -np.diff(cosines)
    cos_max = cosines[np.flatnonzero(weights)[-1] + 1]
    entry = ProfileEntry(start, values.shape[1] - 1, math.fsum(weights), 1 - cos_max)
    return entry, np.concatenate([make_cdf(weights), values.ravel()], dtype=np.float32)


@noinline
def evaluate_profile(profiles: Ptr, start: Ints, columns: Floats, local: Vec3) -> Floats:
    """Interpolate bilinearly, for a direction about the lamp's axis, +z."""
    down = atan2(sqrt(local.x * local.x + local.y * local.y), local.z) * (BANDS / math.pi)
    turns = atan2(local.y, local.x) * (0.5 / math.pi)
    across = where(turns < 0, turns + 1, turns) * columns
    row, column = clamp(floor(down), 0, BANDS - 1), clamp(floor(across), 0, columns - 1)
    x, stride = clamp(across - column, 0, 1), to_ints(columns) + 1
    first = start + (BANDS + 1) + to_ints(row) * stride + to_ints(column)
    upper = lerp(gather(profiles, first), gather(profiles, first + 1), x)
    lower = lerp(gather(profiles, first + stride), gather(profiles, first + stride + 1), x)
    return lerp(upper, lower, clamp(down - row, 0, 1))


@inline
def sample_profile(profiles: Ptr, start: Ints, u: Floats, v: Floats) -> tuple[Vec3, Floats]:
    """Sample a direction about +z by the profile's bands. Return it, and 1 over its pdf."""
    band, pmf, u = sample_discrete(profiles, start, BANDS, u)
    cosine, sine = sincos_turns(0.5 + (to_floats(band) + u) * (0.5 / BANDS))
    x, y = sincos_turns(v)
    return Vec3(sine * x, sine * y, cosine), sine * (2 * math.pi * math.pi / BANDS) / pmf
