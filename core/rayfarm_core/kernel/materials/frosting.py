"""Give rough, clear surfaces back the light that single scattering loses, or they would look dark.

As in Kulla and Conty 2017, the lobe is the loss toward `wo` times the loss toward `wi`. A thin wall
sends it all through. A solid shares it between its sides by their losses and their indices squared,
which keeps the lobe reciprocal.
"""

from typing import Any, NamedTuple

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Ints, Mask
from ..math.memory import Ptr
from ..math.simd import where
from ..surfaces.looks import look_reader
from ..surfaces.surface import Surface
from .albedos import read_table

_read_loss_table = look_reader("loss_table")


class Frost(NamedTuple):
    back: Floats  # The share of the light from `wo` that stays on its side,
    through: Floats  # and the share that crosses.


@inline
def _losses(scene: Ptr, table: Ints, is_outside: Mask, cosine: Floats, roughness: Floats) -> Any:
    """On one side: toward a direction and on average. Then the other side's average."""
    (a, b), (mean_a, mean_b) = read_table(scene.albedos, table, cosine, roughness)
    solid = where(is_outside, (a, mean_a, mean_b), (b, mean_b, mean_a))
    mean_thin = max(1 - mean_a - mean_b, 0)
    return where(table > 0, solid, (max(1 - a - b, 0), mean_thin, mean_thin))


@outline
def frost_of(scene: Ptr, surface: Surface, roughness: Floats, eta: Floats) -> Frost:
    table = _read_loss_table(surface.found)
    lost, near, far = _losses(scene, table, surface.cos_front > 0, surface.wo.z, roughness)
    near, far = where(eta != 1, near, 0), far * eta * eta
    scale = where((eta == 1) | (table > 0), lost / max(near + far, 1e-3), 0)
    return Frost(near * scale, far * scale)


@outline
def frost_toward(
    scene: Ptr, surface: Surface, roughness: Floats, frost: Frost, height: Floats
) -> Floats:
    """Pi times the lobe, toward a direction with this z."""
    table, is_outside = _read_loss_table(surface.found), surface.cos_front * height > 0
    lost, mean, _ = _losses(scene, table, is_outside, abs(height), roughness)
    return where(height < 0, frost.through, frost.back) * lost / max(mean, 1e-20)
