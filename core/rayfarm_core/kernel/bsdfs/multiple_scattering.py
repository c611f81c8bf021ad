"""Energy compensation for rough dielectrics: return the light that single scattering loses.

As in Kulla and Conty 2017, the lobe is the loss toward `wo` times the loss toward `wi`. A thin wall
transmits it all. A solid shares it between its sides by their losses and their indices squared,
which keeps the lobe reciprocal.
"""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask
from ..backend.memory import Ptr
from ..backend.simd import where
from .energy_tables import NO_TABLE, lookup_energy
from .interaction import SurfaceInteraction

_MIN_ROUGHNESS_WITH_LOSS = 0.1  # A smoother solid loses too little to need a table.
_IOR_STEPS = 100  # Steps of sqrt(F0) = (ior - 1) / (ior + 1), each with a table of its own.


class Compensation(NamedTuple):
    """The shares of the light from `wo` that the lobe reflects and transmits."""

    reflected: Floats
    transmitted: Floats


def loss_table_for(ior: float, roughness: float) -> tuple[str, float] | None:
    """Declare the table that a solid needs, if any."""
    if roughness < _MIN_ROUGHNESS_WITH_LOSS:
        return None
    return "dielectric_loss", round(_IOR_STEPS * (ior - 1) / (ior + 1)) / _IOR_STEPS


@inline
def _losses(scene: Ptr, tables: Any, is_outside: Mask, cosine: Floats, roughness: Floats) -> Any:
    """Return one side's loss toward a direction, its average, and the other side's average."""
    ggx_table, loss_table = tables
    is_solid = loss_table != NO_TABLE
    table = where(is_solid, loss_table, ggx_table)
    (a, b), (mean_a, mean_b) = lookup_energy(scene, table, cosine, roughness)
    solid = where(is_outside, (a, mean_a, mean_b), (b, mean_b, mean_a))
    mean_thin = max(1 - mean_a - mean_b, 0)
    return where(is_solid, solid, (max(1 - a - b, 0), mean_thin, mean_thin))


@noinline
def compensation_from(
    scene: Ptr, surface: SurfaceInteraction, tables: Any, roughness: Floats, eta: Floats
) -> Compensation:
    """`tables` are the starts of the "ggx" and "dielectric_loss" tables."""
    lost, near, far = _losses(scene, tables, surface.cos_ng > 0, surface.wo.z, roughness)
    near, far = where(eta != 1, near, 0), far * eta * eta
    scale = where((eta == 1) | (tables[1] != NO_TABLE), lost / max(near + far, 1e-3), 0)
    return Compensation(reflected=near * scale, transmitted=far * scale)


@noinline
def compensation_toward(
    scene: Ptr,
    surface: SurfaceInteraction,
    tables: Any,
    roughness: Floats,
    shares: Compensation,
    cos_theta_i: Floats,
) -> Floats:
    """Evaluate pi times the lobe."""
    is_outside = surface.cos_ng * cos_theta_i > 0
    lost, average, _ = _losses(scene, tables, is_outside, abs(cos_theta_i), roughness)
    share = where(cos_theta_i < 0, shares.transmitted, shares.reflected)
    return share * lost / max(average, 1e-20)
