"""BSDFs. Each is one file and one row of BSDF_TYPES; `interface` says what the file provides."""

from ..backend.dispatch import dispatch
from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast
from ..math.vec import broadcast3
from . import diffuse, glass, metal, mirror, phong, principled, ward
from .interaction import SurfaceInteraction
from .interface import BSDFEval, BSDFSample, specular_sample

BSDF_TYPES = {  # By the material's `type` in the scene format.
    "diffuse": diffuse.BSDF,
    "mirror": mirror.BSDF,
    "metal": metal.BSDF,
    "glass": glass.BSDF,
    "ward": ward.BSDF,
    "phong": phong.BSDF,
    "principled": principled.BSDF,
}
DIFFUSE_TYPE = list(BSDF_TYPES).index("diffuse")
MAX_PARAMETER_WORDS = max(bsdf.parameters.itemsize // 4 for bsdf in BSDF_TYPES.values())

# Hits are sorted for shading by their BSDF's type, or else by one of these keys.
EMISSIVE_KEY, DISCARDED_KEY = len(BSDF_TYPES), len(BSDF_TYPES) + 1

_evaluate = dispatch([bsdf.evaluate for bsdf in BSDF_TYPES.values()])
_sample = dispatch([bsdf.sample for bsdf in BSDF_TYPES.values()])
_albedo = dispatch([bsdf.albedo for bsdf in BSDF_TYPES.values()])
_transparency = dispatch([bsdf.transparency for bsdf in BSDF_TYPES.values()])
_specular_probability = dispatch([bsdf.specular_probability for bsdf in BSDF_TYPES.values()])


@inline
def evaluate_bsdf(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    default = BSDFEval(broadcast3(0.0), broadcast3(0.0), broadcast(0.0))
    return _evaluate(surface.shader.bsdf_type, (scene, surface, wi), default)


@inline
def sample_bsdf(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    default = specular_sample(surface.wo, broadcast3(0.0))
    return _sample(surface.shader.bsdf_type, (scene, surface, u, v, u_lobe), default)


@noinline
def bsdf_albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _albedo(surface.shader.bsdf_type, (scene, surface), broadcast3(0.0))


@noinline
def bsdf_transparency(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    """The tint with which a shadow ray along -wo crosses the surface, or 0.

    For a sheet it is the expected weight of the delta lobe with wi == -wo. For a solid with
    `transparent_shadows` it is that of one smooth face, met from the side of the lower index.
    """
    return _transparency(surface.shader.bsdf_type, (scene, surface), broadcast3(0.0))


@noinline
def bsdf_specular_probability(scene: Ptr, surface: SurfaceInteraction) -> Floats:
    """`sample_bsdf` draws a delta lobe wherever `u_lobe` is below this."""
    shader = surface.shader
    return _specular_probability(shader.bsdf_type, (scene, surface), shader.specular_probability)
