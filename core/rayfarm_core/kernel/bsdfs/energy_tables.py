"""Look up tables of directional albedo. The scene compiler integrates those that BSDFs declare."""

from typing import Any

import numpy as np

from ..backend.jit import noinline
from ..backend.lanes import Floats, Ints
from ..backend.memory import Ptr
from ..backend.simd import clamp, fma, sqrt, to_floats, to_ints
from ..backend.structs import gather
from ..textures.shader import shader_reader

TABLE_SIZE = 32  # Cells along the root of the cosine, and along the roughness.
NO_TABLE = 0  # The start of a table of zeros, which stands for any that is not declared.
MIN_ALPHA, MIN_SHEEN_ALPHA = 5e-4, 0.05
# A table holds two functions, each as bilinear coefficients (1, x, y, xy), and their averages over
# the cosine-weighted hemisphere as (1, y).
#   "ggx":             the split sum: under Schlick's Fresnel the albedo is f0 * scale + f90 * bias
#   "sheen":           the albedo, and 0
#   "dielectric_loss": what single scattering loses from outside a solid, and from inside
ENERGY_CELL = np.dtype([("first", "f4", 4), ("second", "f4", 4), ("averages", "f4", (2, 2))])

read_energy_tables = shader_reader("energy_tables")


@noinline
def lookup_energy(scene: Ptr, table: Ints, cosine: Floats, roughness: Floats) -> tuple[Any, Any]:
    """Return a table's two values, and their two averages."""
    x, y = clamp(sqrt(cosine), 0, 0.99999) * TABLE_SIZE, clamp(roughness, 0, 0.99999) * TABLE_SIZE
    column, row = to_ints(x), to_ints(y)
    x, y = x - to_floats(column), y - to_floats(row)
    a, b, (mean_a, mean_b) = gather(scene.energy_tables, table + row * TABLE_SIZE + column)
    first = fma(fma(a[3], x, a[2]), y, fma(a[1], x, a[0]))
    second = fma(fma(b[3], x, b[2]), y, fma(b[1], x, b[0]))
    return (first, second), (fma(mean_a[1], y, mean_a[0]), fma(mean_b[1], y, mean_b[0]))
