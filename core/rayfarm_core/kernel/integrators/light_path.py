"""The steps and the wavefront loop of paths that start at the lights."""

from collections.abc import Callable
from typing import Any

from ..accel.layout import BATCH_SIZE
from ..accel.queries import intersect
from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Mask, Vec3
from ..backend.memory import Ptr, atomic_load
from ..backend.simd import any_true, broadcast, clamp, iota, lowest_bit, to_bits, where
from ..backend.structs import replace
from ..bsdfs import sample_bsdf
from ..bsdfs.interaction import has_flag, spawn_ray
from ..bsdfs.interface import BSDFSample
from ..lights import sample_emission
from ..math.vec import INF, broadcast3, dot, max_component, to_world
from ..sampling.dimensions import EMITTER_CHOICE, EMITTER_DIRECTION, EMITTER_POSITION, sample_2d
from ..sampling.discrete import sample_discrete
from ..sampling.sobol import hash32
from ..shapes.ray import NO_PRIMITIVE, Ray
from ..textures.alpha import opacity_at
from ..textures.attributes import face_point
from ..textures.shader import ALPHA_TESTED, TRANSPARENT_SHADOWS
from .scatter import lobe_flags, sample_bounce_numbers, survival_probability
from .state import LAST_TRANSMISSION, SCATTERED, new_path, vacuum
from .transparency import is_straight, pass_through
from .wavefront import PathVertex, enqueue, next_medium, sort_hits

_SEQUENCE_BITS = 22  # Each 2 ** 22 paths take their numbers from one Sobol sequence.
_MIN_OPACITY = 0.05  # A rare photon on a fainter surface would make a bright blotch.


@inline
def numbered_paths(scene: Ptr, task: Ptr, first: int) -> Any:
    """Make WIDTH of a task's paths, from the one at `first` on."""
    index = task.first_path + first
    within = (index & (2**_SEQUENCE_BITS - 1)) + iota()
    block = (index >> _SEQUENCE_BITS) + (within >> _SEQUENCE_BITS)
    seed = hash32(hash32(broadcast(scene.settings.seed + task.sequence + 1)) - block)
    sample = within & (2**_SEQUENCE_BITS - 1)
    return new_path(index + iota(), seed, sample, broadcast3(1.0), broadcast(1.0))


@noinline
def _start_paths(scene: Ptr, wave: Ptr, task: Ptr, count: int) -> None:
    for first in range(task.started, task.started + count, WIDTH):
        path = numbered_paths(scene, task, first)
        u = sample_2d(path, EMITTER_CHOICE)[0]
        light, pmf, _ = sample_discrete(scene.power_cdf, broadcast(0), scene.light_count, u)
        u_position = sample_2d(path, EMITTER_POSITION)
        emitted = sample_emission(scene, light, u_position, sample_2d(path, EMITTER_DIRECTION))
        power = emitted.power * (1 / pmf)
        path = replace(replace(path, "throughput", power), "rr_scale", 1 / max_component(power))
        ray = Ray(
            origin=emitted.origin,
            direction=emitted.direction,
            t_max=INF,
            self_primitive=NO_PRIMITIVE,
        )
        wanted = (iota() < task.started + count - first) & (max_component(power) > 0)
        enqueue(scene, wave, wanted, path, ray, vacuum())
    task.started += count


@inline
def shading_normal_correction(vertex: PathVertex, direction: Vec3, wi: Vec3) -> Floats:
    """Shading normals make scattering asymmetric (Veach 1997, section 5.3)."""
    surface = vertex.surface
    leaving = dot(direction, surface.normal) / wi.z
    correction = leaving * surface.wo.z / dot(-vertex.ray.direction, surface.normal)
    return where(leaving > 0, correction, 0)


@noinline
def _opacities(scene: Ptr, vertex: PathVertex, wanted: Mask) -> Floats:
    """The probability that each wanted ray had of passing the alpha test. The others get 1."""
    surface, opacities, bits = vertex.surface, broadcast(1.0), to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        point = face_point(scene, vertex.hit, surface.barycentrics, slot)
        opacity = opacity_at(scene, surface.data[slot].shader, point)
        opacities = where(iota() == slot, opacity, opacities)
        bits &= bits - 1
    return opacities


