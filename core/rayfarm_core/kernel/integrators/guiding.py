"""The steps of a camera path that use the guiding field: its bounce, and its roulette.

Roulette weighs what a ray should bring against the whole of its pixel (Vorba and Krivanek 2016).
The pixel is estimated at the path's first surface that is not specular.
"""

import math

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, sqrt, where
from ..backend.structs import gather, scatter
from ..bsdfs import bsdf_specular_probability, evaluate_bsdf
from ..bsdfs.interaction import SurfaceInteraction, has_flag
from ..bsdfs.interface import BSDFEval, BSDFSample, to_sample
from ..guiding.field import Guide, find_region, guide_light_number, guided_pdf, sample_mixture
from ..guiding.layout import GUIDED_LIGHT_SETS
from ..math.vec import mean, normalize, to_local, to_world
from ..sampling.dimensions import SHADOW_ROULETTE, sample_1d
from ..sampling.warps import ONE_MINUS_EPSILON
from ..textures.shader import NON_SPECULAR
from .state import reorder_slots
from .wavefront import PathVertex

_MIN_PROBABILITY = 0.05  # Guiding less often is not worth the lookups.
_SHARP_SURVIVAL = 0.5  # A region's mean says little of what a sharp reflection shows.


@noinline
def _evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    return evaluate_bsdf(scene, surface, wi)


@inline
def _breadth(scene: Ptr, surface: SurfaceInteraction, specular_probability: Floats) -> Floats:
    """Compare the BSDF's pdf with a diffuse one's, in a direction away from the mirror's."""
    x, y = surface.wo.x + 1e-6, surface.wo.y
    wi = normalize(Vec3(x, y, sqrt(x * x + y * y)))
    diffuse_pdf = wi.z * (1 - specular_probability) * (1 / math.pi)
    return sqrt(clamp(_evaluate(scene, surface, wi).pdf / diffuse_pdf, 0, 1))


@noinline
def look_up_guide(scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask) -> Guide:
    field, surface, throughput = scene.guiding, vertex.surface, mean(vertex.path.throughput)
    applies = active & has_flag(surface, NON_SPECULAR)
    index = find_region(field, surface.position, surface.frame[2])
    region, slots = gather(field.regions, index), reorder_slots(vertex.path.id, applies)
    specular_probability = bsdf_specular_probability(scene, surface)
    breadth = _breadth(scene, surface, specular_probability)
    probability = region.probability * breadth

    known = gather(wave.pixel_estimates, slots)
    estimate = where(known > 0, known, throughput * region.radiance)
    scatter(wave.pixel_estimates, slots, estimate)
    share, floor = throughput / estimate, field.min_survival + (1 - breadth) * _SHARP_SURVIVAL
    bounce_survival = clamp(share * region.indirect * field.bounce_gain, floor, 1)
    shadow_survival = clamp(share * region.direct * field.shadow_gain, floor, 1)
    gained = broadcast(0.0)
    if field.is_training:
        gained = mean(gather(wave.radiances, slots).radiance)
    return Guide(
        applies=applies,
        region=index,
        offset=surface.position - region.center,
        breadth=breadth,
        probability=where(applies & (probability > _MIN_PROBABILITY), probability, 0),
        specular_probability=specular_probability,
        bounce_survival=where(applies & (known > 0), bounce_survival, 1),
        shadow_survival=where(applies, shadow_survival, 1),
        radiance_before=gained,
    )


@noinline
def guide_shadow_ray(
    scene: Ptr, vertex: PathVertex, light_set: int, u: Floats
) -> tuple[Floats, Floats]:
    """Return the number that selects a light, and the ray's weight: 0 if roulette spares it."""
    guide = vertex.guide
    survives = sample_1d(vertex.path, SHADOW_ROULETTE) < guide.shadow_survival
    weight = where(survives, 1 / guide.shadow_survival, 0)
    if light_set < GUIDED_LIGHT_SETS:
        warped, density = guide_light_number(scene.guiding, guide.region, light_set, u)
        u, weight = where(guide.applies, (warped, weight / density), (u, weight))
    return u, weight


@inline
def choose_sampler(guide: Guide, u: Floats) -> tuple[Mask, Floats]:
    """Whether the mixture draws the bounce, and `u` remapped, so that both stay stratified."""
    follows, chance = u < guide.probability, guide.probability
    u = where(follows, u, u - chance) / where(follows, chance, 1 - chance)
    return follows, min(u, ONE_MINUS_EPSILON)


@noinline
def guide_bounce(
    scene: Ptr, vertex: PathVertex, bsdf: BSDFSample, follows: Mask, u: Floats, v: Floats
) -> tuple[BSDFSample, Floats]:
    """Return the bounce as if the BSDF had drawn it, and the pdf of both ways to draw it.

    `follows` must leave out the samples of delta lobes.
    """
    guide, surface = vertex.guide, vertex.surface
    if any_true(follows):
        wi = to_local(surface.frame, sample_mixture(scene.guiding, guide, u, v))
        bsdf = where(follows, to_sample(wi, _evaluate(scene, surface, wi), follows), bsdf)
    direction = to_world(surface.frame, bsdf.wi)
    return bsdf, guided_pdf(scene.guiding, guide, direction, bsdf.pdf, guide.applies)
