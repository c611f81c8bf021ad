"""The BVH, the unindexed primitives and a batch of rays, as they lie in memory."""

import numpy as np

from ..backend.lanes import WIDTH
from ..backend.memory import VEC3, pointer_to
from ..backend.structs import lanes_struct
from ..shapes.layout import INSTANCE, OBJECT
from ..shapes.motion import MOVING_GEOMETRY
from ..shapes.ray import RAY

BVH_WIDTH = 8
# Rows of one lane per child: low x, high x, low y, and so on.
NODE = np.dtype([("bounds", "f4", 48), ("children", "i4", 8), ("padding", "i4", 8)])
# A leaf. Rows of one lane per triangle, in rising order: x, y, z of each corner. Unused lanes hold
# degenerate triangles.
TRIANGLE8 = np.dtype([*((corner, "f4", 24) for corner in "abc"), ("triangles", "i4", 8)])
# A node reference is one of these tags, plus 8 times an index: that of an instance, or of the
# cache line at which a node or leaf starts in its BVH's memory.
EMPTY, IS_NODE, IS_LEAF, IS_INSTANCE = 0, 1, 2, 4

_PLANE = np.dtype([("normal", VEC3), ("offset", "f4")])
UNINDEXED_QUAD = np.dtype(  # A parallelogram of two triangles, or the half of one.
    [
        ("plane", _PLANE),
        ("u", _PLANE),  # Both run from -half_width to half_width.
        ("v", _PLANE),
        ("negated_normal", VEC3),
        ("half_width", "f4"),
        ("first", "i4"),  # The triangle where u exceeds v,
        ("second", "i4"),  # and the other: the same again, for a half.
    ]
)
# The quads from `first` to `end`, and their bounding sphere: infinite if testing it would not pay.
UNINDEXED_GROUP = np.dtype([("center", VEC3), ("radius", "f4"), ("first", "i4"), ("end", "i4")])
UNINDEXED_TRIANGLE = np.dtype([("a", VEC3), ("b", VEC3), ("c", VEC3), ("primitive", "i4")])

NO_BVH, SINGLE_LEVEL, TWO_LEVEL = range(3)
GEOMETRY = np.dtype(
    [
        ("instances", pointer_to(INSTANCE)),
        ("instance_count", "i4"),
        ("bvh_type", "i4"),
        ("bvh", pointer_to("u1")),
        ("root", "i4"),
        ("stack_size", "i4"),
        ("low", VEC3),  # The bounds of the BVH.
        ("high", VEC3),
        ("unindexed_quads", pointer_to(UNINDEXED_QUAD)),  # Of the baked geometry.
        ("unindexed_triangles", pointer_to(UNINDEXED_TRIANGLE)),  # Two for each quad.
        ("unindexed_groups", pointer_to(UNINDEXED_GROUP)),
        ("unindexed_group_count", "i4"),
        ("unindexed_quad_count", "i4"),
        ("unindexed_max_coordinate", "f4"),
        ("unindexed_sphere_count", "i4"),  # They are the instances from 1 on.
        ("filtered_rays", "i4"),  # The union of the instances' masks.
        ("has_alpha_test", "i4"),
        ("exceeds_cache", "i4"),  # Whether prefetching a hit's data pays.
        ("objects", pointer_to(OBJECT)),
        ("first_faces", pointer_to("i4")),  # Of the baked objects.
        ("baked_object_count", "i4"),
        ("baked_search_steps", "i4"),
        ("moving", MOVING_GEOMETRY),  # If `scene.has_motion`.
    ]
)

HIT = np.dtype(  # A ray's closest hit so far, and the state of its traversal.
    [
        ("primitive", "i4"),
        ("t", "f4"),  # With `primitive`, one 64-bit key: the lower primitive wins a tie.
        ("instance", "i4"),  # MISS until something is hit.
        ("reference", "i4"),  # What to visit next (and see `hit_time`),
        ("stack_top", "i4"),  # and where in the stacks it lay.
        ("stack_base", "i4"),  # References from here up belong to the instance that the ray is in.
        ("address", pointer_to("u1")),  # Of what `reference` refers to.
    ]
)
Hit = lanes_struct(HIT)
RAY_PRECALC = np.dtype(  # A ray, prepared for the space of one BVH.
    [
        ("origin", VEC3),
        ("inverse_direction", VEC3),
        ("near_rows", "u4", 3),  # Of NODE.bounds: the planes by which the ray enters a box.
        ("axis_rows", "u4", 3),  # Of a TRIANGLE8 corner: the axes, with the ray's longest last.
        ("permuted_origin", VEC3),
        ("shear", VEC3),
        ("self_primitive", "i4"),  # Among this BVH's triangles.
        ("first_primitive", "u4"),
        ("instance", "i4"),
        ("filtered_faces", "i4"),  # The instance's `filtered_rays` that are of this ray's type.
        ("bvh", pointer_to("u1")),
    ]
)
RayPrecalc = lanes_struct(RAY_PRECALC)

# The surfaces that the hit filter let a ray through: their `crossing` flags, and the least t.
CROSSING = np.dtype([("flags", "i4"), ("t", "f4")])

# Where a ray's time lies in a BVH that has keys: the key before it, the cache lines from there to
# the next key, and the weight of that one.
KEY_BLEND = np.dtype([("key", "i4"), ("lines", "i4"), ("weight", "f4"), ("padding", "i4")])
KeyBlend = lanes_struct(KEY_BLEND)

BATCH_SIZE = 256  # A query takes up to this many rays, and WIDTH more.
QUEUE_CAPACITY = BATCH_SIZE + 2 * WIDTH  # Queues are read and written WIDTH entries at a time.
RAY_BATCH = np.dtype(
    [
        ("world", RAY_PRECALC, QUEUE_CAPACITY),
        ("local", RAY_PRECALC, QUEUE_CAPACITY),
        ("node_queue", "u4", QUEUE_CAPACITY),
        ("leaf_queue", "u4", QUEUE_CAPACITY),
        ("instance_queue", "u4", QUEUE_CAPACITY),
        ("alpha_seeds", "u4", QUEUE_CAPACITY),
        ("crossings", CROSSING, QUEUE_CAPACITY),  # If `scene.has_transparent_shadows`.
        ("times", "f4", QUEUE_CAPACITY),  # If `scene.has_motion`, set before each query.
        *((name, KEY_BLEND, QUEUE_CAPACITY) for name in ("world_blends", "local_blends")),
        ("rays", pointer_to(RAY)),
        ("hits", pointer_to(HIT)),
        ("stacks", pointer_to("i4")),  # Each ray's starts with EMPTY, which ends its traversal.
        ("ray_type", "i4"),  # Of all but the camera's rays.
        ("thresholds_alpha", "i4"),  # Whether opacity is cut at a half instead of left to chance.
        ("padding", "i4", 8),
    ]
)
