"""Henyey and Greenstein's phase function. Cosines are between two directions of travel."""

import math

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.simd import clamp, sqrt
from ..math.vec import orthonormal_basis, to_world
from ..sampling.warps import sample_cone


@inline
def henyey_greenstein(g: Floats, cosine: Floats) -> Floats:
    """The value, which is also the pdf per solid angle."""
    square = (1 - abs(g)) * (1 - abs(g)) + 2 * max(abs(g) - g * cosine, 0)
    return (1 - g * g) * (0.25 / math.pi) / (square * sqrt(square))


@inline
def sample_henyey_greenstein(
    g: Floats, direction: Vec3, u: Floats, v: Floats
) -> tuple[Vec3, Floats]:
    """Return the new direction and its pdf. This form of the inverse CDF holds at g = 0 too."""
    divisor = 1 + g - 2 * g * u
    share = u * (1 - g) * (1 - g) * (1 + g - g * u) / (divisor * divisor)
    local = sample_cone(2 * clamp(share, 0, 1), 1.0, v)
    return to_world(orthonormal_basis(direction), local), henyey_greenstein(g, local.z)
