"""Next-event estimation from inside a volume."""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, fma, sqrt, where
from ..backend.structs import gather_uniform, replace
from ..bsdfs.interaction import SHADOW_T_MAX
from ..lights import light_pmf, sample_light, select_light
from ..lights.segment import (
    equiangular_pdf,
    equiangular_toward,
    is_usable,
    sample_equiangular,
    sample_light_tree_along,
)
from ..math.functions import exp3
from ..math.vec import broadcast3, dot, max_component, total
from ..sampling.dimensions import LIGHT_RESAMPLE, LIGHT_SAMPLE, VOLUME_LIGHT, sample_1d, sample_2d
from ..sampling.warps import ONE_MINUS_EPSILON
from ..scene import NO_MIS
from ..shapes.ray import NO_PRIMITIVE, Ray
from ..volumes.homogeneous import integrate_transmittance, sample_truncated
from ..volumes.layout import Segment
from ..volumes.phase import henyey_greenstein
from .direct import MIN_REUSE_PMF, send_shadow_ray, shadow_state
from .emission import mis_weight
from .medium import transmittance_to_light
from .times import path_times
from .transparency import caustic_weight_of

# Light sampling at a segment that follows a bounce is kept with this factor on its chance of
# scattering. So thin haze costs few shadow rays.
_INDIRECT_SEGMENT_FACTOR = 2.0


class VolumeVertex(NamedTuple):
    """A batch of paths at points in volumes."""

    path: Any  # Its throughput includes the scattering there, but for the phase function.
    medium: Any
    position: Vec3
    direction: Vec3
    anisotropy: Floats


@noinline
def _sample_chosen_light(
    scene: Ptr, wave: Ptr, vertex: VolumeVertex, light_set: int, choice: Any, wanted: Mask
) -> None:
    """`choice` holds a light, its pmf, and the two numbers for a point on it."""
    (index, pmf, u, v), path, position = choice, vertex.path, vertex.position
    if any_true(pmf < MIN_REUSE_PMF):
        u = where(pmf < MIN_REUSE_PMF, sample_1d(path, LIGHT_RESAMPLE, light_set), u)
    light = sample_light(scene, index, position, u, v, path_times(scene, wave, path.id))
    phase = henyey_greenstein(vertex.anisotropy, dot(vertex.direction, light.direction))
    phase_pdf, weight = where(light.is_delta, 0, phase), 1 / (light.pdf * pmf)
    mismatched_weight = weight * (1 - caustic_weight_of(phase_pdf))
    wanted &= (light.pdf * pmf > 0) & (max_component(light.radiance) > 0)
    if scene.settings.mis != NO_MIS and any_true(wanted & ~light.is_delta):
        # A path that hits the light knows only its pmf at a point, so both weights use that.
        record = gather_uniform(scene.lights, index)
        pdf = light.pdf * light_pmf(scene, record, position, broadcast3(0.0))
        weight *= where(light.is_delta, 1, where(pdf > 0, mis_weight(scene, pdf, phase_pdf), 0))
    unweighted, span = path.throughput * light.radiance * phase, light.target - position
    state = shadow_state(scene, path, vertex.medium, unweighted, weight, mismatched_weight)
    radiance = state.matched
    if any_true(max_component(vertex.medium.absorption) > 0):
        radiance *= transmittance_to_light(vertex.medium, span)
    ray = Ray(
        origin=position,
        direction=span,
        t_max=broadcast(SHADOW_T_MAX),
        self_primitive=broadcast(NO_PRIMITIVE),
    )
    send_shadow_ray(
        scene, wave, wanted, ray, path.id, radiance, state, vertex.medium.volumes, index
    )


@inline
def _select_at_point(scene: Ptr, vertex: VolumeVertex, light_set: int) -> Any:
    (u, v), lights = sample_2d(vertex.path, LIGHT_SAMPLE, light_set), scene.light_sets[light_set]
    index, pmf, u = select_light(scene, lights, vertex.position, broadcast3(0.0), u)
    return index, pmf, u, v


@noinline
def sample_lights_at_point(scene: Ptr, wave: Ptr, vertex: VolumeVertex, active: Mask) -> None:
    for light_set in range(scene.light_set_count):
        choice = _select_at_point(scene, vertex, light_set)
        _sample_chosen_light(scene, wave, vertex, light_set, choice, active)


