"""The wavefront's queues: sort hits by BSDF, load a batch of them to shade, and enqueue paths."""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Mask
from ..backend.memory import Ptr, copy, load, prefetch, store
from ..backend.simd import any_true, broadcast, iota, lowest_bit, to_bits, where
from ..backend.structs import (
    compress_store,
    compress_store_ints,
    gather_indirect,
    load_structs,
    replace,
)
from ..bsdfs import DIFFUSE_TYPE, DISCARDED_KEY
from ..bsdfs.interaction import SurfaceInteraction, surface_at
from ..guiding.field import Guide, no_guide
from ..shapes.instance import face_of
from ..shapes.layout import MISS
from ..textures.shader import DIFFUSE, NON_SPECULAR, TAKES_PHOTONS
from .medium import boundary_at
from .state import EMISSION_ONLY, ENDED_IN_VOLUME, LEAVES_SUBSURFACE, vacuum
from .volume_stack import stack_beyond


class PathVertex(NamedTuple):
    """A batch of paths at their hits."""

    path: Any  # Its throughput includes the transmittance along the ray.
    medium: Any
    beyond: Any  # The medium on the surface's other side.
    is_false_hit: Mask  # The surface lies within a solid of a higher rank.
    ray: Any
    hit: Any
    surface: SurfaceInteraction
    guide: Guide


@inline
def find_hit_data(scene: Ptr, hit: Ptr, data: Ptr) -> None:
    instance = scene.geometry.instances[hit.instance]
    face, vertices = face_of(instance, hit.primitive), instance.vertices
    a, b, c = vertices[face.indices[0]], vertices[face.indices[1]], vertices[face.indices[2]]
    shader = scene.shaders[instance.shader + face.shader]
    data.a, data.b, data.c, data.shader, data.parameters = a, b, c, shader, shader.parameters


@inline
def _find_sort_keys(scene: Ptr, wave: Ptr, count: int) -> int:
    """Fill in the HIT_DATA and sort key of each unsorted hit. Return the keys found, as bits."""
    paths, instances, present = wave.paths[wave.current], scene.geometry.instances, 0
    exceeds_cache = scene.geometry.exceeds_cache
    for entry in range(count if exceeds_cache else 0):
        hit = wave.hits[wave.unsorted[entry]]
        prefetch(face_of(instances[hit.instance], hit.primitive))
    for entry in range(count):
        index = wave.unsorted[entry]
        data = wave.hit_data[index]
        find_hit_data(scene, wave.hits[index], data)
        key = data.shader.sort_keys[paths[index].flags & EMISSION_ONLY]
        if scene.has_subsurface and paths[index].flags & LEAVES_SUBSURFACE:
            key = DIFFUSE_TYPE
        wave.sort_keys[entry] = key
        present |= 1 << key
        if exceeds_cache:
            prefetch(data.a)
            prefetch(data.b)
            prefetch(data.c)
    return present


@noinline
def sort_hits(scene: Ptr, wave: Ptr, count: int) -> tuple[int, int]:
    """Fill `wave.sorted`, key after key, and `wave.missed`. Return their lengths."""
    hits = misses = listed = 0
    for first in range(0, count, WIDTH):
        index, missed = first + iota(), load_structs(wave.hits, first).instance == MISS
        is_hit = (index < count) & ~missed
        if scene.has_volumes:
            is_hit &= load_structs(wave.hits, first).instance != ENDED_IN_VOLUME
        hits = compress_store_ints(wave.unsorted, hits, is_hit, index)
        misses = compress_store_ints(wave.missed, misses, (index < count) & missed, index)
    present = _find_sort_keys(scene, wave, hits) & ~(1 << DISCARDED_KEY)
    store(wave.sort_keys, hits, broadcast(DISCARDED_KEY))
    while present:
        for first in range(0, hits, WIDTH):
            wanted = load(wave.sort_keys, first) == lowest_bit(present)
            listed = compress_store_ints(wave.sorted, listed, wanted, load(wave.unsorted, first))
        present &= present - 1
    # Unused lanes repeat the last entry: they read valid memory, and add no BSDF to the batch.
    store(wave.sorted, listed, broadcast(wave.sorted[max(listed - 1, 0)]))
    store(wave.missed, misses, broadcast(wave.missed[max(misses - 1, 0)]))
    return listed, misses


@inline
def load_paths(wave: Ptr, indices: Ptr) -> tuple[Any, Any]:
    """Return the paths and rays of WIDTH entries of a queue."""
    paths, rays = wave.paths[wave.current], wave.rays[wave.current]
    return gather_indirect(paths, indices), gather_indirect(rays, indices)


@inline
def _as_white_diffuse(scene: Ptr, surface: SurfaceInteraction, wanted: Mask) -> SurfaceInteraction:
    bits = to_bits(wanted)
    while bits:
        surface.data[lowest_bit(bits)].parameters = scene.white_parameters
        bits &= bits - 1
    shader = replace(replace(surface.shader, "bsdf_type", DIFFUSE_TYPE), "specular_probability", 0)
    shader = replace(shader, "flags", NON_SPECULAR | DIFFUSE | TAKES_PHOTONS)
    return replace(surface, "shader", where(wanted, shader, surface.shader))


@inline
def load_vertex(scene: Ptr, wave: Ptr, indices: Ptr) -> PathVertex:
    """Load WIDTH entries of `wave.sorted`, and carry their paths to the hits."""
    (path, ray), hit = load_paths(wave, indices), gather_indirect(wave.hits, indices)
    for slot in range(WIDTH):
        copy(wave.batch_data[slot], wave.hit_data[indices[slot]])
    surface = surface_at(scene, wave.batch_data, ray, hit, wave.texture_scratch)
    medium = beyond = vacuum()
    is_false = broadcast(False)
    if scene.has_media:
        medium = gather_indirect(wave.media[wave.current], indices)
        medium, beyond, ior, is_false, weight = boundary_at(scene, path, medium, hit, surface)
        path = replace(path, "throughput", path.throughput * weight)
        surface = replace(surface, "shader", replace(surface.shader, "ior", ior))
    if scene.has_volumes:
        beyond = replace(beyond, "volumes", stack_beyond(scene, medium.volumes, hit, surface))
    if scene.has_subsurface and any_true((path.flags & LEAVES_SUBSURFACE) != 0):
        leaves = (path.flags & LEAVES_SUBSURFACE) != 0
        surface, is_false = _as_white_diffuse(scene, surface, leaves), is_false & ~leaves
    return PathVertex(
        path=path,
        medium=medium,
        beyond=beyond,
        is_false_hit=is_false,
        ray=ray,
        hit=hit,
        surface=surface,
        guide=no_guide(),
    )


@inline
def next_medium(vertex: PathVertex, is_transmission: Mask) -> Any:
    """The medium in which a ray leaves the surface."""
    return where(is_transmission, vertex.beyond, vertex.medium)


@inline
def enqueue(scene: Ptr, wave: Ptr, wanted: Mask, path: Any, ray: Any, medium: Any) -> None:
    """Add paths to the next wave."""
    other = 1 - wave.current
    if scene.has_media:
        compress_store(wave.media[other], wave.next_count, wanted, medium)
    compress_store(wave.paths[other], wave.next_count, wanted, path)
    wave.next_count = compress_store(wave.rays[other], wave.next_count, wanted, ray)
    oldest = load(wave.oldest_ids, 0)
    store(wave.oldest_ids, 0, where(wanted, min(oldest, path.id), oldest))
