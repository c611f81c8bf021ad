"""Light that a camera path collects: by aiming at lights, by hitting them, and from the sky.

The first two find the same light, so each is weighted by how likely the other was to find it
(multiple importance sampling; Veach 1997, chapter 9).
"""

from typing import Any

from .. import lights, materials
from ..accel.layout import NO_TREE, STREAM_SIZE
from ..accel.loose import is_clear
from ..compiler.jit import inline, outline
from ..lights.interface import FAR, Aim
from ..lights.sky import look_toward
from ..math.functions import exp3
from ..math.lanes import Floats, Mask, Vec3
from ..math.memory import Ptr
from ..math.simd import any_true, spread, sqrt, where
from ..math.structs import append, gather
from ..math.vec import dot, grey, largest, mean, to_local
from ..sampling.sobol import draw_pair, draw_plain
from ..scene import BY_BRDF, NO_MIS, POWER_HEURISTIC
from ..surfaces.looks import CATCHES_SHADOWS, GLOWS, GLOWS_BEHIND, TRANSMITS, UNLIT
from ..surfaces.surface import Surface, depart
from .bounce import absorption_beyond, blind_pdf
from .samples import clamped, gain, settle_shadows
from .wave import BLURRED, JUST_BLURRED, LIGHT_PAIR, PAIRS_PER_BOUNCE, shadow_ray

SPENT_BELOW = 2.0**-12  # After so fine a choice, too little of a number is left to use it again.


@inline
def _heuristic(scene: Ptr, pdf: Floats, other_pdf: Floats) -> Floats:
    ratio = other_pdf / pdf  # Squaring the ratio, not the densities, cannot give inf / inf.
    return 1 / (1 + (ratio * ratio if scene.settings.mis == POWER_HEURISTIC else ratio))


@inline
def _weight_of_hit(scene: Ptr, path: Any, light_pdf: Floats) -> Floats:
    shared = spread(0.0) if scene.settings.mis == NO_MIS else _heuristic(scene, path.pdf, light_pdf)
    return where((path.pdf > 0) & (light_pdf > 0), shared, 1)


@inline
def _counts(scene: Ptr, task: Ptr, path: Any) -> Mask:
    counts = path.bounces >= scene.settings.min_bounces
    if task.maps.in_use:  # Light that comes by way of a gloss to a matte surface is in the maps.
        counts &= (path.state & (BLURRED | JUST_BLURRED)) != BLURRED
    return counts


@inline
def crossing_gain(surface: Surface, crosses: Mask) -> Floats:
    """Radiance is denser in a denser medium, by the square of the ratio of the indices."""
    square = surface.look.ior * surface.look.ior
    return where(crosses, where(surface.cos_front > 0, 1 / square, square), 1)


@inline
def lit_side(surface: Surface) -> Vec3:
    return where((surface.look.flags & TRANSMITS) != 0, 0.0, surface.frame[2])


@outline
def add_emission(
    scene: Ptr, wave: Ptr, task: Ptr, legs: Any, look: Any, cos_front: Floats, active: Mask
) -> None:
    """`legs` is the paths, their rays and hits, and their throughputs at the hits."""
    path, ray, hit, throughput = legs
    glows = (look.flags & where(cos_front > 0, GLOWS, GLOWS_BEHIND)) != 0
    is_lamp = (look.flags & UNLIT) == 0
    glows &= active & _counts(scene, task, path) & (is_lamp | ((path.state & BLURRED) == 0))
    weight, sampled = spread(1.0), glows & is_lamp & (path.pdf > 0)
    if any_true(sampled):
        is_flat = hit.instance == 0
        index = gather(scene.light_of_face, where(sampled & is_flat, hit.primitive, 0))
        index = where(
            sampled & ~is_flat, gather(scene.geometry.instances, hit.instance).light, index
        )
        pdf = lights.pdf_of_hit(scene, index, ray, hit.t, abs(cos_front), path.normal)
        weight = where(sampled, _weight_of_hit(scene, path, pdf), 1)
    gain(
        wave, glows, path.number, clamped(scene, throughput * look.emission * weight, path.bounces)
    )


