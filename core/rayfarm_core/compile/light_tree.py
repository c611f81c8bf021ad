"""The hierarchy of lights that `kernel.lights.tree` descends, made a level at a time."""

import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel import lights
from rayfarm_core.kernel.accel.grow import LEAF
from rayfarm_core.kernel.lights import patch
from rayfarm_core.kernel.lights.tree import CLUSTER, FANOUT
from rayfarm_core.kernel.math.memory import aligned_zeros

from .emitters import Emitters
from .struct import Array
from .trees import binary_over_boxes


def build_light_tree(emitters: Emitters, members: Array) -> Array:
    """Return the clusters, and give each member its rank."""
    branches, order = binary_over_boxes(*_bounds(emitters.table[members]))
    members = members[order]
    emitters.table["rank"][members] = np.arange(len(members))
    table = emitters.table[members]
    size, is_patch = table["size"].astype(float), table["kind"] == lights.PATCH
    seen_area = np.choose(table["kind"], [size, math.pi * size * size, 1])
    intensity = emitters.brightness[members] * seen_area
    intensity = np.maximum(intensity / intensity.max(), 1e-12)
    is_one_sided = is_patch & (table["flags"] & patch.TWO_SIDED == 0)
    is_narrow = (table["kind"] == lights.SPOT) & (size <= 1)
    normals = table["axis"].astype(float) * (is_one_sided | is_narrow)[:, None]

    levels, parents, total = [], np.array([0]), 0
    while len(parents):
        slots = _open(branches, parents).ravel()
        used, level = np.flatnonzero(slots >= 0), np.zeros(len(slots), CLUSTER)
        level["end_rank"], level["child"], total = len(members), -1, total + len(slots)
        chosen = branches[slots[used]]
        clusters, is_leaf = _summarise(chosen, intensity, normals), chosen["left"] == LEAF
        next_children = total + FANOUT * ((~is_leaf).cumsum() - 1)
        clusters["child"] = np.where(is_leaf, ~members[chosen["start"]], next_children)
        spots = is_leaf & (table["kind"][chosen["start"]] == lights.SPOT)
        lone = table[chosen["start"][spots]]
        clusters["axis"][spots], clusters["gain"][spots] = lone["axis"], lone["edge_u"][:, 1]
        clusters["spread"][spots] = 1e-6 - lone["edge_u"][:, 0]
        level[used], parents = clusters, slots[used][~is_leaf]
        levels.append(level)
    return np.concatenate(levels, out=aligned_zeros(total, CLUSTER))


def _bounds(table: Array) -> tuple[Array, Array]:
    is_patch = (table["kind"] == lights.PATCH)[:, None]
    u, v = table["edge_u"] * is_patch, table["edge_v"] * is_patch
    corners = np.array(
        [0 * u, u, v, (u + v) * (table["flags"] & patch.PARALLELOGRAM != 0)[:, None]]
    )
    radius = (table["size"] * (table["kind"] == lights.SPHERE))[:, None]
    return table["position"] + corners.min(axis=0) - radius, table["position"] + corners.max(
        axis=0
    ) + radius


def _open(branches: Array, parents: Array) -> Array:
    """For each parent, up to FANOUT descendants in the order of their ranks, then -1."""
    slots, rows = np.full((len(parents), FANOUT), -1), np.arange(len(parents))
    slots[:, 0] = parents
    for free in range(1, FANOUT):
        counts = np.where(slots >= 0, branches["count"][slots], 0)
        largest = counts.argmax(axis=1)
        left = branches["left"][slots[rows, largest]]
        opens = left != LEAF
        slots[rows[opens], largest[opens]], slots[opens, free] = left[opens], left[opens] + 1
    starts = np.where(slots >= 0, branches["start"][slots], np.iinfo(np.int32).max)
    return np.take_along_axis(slots, starts.argsort(axis=1, kind="stable"), axis=1)


def _summarise(branches: Array, intensity: Array, normals: Array) -> Array:
    clusters, counts = np.zeros(len(branches), CLUSTER), branches["count"]
    low, high = branches["box"][:, :3].astype(float), -branches["box"][:, 4:7].astype(float)
    clusters["center"], clusters["half_size"] = (low + high) / 2, (high - low) / 2
    clusters["radius"], clusters["gain"] = deterministic_math.length(high - low) / 2, 1
    clusters["end_rank"] = branches["start"] + counts

    owner, firsts = np.repeat(np.arange(len(counts)), counts), counts.cumsum() - counts
    ranks = np.arange(len(owner)) + (branches["start"] - firsts)[owner]
    clusters["intensity"], normals = np.bincount(owner, intensity[ranks]), normals[ranks]
    axis = np.transpose([np.bincount(owner, column) / counts for column in normals.T])
    shines_all_round = ~normals.any(axis=1)
    apart = deterministic_math.length(normals - axis[owner]) + shines_all_round
    clusters["axis"], clusters["spread"] = axis, np.maximum.reduceat(apart, firsts)
    return clusters
