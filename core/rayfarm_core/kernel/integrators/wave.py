"""A wave: a few hundred paths that are traced together, then shaded in batches of WIDTH.

Hits are listed by bucket, so that a batch mostly holds one kind of material.
"""

from typing import Any

import numpy as np

from ..accel.layout import MISS, RAY, ROOM, STREAM, STREAM_SIZE, WALKER, Ray
from ..compiler.jit import inline, outline
from ..materials import KINDS
from ..math.lanes import WIDTH, Floats, Ints, Vec3
from ..math.memory import VEC3, Ptr, copy, load, prefetch, store
from ..math.simd import lane_numbers, lowest_bit, spread
from ..math.structs import append_numbers, pick_out, read_run
from ..sampling.sobol import draw_pair
from ..surfaces.looks import FOUND
from ..surfaces.painting import CANVAS
from .gathering import NEIGHBORHOOD
from .task import START

# Bits of a path's state.
ON_LAST_LEG = 1  # Only an emitter is of interest where it lands.
BLURRED = 2  # It has been scattered diffusely,
JUST_BLURRED = 4  # at its last bounce.
JUST_CROSSED = 8

PATH = np.dtype(
    [
        ("number", "i4"),
        ("key", "u4"),  # With `sample`, the address of its random numbers.
        ("sample", "u4"),
        ("state", "i4"),
        ("bounces", "i4"),
        ("throughput", VEC3),
        ("pdf", "f4"),  # Of its ray's direction, per solid angle. 0 if that was not left to chance.
        ("normal", VEC3),  # With which lights were chosen at its last bounce.
        ("worth", "f4"),  # Throughput times this is what roulette goes by.
        ("absorption", VEC3),  # Of the solid that it has entered.
    ]
)
# The pairs of random numbers of one bounce. Those of a path's start come before the first's.
SCATTER_PAIR, CHOICE_PAIR, LIGHT_PAIR, PAIRS_PER_BOUNCE = range(4)

# Buckets, after one for each kind of material.
EMITTERS, DROPPED = len(KINDS), len(KINDS) + 1

RING_SIZE = 16 * STREAM_SIZE
SAMPLE = np.dtype([("radiance", VEC3), ("record", "i4")])  # A camera path's, and its pixel's place.
GUIDE = np.dtype(  # What a camera path met first.
    [
        ("albedo", VEC3),
        ("normal", VEC3),
        ("coverage", "f4"),
        ("caught", "f4"),  # Whether that was a shadow catcher,
        ("lit", "f4"),  # the light that reached it,
        ("unshadowed", "f4"),  # the light that would have,
        ("behind", VEC3),  # and the sky there.
    ]
)
STARTS = np.dtype([(name, "i4", ROOM) for name in START.names or ()])
# What a path gains: at once, or if its shadow ray gets through. A light path gains for a point of
# the image instead.
GAIN = np.dtype([("radiance", VEC3), ("number", "i4")])
SPLAT = np.dtype([("radiance", VEC3), ("x", "f4"), ("y", "f4")])

WAVE = np.dtype(
    [
        ("stream", STREAM),
        ("paths", PATH, (2, ROOM)),  # Those being shaded are on one side, and go on to the other.
        ("rays", RAY, (2, ROOM)),
        ("hits", WALKER, ROOM),
        ("shadow_rays", RAY, ROOM),
        ("shadow_hits", WALKER, ROOM),
        ("if_lit", GAIN, ROOM),
        ("found", FOUND, ROOM),
        *((name, "u4", ROOM) for name in ("unsorted", "to_shade", "missed")),  # Indices of paths.
        ("buckets", "i4", ROOM),  # In step with `unsorted`.
        ("batch", FOUND, WIDTH),
        ("canvas", CANVAS),
        ("starts", STARTS),
        ("samples", SAMPLE, RING_SIZE + 1),  # Lanes with nothing to note write to the last.
        ("guides", GUIDE, RING_SIZE + 1),
        ("splats", SPLAT, ROOM),
        ("neighborhood", NEIGHBORHOOD),
        ("side", "i4"),
        ("survivors", "i4"),  # On the other side.
        ("shadow_count", "i4"),
        ("oldest", "i4", WIDTH),  # The least number among the survivors, lane by lane.
    ]
)