class _Distances(NamedTuple):
    """Distances along a segment, in proportion to the light that they scatter along the path."""

    extinction: Vec3
    integral: Vec3  # Of the transmittance.
    shares: Vec3  # Of the channels. They sum to 1.


@inline
def _sample_distance(distances: _Distances, u: Floats) -> Floats:
    (x, y, z), extinction, integral = distances.shares, distances.extinction, distances.integral
    first = extinction.x, integral.x, u / x
    second, third = (extinction.y, integral.y, (u - x) / y), (extinction.z, integral.z, (1 - u) / z)
    rate, area, u = where(u < x, first, where(u < x + y, second, third))
    return sample_truncated(rate, area, clamp(u, 0, ONE_MINUS_EPSILON))


@inline
def _at_distance(
    start: VolumeVertex, distances: _Distances, t: Floats, share: Floats, other_pdf: Floats
) -> VolumeVertex:
    """Move a vertex along its segment. `share` of the distances are drawn with `other_pdf`."""
    transmittance = exp3(distances.extinction * -t)
    pdf = total(distances.shares * transmittance / distances.integral)
    weight = transmittance * (1 / fma(pdf, 1 - share, other_pdf * share))
    if any_true(max_component(start.medium.absorption) > 0):
        weight *= exp3(start.medium.absorption * -t)
    moved = replace(start, "position", fma(start.direction, t, start.position))
    return replace(moved, "path", replace(start.path, "throughput", start.path.throughput * weight))


@inline
def _toward_local_light(
    scene: Ptr, start: VolumeVertex, distances: _Distances, length: Floats, u_distance: Floats
) -> tuple[VolumeVertex, tuple[Ints, Floats, Floats, Floats]]:
    """Choose a light first, then a point by its angle or by its distance, under MIS."""
    origin, direction, (u, v) = start.position, start.direction, sample_2d(start.path, LIGHT_SAMPLE)
    leaf, pmf, u = sample_light_tree_along(scene.light_tree, origin, direction, length, u)
    node = gather_uniform(scene.light_tree, leaf)
    angles = equiangular_toward(node, origin, direction, length)
    # Angles suit a light that shines through to the segment's start; distances suit a dense medium.
    depth = dot(distances.shares, distances.extinction) * clamp(angles.nearest, 0, length)
    share = where(is_usable(angles), max(0.9 / fma(depth * depth, 1 / 16, 1), 0.1), 0)
    by_angle = u_distance < share
    by_distance = _sample_distance(distances, (u_distance - share) / (1 - share))
    t = where(by_angle, sample_equiangular(angles, u_distance / share), by_distance)
    t = clamp(t, 0, length)
    vertex = _at_distance(start, distances, t, share, equiangular_pdf(angles, t, by_angle))
    return vertex, (max(~node.child, 0), pmf, u, v)


@noinline
def sample_lights_along(
    scene: Ptr, wave: Ptr, start: VolumeVertex, volume: Any, segment: Segment, active: Mask
) -> None:
    """Gather the direct light along a homogeneous segment, wherever the path itself scatters."""
    path, length = start.path, segment.length
    integral = integrate_transmittance(volume.extinction, length)[1]
    source = path.throughput * volume.scattering
    scattered = total(source * integral)
    chance = min(sqrt(scattered / total(path.throughput)) * _INDIRECT_SEGMENT_FACTOR, 1)
    chance, (u, u_rr) = where(path.bounces == 0, 1, chance), sample_2d(path, VOLUME_LIGHT)
    active &= (scattered > 0) & (u_rr < chance)
    if not any_true(active):
        return
    start = replace(start, "path", replace(path, "throughput", source * (1 / chance)))
    distances = _Distances(volume.extinction, integral, source * integral * (1 / scattered))
    first_set = 0
    if scene.has_segment_light_tree:
        vertex, choice = _toward_local_light(scene, start, distances, length, u)
        _sample_chosen_light(scene, wave, vertex, first_set, choice, active)
        first_set = 1
    if first_set < scene.light_set_count:
        t, zero = clamp(_sample_distance(distances, u), 0, length), broadcast(0.0)
        vertex = _at_distance(start, distances, t, zero, zero)
        for light_set in range(first_set, scene.light_set_count):
            choice = _select_at_point(scene, vertex, light_set)
            _sample_chosen_light(scene, wave, vertex, light_set, choice, active)
