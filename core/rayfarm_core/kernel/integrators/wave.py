"""A wave: a few hundred paths that are traced together, then shaded in batches of WIDTH.

Hits are listed by bucket, so that a batch mostly holds one kind of material.
"""

from typing import Any

import numpy as np

from ..accel.layout import MISS, RAY, ROOM, STREAM, STREAM_SIZE, WALKER
from ..compiler.jit import inline, outline
from ..materials import KINDS
from ..math.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..math.memory import VEC3, Ptr, choose, copy, load, prefetch
from ..math.simd import lane_numbers
from ..math.structs import gather
from ..sampling.sobol import draw_pair
from ..surfaces.looks import FOUND, LOOK
from .gathering import NEIGHBORHOOD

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
EMITTERS, DROPPED, MISSES, BUCKETS = range(len(KINDS), len(KINDS) + 4)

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
START = np.dtype([("x", "i4"), ("y", "i4"), ("sample", "i4"), ("record", "i4")])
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
        ("found", FOUND, (BUCKETS, ROOM)),
        ("listed", "i4", (BUCKETS, ROOM)),  # Indices into the paths, in step with `found`.
        ("painted", LOOK, WIDTH),
        ("gains", GAIN, 2 * WIDTH),
        ("starts", START, ROOM),
        ("samples", SAMPLE, RING_SIZE),
        ("guides", GUIDE, RING_SIZE + 1),  # Lanes with nothing to note write to the last.
        ("splats", SPLAT, ROOM),
        ("neighborhood", NEIGHBORHOOD),
        ("sizes", "i4", BUCKETS),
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
    """A miss gets the first face of all, which always exists."""
    missed = hit.instance == MISS
    instance = scene.geometry.instances[choose(missed, np.int32(0), hit.instance)]
    triangle = choose(missed, 0, (hit.primitive - instance.first_id) & 0xFFFFFFFF)
    return instance, instance.faces[triangle]


@inline
def _move(wave: Ptr, source: int, start: int, count: int, target: int) -> None:
    for place in range(start, start + count):
        copy(wave.found[target][wave.sizes[target]], wave.found[source][place])
        wave.listed[target][wave.sizes[target]] = wave.listed[source][place]
        wave.sizes[target] += 1


@outline
def list_hits(scene: Ptr, wave: Ptr, count: int) -> None:
    """Sort the hits into buckets, in whole batches but for the last, and prefetch their data."""
    paths, sizes = wave.paths[wave.side], wave.sizes
    for bucket in range(BUCKETS):
        sizes[bucket] = 0
    is_large = scene.geometry.is_large
    for index in range(count if is_large else 0):
        prefetch(_face_of(scene, wave.hits[index])[1])
    for index in range(count):
        instance, face = _face_of(scene, wave.hits[index])
        look, vertices, corners = (
            scene.looks[instance.look + face.look],
            instance.vertices,
            face.corners,
        )
        a, b, c = vertices[corners[0]], vertices[corners[1]], vertices[corners[2]]
        bucket = look.buckets[paths[index].state & ON_LAST_LEG]
        bucket = choose(wave.hits[index].instance == MISS, np.int32(MISSES), bucket)
        place = sizes[bucket]
        found = wave.found[bucket][place]
        found.a, found.b, found.c, found.look = a, b, c, look
        wave.listed[bucket][place], sizes[bucket] = index, place + 1
        if is_large:
            prefetch(a)
            prefetch(b)
            prefetch(c)

    last = -1
    for bucket in range(DROPPED):
        if sizes[bucket]:
            if last >= 0:
                rest = sizes[last] % WIDTH
                sizes[last] -= rest
                _move(wave, last, sizes[last], rest, bucket)
            last = bucket
    # Spare lanes repeat the last hit: they read valid memory, and bring no material of their own.
    for bucket in (last, MISSES):
        size = sizes[bucket] if bucket >= 0 else 0
        if size % WIDTH:
            for _ in range(WIDTH - size % WIDTH):
                _move(wave, bucket, size - 1, 1, bucket)
            sizes[bucket] = size


@inline
def read_batch(wave: Ptr, bucket: int, first: int) -> tuple[Mask, Any, Any, Any]:
    """Return which lanes are in use, and their paths, rays and hits."""
    index: Ints = load(wave.listed[bucket], first)
    path, ray = gather(wave.paths[wave.side], index), gather(wave.rays[wave.side], index)
    return lane_numbers() < wave.sizes[bucket] - first, path, ray, gather(wave.hits, index)


SHADOW_REACH = np.float32(1 - 2**-19)  # Stops short of the end by more than the rounding of t.


@inline
def shadow_ray(origin: Vec3, target: Vec3, skip: Ints) -> Any:
    return origin, target - origin, SHADOW_REACH, skip
