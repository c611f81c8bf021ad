"""Scattering. A material is one file, and one row of KINDS; `interface` says what it provides."""

from ..compiler.dispatch import by_kind
from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Vec3
from ..math.memory import Ptr
from ..math.vec import grey
from ..surfaces.surface import Surface
from . import diffuse, glass, metal, mirror, phong, principled, ward
from .interface import Response, Scatter, no_response, specular

KINDS = {  # By their `type` in the scene format.
    "diffuse": diffuse.KIND,
    "mirror": mirror.KIND,
    "metal": metal.KIND,
    "glass": glass.KIND,
    "ward": ward.KIND,
    "phong": phong.KIND,
    "principled": principled.KIND,
}

_evaluate = by_kind([kind.evaluate for kind in KINDS.values()])
_sample = by_kind([kind.sample for kind in KINDS.values()])
_albedo = by_kind([kind.albedo for kind in KINDS.values()])


@inline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    return _evaluate(surface.look.kind, (scene, surface, wi), no_response(scene, surface, wi))


@inline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    return _sample(surface.look.kind, (scene, surface, u, v, lobe), specular(surface.wo, grey(0.0)))


@outline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    return _albedo(surface.look.kind, (scene, surface), grey(0.0))
