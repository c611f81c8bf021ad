"""The medium of a subsurface random walk, and one step through it (Chiang et al. 2016)."""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3
from ..backend.simd import clamp, fma, sqrt, where
from ..backend.structs import lanes_struct
from ..math.functions import exp3, log
from ..math.vec import total
from .homogeneous import choose_channel

WALK = np.dtype(
    [
        ("path_id", "i4"),
        ("key", "u4"),  # Of its hashed random numbers.
        ("steps", "i4"),
        ("cutoff", "f4"),  # Roulette ends it once its mean weight is below this.
        ("weight", VEC3),  # It starts with a mean of 1, which only falls.
        ("length", "f4"),  # Of all its steps.
        ("albedo", VEC3),
        ("ray_offset", "f4"),
        ("extinction", VEC3),
        ("scale", "f4"),  # From its weight to its path's throughput.
        ("entry", VEC3),
        ("padding", "i4"),
    ]
)
Walk = lanes_struct(WALK)


@inline
def single_scattering_albedo(color: Vec3) -> Vec3:
    """The albedo at which a deep medium reflects `color` of diffuse light.

    It inverts van de Hulst's (1974) color = (1 - s)(1 - 0.139 s) / (1 + 1.17 s), s² = 1 - albedo.
    """
    b, c = fma(color, 1.17, 1.139), 1 - color
    s = 2 * c / (b + sqrt(b * b - c * (4 * 0.139)))
    return clamp(1 - s * s, 0, 1)


@inline
def sample_step(walk: Any, u_channel: Floats, u: Floats) -> Floats:
    extinction = choose_channel(walk.weight, u_channel * total(walk.weight), walk.extinction)
    return -log(1 - u) / extinction


@inline
def weight_after(walk: Any, distance: Floats, scatters: Any) -> Vec3:
    """Weigh a step against the same step drawn by each channel, by the balance heuristic."""
    pdfs = walk.weight * exp3(walk.extinction * -distance) * where(scatters, walk.extinction, 1.0)
    return pdfs * where(scatters, walk.albedo, 1.0) * (total(walk.weight) / max(total(pdfs), 1e-36))


@inline
def expected_survival(walk: Any) -> Vec3:
    """The share of a long walk's weight that would outlast the rest of it.

    A walk in a half space outlasts n steps with a chance that falls as 1 / √n. So the share is
    1 - √(πx) exp(x) erfc(√x), for an absorption depth of x so far; this has both its limits.
    """
    depth = walk.extinction * (1 - walk.albedo) * walk.length
    return 1 / fma(sqrt(depth), 1.7724539, fma(depth, 2, 1))