@inline
def sky_behind(scene: Ptr, task: Ptr, radiance: Vec3) -> Vec3:
    """What the camera sees of the sky."""
    if task.hides_sky:
        return grey(0.0)
    return spread(scene.sky.backdrop) if scene.sky.has_backdrop else radiance


@inline
def add_sky(scene: Ptr, wave: Ptr, task: Ptr, path: Any, direction: Vec3, active: Mask) -> None:
    radiance, pdf = look_toward(scene.sky, direction)
    radiance = where(path.bounces == 0, sky_behind(scene, task, radiance), radiance)
    radiance *= path.throughput * _weight_of_hit(scene, path, pdf * scene.sky.chance)
    gain(
        wave,
        active & _counts(scene, task, path),
        path.number,
        clamped(scene, radiance, path.bounces),
    )


@inline
def _aim(scene: Ptr, path: Any, surface: Surface, group: int) -> tuple[Aim, Floats]:
    """Return a point on one of a group's lights, and its density."""
    pair = (path.bounces + 1) * PAIRS_PER_BOUNCE + LIGHT_PAIR + (group << 12)
    u, v = draw_pair(path.key, path.sample, pair)
    position = surface.position
    index, chance, u = lights.choose_light(
        scene, scene.groups[group], position, lit_side(surface), u
    )
    if any_true(chance < SPENT_BELOW):
        u = where(chance < SPENT_BELOW, draw_plain(path.key, path.sample, ~pair), u)
    aim = lights.aim(scene, index, position, u, v)
    return aim, aim.pdf * chance


@outline
def _transmittance(absorption: Vec3, span: Vec3) -> Vec3:
    """To a lamp within the same solid. As for a ray that escapes, distant light is not dimmed."""
    distance = sqrt(dot(span, span))
    return exp3(absorption * where(distance < 0.5 * FAR, -distance, 0))


@inline
def sample_lights(
    scene: Ptr, wave: Ptr, task: Ptr, path: Any, throughput: Vec3, surface: Surface, active: Mask
) -> None:
    """Send a shadow ray to each group of lights."""
    settings = scene.settings
    catches = ((surface.look.flags & CATCHES_SHADOWS) != 0) & (path.bounces == 0)
    # With no tree to cross, a shadow ray costs less to test here than to queue.
    at_once = scene.geometry.method == NO_TREE and not any_true(catches)
    for group in range(scene.group_count):
        aim, light_pdf = _aim(scene, path, surface, group)
        wi = to_local(surface.frame, aim.direction)
        value, diffuse, pdf = materials.evaluate(scene, surface, wi)
        if task.maps.in_use:
            value = where((path.state & BLURRED) != 0, diffuse, value)
        if settings.direction_sampling != BY_BRDF:
            pdf = blind_pdf(settings.direction_sampling, surface, wi)
        weight, crosses = 1 / light_pdf, wi.z < 0
        if settings.mis != NO_MIS:
            weight *= _heuristic(scene, light_pdf, where(aim.can_be_hit, pdf, 0))
        if any_true(crosses & ((surface.look.flags & TRANSMITS) != 0)):
            weight *= where(
                (surface.look.flags & TRANSMITS) != 0, crossing_gain(surface, crosses), 1
            )
        if scene.has_absorption:
            value *= _transmittance(
                absorption_beyond(scene, path, surface, crosses), aim.target - surface.position
            )
        radiance = clamped(scene, throughput * value * aim.radiance * weight, path.bounces + 1)
        numbers = path.number
        if any_true(catches):
            irradiance = mean(aim.radiance) * dot(aim.direction, surface.frame[2]) / light_pdf
            radiance, numbers = where(catches, (grey(irradiance), ~numbers), (radiance, numbers))
        wanted = active & (light_pdf > 0) & (largest(radiance) > 0)
        origin, skip = depart(surface, aim.direction, crosses)
        ray = shadow_ray(origin, aim.target, skip)
        if at_once:
            gain(wave, wanted & is_clear(scene.geometry, ray), numbers, radiance)
            continue
        append(wave.if_lit, wave.shadow_count, wanted, (radiance, numbers))
        wave.shadow_count = append(wave.shadow_rays, wave.shadow_count, wanted, ray)
        if wave.shadow_count >= STREAM_SIZE:
            settle_shadows(scene, wave)