@inline
def stored_power(scene: Ptr, vertex: PathVertex) -> Vec3:
    """The power of a photon that also stands for those that passed through the surface."""
    power, alpha_tested = vertex.path.throughput, has_flag(vertex.surface, ALPHA_TESTED)
    if any_true(alpha_tested):
        opacity = clamp(_opacities(scene, vertex, alpha_tested), _MIN_OPACITY, 1)
        power = where(alpha_tested, power / opacity, power)
    return power


@inline
def sample_light_bounce(scene: Ptr, vertex: PathVertex) -> tuple[BSDFSample, Floats]:
    """Return a BSDF sample, and the number for roulette."""
    numbers = sample_bounce_numbers(scene, vertex.path, broadcast(True))
    return sample_bsdf(scene, vertex.surface, numbers.u, numbers.v, numbers.u_lobe), numbers.u_rr


@inline
def continue_light_path(
    scene: Ptr,
    wave: Ptr,
    vertex: PathVertex,
    bsdf: BSDFSample,
    is_diffuse: Mask,
    u_rr: Floats,
    active: Mask,
) -> None:
    """Apply a bounce and Russian roulette, and enqueue the paths that survive."""
    path, surface = vertex.path, vertex.surface
    direction, is_transmission = to_world(surface.frame, bsdf.wi), bsdf.wi.z < 0
    is_direct = broadcast(False)
    if scene.has_transparent_shadows:
        passes = is_straight(surface, bsdf) & ((path.flags & SCATTERED) == 0)
        if any_true(passes):  # No bounce, as for the shadow rays of a camera path.
            tinted = replace(path, "throughput", path.throughput * bsdf.weight)
            pass_through(scene, wave, vertex, tinted, active & passes)
        active &= ~passes
        is_direct = has_flag(surface, TRANSPARENT_SHADOWS) & is_transmission
    power = path.throughput * (bsdf.weight * shading_normal_correction(vertex, direction, bsdf.wi))
    survival = survival_probability(scene, surface, max_component(power) * path.rr_scale)
    active &= (max_component(power) > 0) & (u_rr < survival)
    active &= path.bounces + 1 < scene.settings.max_bounces
    flags = lobe_flags(path, is_diffuse) | where(is_transmission, LAST_TRANSMISSION, 0)
    flags |= where(is_direct, path.flags & SCATTERED, SCATTERED)
    path = replace(replace(path, "flags", flags), "bounces", path.bounces + 1)
    path = replace(path, "throughput", power * (1 / survival))
    medium = next_medium(vertex, is_transmission)
    enqueue(scene, wave, active, path, spawn_ray(surface, direction, is_transmission), medium)


@inline
def _nothing_queued(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    pass


def light_path_loop(
    shade_surface: Any, end_wave: Any = _nothing_queued, start_paths: Any = _start_paths
) -> Callable[..., None]:
    """Make `trace(scene, wave, task)` from an integrator's shading function.

    That takes (scene, wave, task, indices, count), and shades the first WIDTH entries of a queue.
    `end_wave(scene, wave, task)` traces any rays that it has queued.
    `start_paths(scene, wave, task, count)` enqueues new paths, by default from all the lights.
    """

    def trace(scene: Ptr, wave: Ptr, task: Ptr) -> None:
        while not atomic_load(task.stop):
            unstarted = task.count - task.started if task.stored < task.max_stored else 0
            if not (unstarted or wave.next_count):
                return
            start_paths(scene, wave, task, min(unstarted, BATCH_SIZE - wave.next_count))
            alive, wave.next_count, wave.current = wave.next_count, 0, 1 - wave.current
            intersect(scene, wave.ray_batch, wave.rays[wave.current], alive, wave.hits)
            hits, _ = sort_hits(scene, wave, alive)
            for first in range(0, hits, WIDTH):
                shade_surface(scene, wave, task, wave.sorted + first, hits - first)
            end_wave(scene, wave, task)

    return inline(trace)
