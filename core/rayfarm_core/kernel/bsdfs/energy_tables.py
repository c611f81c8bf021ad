"""Look up tables of directional albedo. The scene compiler integrates those that BSDFs declare.

A table is a stack of slices. A slice holds two functions of the cosine and the roughness, and their
averages over the cosine-weighted hemisphere.
"""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints
from ..backend.memory import Ptr
from ..backend.simd import broadcast, clamp, fma, sqrt, to_floats, to_ints
from ..backend.structs import gather
from ..math.vec import lerp
from ..textures.shader import shader_reader

TABLE_SIZE = 32  # A slice's cells along the root of the cosine, and along the roughness.
SLICE_CELLS = TABLE_SIZE * TABLE_SIZE
NO_TABLE = 0  # The start of a slice of zeros, which stands for any table that is not declared.
MIN_ALPHA, MIN_SHEEN_ALPHA = 5e-4, 0.05
# Each function as bilinear coefficients (1, x, y, xy), and each average as (1, y).
ENERGY_CELL = np.dtype([("first", "f4", 4), ("second", "f4", 4), ("averages", "f4", (2, 2))])

# "ggx" starts with the split sum: under Schlick's Fresnel the albedo is f0 * scale + f90 * bias.
# Then comes Gauss's two-point rule for the cosine at which microfacets reflect, and its weights.
GGX_COSINES, GGX_WEIGHTS = 1, 2

# "anisotropic_ggx" has split sums: by anisotropy, and within that by the root of the cosine of the
# azimuth from the rougher axis. Their averages are over all azimuths.
ANISOTROPY_STEPS, AZIMUTH_STEPS = 8, 8

# "coating" starts with the sheen's albedo, before and after it is limited to 1. Three runs follow,
# by the roughness of an upper layer. They hold how much more of a lower lobe that layer blocks than
# its own albedo toward `wo` accounts for: as a split sum for GGX, and as one number for sheen.
# For GGX the averages are others: what the layer takes from the light that white microfacets leave,
# and the bias of what it blocks of their lobe in all.
COATING_STEPS = 16
GGX_UNDER_COAT, GGX_UNDER_SHEEN, SHEEN_UNDER_COAT = (1 + n * (COATING_STEPS + 1) for n in range(3))

# "schlick_loss" and "dielectric_loss" hold what single scattering loses at a solid's surface: if
# all its reflection is total, and with that Fresnel term. Slices go by the signed root of
# (eta - 1) / (eta + 1), from -1 to 1.
ETA_STEPS = 64

read_energy_tables = shader_reader("energy_tables")


@inline
def lookup_energy(scene: Ptr, table: Ints, cosine: Floats, roughness: Floats) -> tuple[Any, Any]:
    """Return the two values of a table's first slice, and their two averages."""
    x, y = clamp(sqrt(cosine), 0, 0.99999) * TABLE_SIZE, clamp(roughness, 0, 0.99999) * TABLE_SIZE
    column, row = to_ints(x), to_ints(y)
    x, y = x - to_floats(column), y - to_floats(row)
    a, b, (mean_a, mean_b) = gather(scene.energy_tables, table + row * TABLE_SIZE + column)
    first = fma(fma(a[3], x, a[2]), y, fma(a[1], x, a[0]))
    second = fma(fma(b[3], x, b[2]), y, fma(b[1], x, b[0]))
    return (first, second), (fma(mean_a[1], y, mean_a[0]), fma(mean_b[1], y, mean_b[0]))


@inline
def slice_of(scene: Ptr, table: Ints, index: Ints) -> Ints:
    """The start of a slice. It is a valid one even in lanes that have no such table."""
    return min(table + index * SLICE_CELLS, scene.last_energy_slice)


@inline
def locate(position: Floats, steps: int) -> tuple[Ints, Floats]:
    """Split a position from 0 to 1 into a step, and the share of the way to the next one."""
    scaled = clamp(position, 0, 0.99999) * steps
    step = to_ints(scaled)
    return step, scaled - to_floats(step)


@inline
def lerp_energy(low: Any, high: Any, weight: Floats) -> tuple[Any, Any]:
    """Interpolate between two results of `lookup_energy`."""
    values = lerp(low[0][0], high[0][0], weight), lerp(low[0][1], high[0][1], weight)
    return values, (lerp(low[1][0], high[1][0], weight), lerp(low[1][1], high[1][1], weight))


@inline
def lookup_between(
    scene: Ptr, table: Ints, index: Ints, weight: Floats, cosine: Floats, roughness: Floats
) -> tuple[Any, Any]:
    """`lookup_energy`, between a slice and the next."""
    low = lookup_energy(scene, slice_of(scene, table, index), cosine, roughness)
    high = lookup_energy(scene, slice_of(scene, table, index + 1), cosine, roughness)
    return lerp_energy(low, high, weight)


@inline
def averages_between(
    scene: Ptr, table: Ints, index: Ints, weight: Floats, roughness: Floats
) -> Any:
    """`lookup_between` without the values, which is quicker."""
    return lookup_between(scene, table, index, weight, broadcast(0.0), roughness)[1]
