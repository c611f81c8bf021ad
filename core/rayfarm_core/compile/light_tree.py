"""Build the light tree that `kernel.lights.tree` samples, a level at a time."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.accel.build import NO_CHILD
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.lights.interface import MOVES
from rayfarm_core.kernel.lights.tree import LIGHT_TREE_NODE, LIGHT_TREE_WIDTH

from .bvh import binary_tree_over_boxes
from .lights import LightTable, by_type
from .struct import Array

_BOUNDS = np.dtype(
    [
        *((name, "f4", 3) for name in ("low", "high", "axis")),
        ("intensity", "f8"),
        ("normal", "f8", 3),
        *((name, "f4") for name in ("cos_outer", "falloff")),
    ]
)


def build_light_tree(lights: LightTable, members: Array) -> Array:
    """Return the nodes of a tree over these local lights, and give each its `leaf_index`."""
    bounds = light_bounds(lights, members)
    binary_nodes, order = binary_tree_over_boxes(bounds["low"], bounds["high"])
    members, bounds = members[order], bounds[order]
    lights.records["leaf_index"][members] = np.arange(len(members))
    intensity = lights.mean_emission[members] * bounds["intensity"]
    intensity = np.maximum(intensity / intensity.max(), 1e-12)

    levels, parents, total = [], np.array([0]), 0
    while len(parents):
        slots = _collapse(binary_nodes, parents).ravel()
        used, level = np.flatnonzero(slots >= 0), np.zeros(len(slots), LIGHT_TREE_NODE)
        level["leaf_end"], level["child"], total = len(members), -1, total + len(slots)
        chosen = binary_nodes[slots[used]]
        nodes, is_leaf = (
            _make_nodes(chosen, intensity, bounds["normal"]),
            chosen["left"] == NO_CHILD,
        )
        next_children = total + LIGHT_TREE_WIDTH * ((~is_leaf).cumsum() - 1)
        nodes["child"] = np.where(is_leaf, ~members[chosen["start"]], next_children)
        has_cone = is_leaf & (bounds["falloff"][chosen["start"]] > 0)
        cones = bounds[chosen["start"][has_cone]]
        nodes["axis"][has_cone], nodes["falloff"][has_cone] = cones["axis"], cones["falloff"]
        nodes["spread"][has_cone] = 1e-6 - cones["cos_outer"]
        level[used], parents = nodes, slots[used][~is_leaf]
        levels.append(level)
    return np.concatenate(levels, out=aligned_zeros(total, LIGHT_TREE_NODE))


def light_bounds(lights: LightTable, members: Array) -> Array:
    """Bound some local lights, for as long as the shutter is open."""
    records = lights.records[members]
    bounds = np.zeros(len(records), _BOUNDS)
    for light_type, rows, own in by_type(records):
        assert light_type.bounds, "a local light must have bounds"
        for name, values in light_type.bounds(own)._asdict().items():
            bounds[name][rows] = values
    if lights.sweeps is not None:
        sweeps, moves = lights.sweeps[members], records["flags"] & MOVES != 0
        bounds["low"][moves], bounds["high"][moves] = sweeps["low"][moves], sweeps["high"][moves]
        bounds["normal"][sweeps["turns"]] = bounds["falloff"][sweeps["turns"]] = 0
    return bounds


def _collapse(binary_nodes: Array, parents: Array) -> Array:
    """List up to LIGHT_TREE_WIDTH descendants of each parent, in leaf order, padded with -1."""
    slots, rows = np.full((len(parents), LIGHT_TREE_WIDTH), -1), np.arange(len(parents))
    slots[:, 0] = parents
    for free in range(1, LIGHT_TREE_WIDTH):
        counts = np.where(slots >= 0, binary_nodes["count"][slots], 0)
        largest = counts.argmax(axis=1)
        left = binary_nodes["left"][slots[rows, largest]]
        opens = left != NO_CHILD
        slots[rows[opens], largest[opens]], slots[opens, free] = left[opens], left[opens] + 1
    starts = np.where(slots >= 0, binary_nodes["start"][slots], np.iinfo(np.int32).max)
    return np.take_along_axis(slots, starts.argsort(axis=1, kind="stable"), axis=1)


def _make_nodes(binary_nodes: Array, intensity: Array, normals: Array) -> Array:
    nodes, counts = np.zeros(len(binary_nodes), LIGHT_TREE_NODE), binary_nodes["count"]
    boxes, starts = binary_nodes["box"].astype(float), binary_nodes["start"]
    low, high = boxes[:, :3], -boxes[:, 4:7]
    nodes["center"], nodes["half_size"] = (low + high) / 2, (high - low) / 2
    nodes["radius"], nodes["falloff"] = deterministic_math.length(high - low) / 2, 1
    nodes["leaf_end"] = starts + counts

    owner, firsts = np.repeat(np.arange(len(counts)), counts), counts.cumsum() - counts
    leaves = np.arange(len(owner)) + (starts - firsts)[owner]
    nodes["intensity"], normals = np.bincount(owner, intensity[leaves]), normals[leaves]
    axis = np.transpose([np.bincount(owner, column) / counts for column in normals.T])
    shines_all_round = ~normals.any(axis=1)
    distances = deterministic_math.length(normals - axis[owner]) + shines_all_round
    nodes["axis"], nodes["spread"] = axis, np.maximum.reduceat(distances, firsts)
    return nodes
