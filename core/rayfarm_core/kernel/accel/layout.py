"""Geometry, trees and rays as they lie in memory."""

from collections import namedtuple

import numpy as np

from ..math.lanes import WIDTH
from ..math.memory import VEC3, pointer_to

VERTEX = np.dtype([("position", VEC3), ("normal", VEC3), ("uv", "f4", 2)])  # Normal 0: flat.
# What few meshes have. A tangent of 0 is derived from the uvs.
EXTRA = np.dtype([("color", "f4", 4), ("tangent", "f4", 4), ("uv", "f4", 2)])
FACE = np.dtype([("corners", "i4", 3), ("look", "i4")])  # The instance's look is added to it.

BRANCHING = 8
# Rows of one lane per child: low x, high x, low y, and so on.
NODE = np.dtype([("bounds", "f4", 48), ("children", "i4", 8), ("padding", "i4", 8)])
# Rows of one lane per triangle, in rising order: x, y, z of each corner. Spare lanes are points.
PACK = np.dtype([*((corner, "f4", 24) for corner in "abc"), ("triangles", "i4", 8)])
# A child is an item: one of these flags, plus 8 times a place. That is an instance's index, or
# the cache line at which a node or pack starts in its tree's memory.
NOTHING, IS_NODE, IS_PACK, IS_INSTANCE = 0, 1, 2, 4

# One placed copy of a mesh or of the unit sphere. The first holds all the geometry that is flat.
INSTANCE = np.dtype(
    [
        ("to_object", VEC3, 3),  # Columns.
        ("object_offset", VEC3),
        ("tree", pointer_to("u1")),
        ("root", "i4"),  # NOTHING for a sphere.
        ("first_id", "u4"),  # Primitives are numbered through the scene, modulo 2 ** 32.
        ("to_world", VEC3, 3),
        ("world_offset", VEC3),
        ("handedness", "f4"),  # -1 if it mirrors.
        ("clearance", "f4"),  # Covers the rounding of the two transforms.
        ("light", "i4"),  # Of a sphere that glows.
        ("look", "i4"),
        ("faces", pointer_to(FACE)),
        ("vertices", pointer_to(VERTEX)),
        ("extras", pointer_to(EXTRA)),
        ("face_count", "i4"),
        ("has_extras", "i4"),
        ("has_holes", "i4"),
        ("radius", "f4"),  # Around `world_offset`, of a sphere.
        ("is_stretched", "i4"),  # More along one axis than another.
        ("padding", "i4", 5),
    ]
)

_ROW = np.dtype([("direction", VEC3), ("offset", "f4")])
LOOSE_PATCH = np.dtype(  # A parallelogram of two triangles, or the half of one.
    [
        ("plane", _ROW),
        ("u", _ROW),  # Both run from -half_width to half_width.
        ("v", _ROW),
        ("against", VEC3),  # The plane's direction, negated.
        ("half_width", "f4"),
        ("first", "i4"),
        ("second", "i4"),  # The same again, for a half.
    ]
)
# The patches from `first` to `end`, and a ball around them: infinite if testing it would not pay.
LOOSE_GROUP = np.dtype([("center", VEC3), ("radius", "f4"), ("first", "i4"), ("end", "i4")])
LOOSE_TRIANGLE = np.dtype([("a", VEC3), ("b", VEC3), ("c", VEC3), ("number", "i4")])
NO_TREE, FLAT_TREE, INSTANCE_TREE, EXHAUSTIVE = range(4)
GEOMETRY = np.dtype(
    [
        ("instances", pointer_to(INSTANCE)),
        ("instance_count", "i4"),
        ("method", "i4"),
        ("tree", pointer_to("u1")),
        ("root", "i4"),
        ("stack_size", "i4"),
        ("low", VEC3),  # The bounds of the tree.
        ("high", VEC3),
        ("loose_patches", pointer_to(LOOSE_PATCH)),  # Of the first instance.
        ("loose_triangles", pointer_to(LOOSE_TRIANGLE)),  # Two for each patch.
        ("loose_groups", pointer_to(LOOSE_GROUP)),
        ("loose_group_count", "i4"),
        ("loose_patch_count", "i4"),
        ("loose_reach", "f4"),  # Their largest coordinate.
        ("loose_sphere_count", "i4"),  # They are the instances from 1 on.
        ("has_holes", "i4"),
        ("is_large", "i4"),  # Too large to stay in the cache.
    ]
)

NO_PRIMITIVE = MISS = -1
# `skip` is the triangle that the ray leaves, which rounding could otherwise let it hit again.
RAY = np.dtype([("origin", VEC3), ("direction", VEC3), ("t_max", "f4"), ("skip", "i4")])
Ray = namedtuple("Ray", ["origin", "direction", "t_max", "skip"])  # A RAY in lanes.
WALKER = np.dtype(  # A ray's nearest hit so far, and its place in the tree.
    [
        ("primitive", "i4"),
        ("t", "f4"),  # With `primitive`, one 64-bit key: the lower number wins a tie.
        ("instance", "i4"),  # MISS until something is hit.
        ("item", "i4"),  # What to visit next,
        ("top", "i4"),  # and where in the stacks it lay.
        ("floor", "i4"),  # Items from here up belong to the instance that the ray is in.
        ("address", pointer_to("u1")),  # Of the item.
    ]
)
SPACE = np.dtype(  # A ray, prepared for the coordinates of one tree.
    [
        ("origin", VEC3),
        ("inverse_direction", VEC3),
        ("near_rows", "u4", 3),  # Of NODE.bounds: the planes by which the ray enters a box.
        ("axis_rows", "u4", 3),  # Of a PACK corner: the axes, turned so that the ray is mostly z.
        ("turned_origin", VEC3),
        ("shear", VEC3),
        ("skip", "i4"),  # Among this tree's triangles.
        ("first_id", "u4"),
        ("instance", "i4"),
        ("seed", "u4"),  # Decides about surfaces that are partly there.
        ("tree", pointer_to("u1")),
    ]
)

STREAM_SIZE = 256  # A call takes up to this many rays, and WIDTH more.
ROOM = STREAM_SIZE + 2 * WIDTH  # Lists are read and written in whole runs of lanes.
STREAM = np.dtype(
    [
        ("world", SPACE, ROOM),
        ("local", SPACE, ROOM),
        ("node_queue", "u4", ROOM),
        ("pack_queue", "u4", ROOM),
        ("instance_queue", "u4", ROOM),
        ("rays", pointer_to(RAY)),
        ("hits", pointer_to(WALKER)),
        ("stacks", pointer_to("i4")),  # Each ray's starts with NOTHING, which ends its walk.
        ("half_is_solid", "i4"),  # Whether opacity is rounded instead of left to chance.
        ("padding", "i4", 9),
    ]
)