@inline
def draw(path: Any, pair: int) -> tuple[Floats, Floats]:
    return draw_pair(path.key, path.sample, (path.bounces + 1) * PAIRS_PER_BOUNCE + pair)


@inline
def _face_of(scene: Ptr, hit: Ptr) -> tuple[Ptr, Ptr]:
    instance = scene.geometry.instances[hit.instance]
    return instance, instance.faces[(hit.primitive - instance.first_id) & 0xFFFFFFFF]


@inline
def _find_data(scene: Ptr, wave: Ptr, count: int) -> int:
    """Note where the data of each listed hit lies, and its bucket. Return the buckets, as bits."""
    paths, is_large, present = wave.paths[wave.side], scene.geometry.is_large, 0
    for place in range(count if is_large else 0):
        prefetch(_face_of(scene, wave.hits[wave.unsorted[place]])[1])
    for place in range(count):
        index = wave.unsorted[place]
        (instance, face), found = _face_of(scene, wave.hits[index]), wave.found[index]
        look, vertices = scene.looks[instance.look + face.look], instance.vertices
        a, b, c = vertices[face.corners[0]], vertices[face.corners[1]], vertices[face.corners[2]]
        bucket = look.buckets[paths[index].state & ON_LAST_LEG]
        found.a, found.b, found.c, found.look, wave.buckets[place] = a, b, c, look, bucket
        present |= 1 << bucket
        if is_large:
            prefetch(a)
            prefetch(b)
            prefetch(c)
    return present


@outline
def list_hits(scene: Ptr, wave: Ptr, count: int) -> tuple[int, int]:
    """Fill `wave.to_shade`, bucket after bucket, and `wave.missed`. Return their lengths."""
    hits = misses = listed = 0
    for first in range(0, count, WIDTH):
        index, missed = first + lane_numbers(), read_run(wave.hits, first).instance == MISS
        hits = append_numbers(wave.unsorted, hits, (index < count) & ~missed, index)
        misses = append_numbers(wave.missed, misses, (index < count) & missed, index)
    present = _find_data(scene, wave, hits) & ~(1 << DROPPED)
    store(wave.buckets, hits, spread(DROPPED))
    while present:
        for first in range(0, hits, WIDTH):
            wanted = load(wave.buckets, first) == lowest_bit(present)
            listed = append_numbers(wave.to_shade, listed, wanted, load(wave.unsorted, first))
        present &= present - 1
    # Spare lanes repeat the last entry: they read valid memory, and bring no material of their own.
    store(wave.to_shade, listed, spread(wave.to_shade[max(listed - 1, 0)]))
    store(wave.missed, misses, spread(wave.missed[max(misses - 1, 0)]))
    return listed, misses


@inline
def read_batch(wave: Ptr, indices: Ptr) -> tuple[Any, Any, Any]:
    """Return the paths, rays and hits of WIDTH entries of a list."""
    paths, rays = wave.paths[wave.side], wave.rays[wave.side]
    return pick_out(paths, indices), pick_out(rays, indices), pick_out(wave.hits, indices)


@inline
def batch_data(wave: Ptr, indices: Ptr) -> Ptr:
    for slot in range(WIDTH):
        copy(wave.batch[slot], wave.found[indices[slot]])
    return wave.batch


SHADOW_REACH = np.float32(1 - 2**-19)  # Stops short of the end by more than the rounding of t.


@inline
def shadow_ray(origin: Vec3, target: Vec3, skip: Ints) -> Any:
    return Ray(origin, target - origin, spread(SHADOW_REACH), skip)
