"""Build the BVH by which rays find the lights that have a size but no surface."""

import numpy as np

from rayfarm_core.kernel.accel.build import NO_CHILD
from rayfarm_core.kernel.lights import LIGHT_BVH_NODE, LIGHT_TYPES, NO_NODE
from rayfarm_core.kernel.lights.interface import RAY_OFFSET, Reach

from .bvh import binary_tree_over_boxes
from .light_tree import light_bounds
from .lights import LightTable
from .struct import Array

_CAN_BE_HIT = np.array([each.intersect is not None for each in LIGHT_TYPES])


def build_light_bvh(lights: LightTable) -> Array:
    """Return the nodes, which may be none: a chain of the distant lights, and then a tree."""
    can_be_hit = _CAN_BE_HIT[lights.records["type"]] & (lights.mean_emission > 0)
    distant = np.flatnonzero(can_be_hit & (lights.reach != Reach.LOCAL))
    chain = np.zeros(len(distant), LIGHT_BVH_NODE)
    chain["child"], chain["next"], chain["is_distant"] = ~distant, 1 + np.arange(len(chain)), True

    local = np.flatnonzero(can_be_hit & (lights.reach == Reach.LOCAL))
    bounds = light_bounds(lights, local)
    has_size = (bounds["low"] < bounds["high"]).any(axis=1)
    if not has_size.any():
        chain["next"][-1:] = NO_NODE
        return chain
    return np.concatenate([chain, _tree(local[has_size], bounds[has_size], len(chain))])


def _tree(members: Array, bounds: Array, root: int) -> Array:
    """The nodes will lie from the index `root` on."""
    low, high = bounds["low"], bounds["high"]
    margin = 4 * RAY_OFFSET * np.maximum(abs(low), abs(high)).max(axis=1, keepdims=True)
    binary_nodes, order = binary_tree_over_boxes(low - margin, high + margin)
    nodes = np.zeros(len(binary_nodes), LIGHT_BVH_NODE)
    nodes["low"], nodes["high"] = binary_nodes["box"][:, :3], -binary_nodes["box"][:, 4:7]
    nodes["next"][0], level = NO_NODE, np.array([0])
    while len(level):
        is_leaf = binary_nodes["left"][level] == NO_CHILD
        leaves, parents = level[is_leaf], level[~is_leaf]
        left = binary_nodes["left"][parents]
        nodes["child"][leaves] = ~members[order[binary_nodes["start"][leaves]]]
        nodes["child"][parents] = root + left
        nodes["next"][left], nodes["next"][left + 1] = root + left + 1, nodes["next"][parents]
        level = np.concatenate([left, left + 1])
    return nodes
