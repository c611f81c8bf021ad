"""Finds which faces meet, by the positions of their vertices rather than by their indices."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
_MAX_FACES_AT_EDGE = 8  # Past this, not every pair of an edge's faces is found.


def hash_integers(values: np.ndarray) -> Keys:
    """Scramble 64-bit integers with SplitMix64's finaliser, so that sums of them do not collide."""
    keys = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def position_keys(positions: np.ndarray, salt: np.ndarray | int = 0) -> Keys:
    """Hash (n, 3) positions. Equal positions with equal salts get equal keys."""
    keys = np.broadcast_to(salt, len(positions)).astype(np.uint64)
    for axis in positions.T:
        keys = hash_integers(keys ^ (axis.astype(np.float64) + 0.0).view(np.uint64))  # No -0.
    return keys


def is_repeated(keys: Keys) -> NDArray[np.bool_]:
    """Mark the keys that occur more than once."""
    ordered = np.sort(keys)  # Several times faster than argsort, and usually enough.
    same = ordered[1:] == ordered[:-1]
    repeated = np.zeros(len(keys), bool)
    if same.any():
        order = np.argsort(keys)
        repeated[order[1:][same]] = repeated[order[:-1][same]] = True
    return repeated


def opposite_half_edges(corner_keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Pair the half-edges that join the same two vertices in opposite directions.

    `corner_keys` is (faces, 3). Half-edge 3 f + k runs from corner k of face f to its next corner.
    """
    starts, ends = corner_keys.ravel(), corner_keys[:, [1, 2, 0]].ravel()
    edges = starts + ends
    order = np.argsort(edges, kind="stable")  # Other sorts order ties differently on each CPU.
    edges, starts = edges[order], starts[order]
    firsts, seconds = [], []
    same = np.arange(len(edges))
    for distance in range(1, _MAX_FACES_AT_EDGE):
        same = same[same + distance < len(edges)]
        same = same[edges[same] == edges[same + distance]]
        opposite = same[starts[same] != starts[same + distance]]
        firsts.append(order[opposite])
        seconds.append(order[opposite + distance])
    return np.concatenate(firsts), np.concatenate(seconds)


def next_corner(corners: np.ndarray) -> np.ndarray:
    """Return the corner at which each half-edge ends."""
    return corners + np.where(corners % 3 == 2, -2, 1)


def connected_components(count: int, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Label each of `count` items by the lowest item that a chain of the given pairs reaches."""
    labels = np.arange(count)
    while len(firsts):
        a, b = labels[firsts], labels[seconds]
        np.minimum.at(labels, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(jumped := labels[labels], labels):
            labels = jumped
        firsts, seconds = firsts[a != b], seconds[a != b]
    return labels
