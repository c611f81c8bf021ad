"""How much a rough lobe reflects in all, by the angle of view. The build integrates the tables."""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Ints
from ..math.memory import Ptr
from ..math.simd import clamp, fma, spread, sqrt, to_floats, to_ints
from ..math.structs import gather

CELLS = 32  # Along the root of the cosine, and along the roughness.
GGX_TABLE, SHEEN_TABLE = 0, CELLS * CELLS
LEAST_ALPHA, LEAST_SHEEN_ALPHA = 5e-4, 0.05
# Bilinear coefficients (1, x, y, xy). Under Schlick's Fresnel a GGX lobe reflects
# f0 * head_on + f90 * grazing. Sheen has only `head_on`. In a solid's table the two are what single
# scattering loses outside and inside. Averages are over the cosine: (1, y).
CELL = np.dtype([("head_on", "f4", 4), ("grazing", "f4", 4), ("averages", "f4", (2, 2))])


@outline
def read_table(cells: Ptr, start: Ints, cosine: Floats, roughness: Floats) -> tuple[Any, Any]:
    """Return (head_on, grazing), and the same averaged over all directions."""
    x, y = clamp(sqrt(cosine), 0, 0.99999) * CELLS, clamp(roughness, 0, 0.99999) * CELLS
    column, row = to_ints(x), to_ints(y)
    x, y = x - to_floats(column), y - to_floats(row)
    a, b, (mean_a, mean_b) = gather(cells, start + row * CELLS + column)
    head_on = fma(fma(a[3], x, a[2]), y, fma(a[1], x, a[0]))
    grazing = fma(fma(b[3], x, b[2]), y, fma(b[1], x, b[0]))
    return (head_on, grazing), (fma(mean_a[1], y, mean_a[0]), fma(mean_b[1], y, mean_b[0]))


@inline
def read_albedo(cells: Ptr, cosine: Floats, roughness: Floats) -> tuple[Any, Any]:
    """As `read_table`, where all the lanes share one."""
    return read_table(cells, spread(0), cosine, roughness)
