"""Builds per-vertex arrays from per-corner indices and from stored colours."""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.srgb import srgb_to_linear

# By attribute: a table of values, and the row of it for each corner of each triangle.
Corners = Mapping[str, tuple[np.ndarray, np.ndarray]]


def weld(corners: Corners) -> dict[str, np.ndarray]:
    """Merge the corners that agree in every attribute's row. Return the attributes and `faces`."""
    first, *others = (rows for _, rows in corners.values())
    representative, vertex = distinct(first)
    for rows in others:
        if rows is not first and not np.array_equal(rows[representative][vertex], rows):
            representative, vertex = distinct(vertex * (int(rows.max()) + 1) + rows)
    arrays = {name: values[rows[representative]] for name, (values, rows) in corners.items()}
    return arrays | {"faces": vertex.reshape(-1, 3)}


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an index of each distinct key, and each key's rank. Like np.unique, but faster."""
    low, high = int(keys.min()), int(keys.max())
    if high - low > 8 * len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    keys = keys - low
    index = np.full(high - low + 1, -1)
    index[keys] = np.arange(len(keys))
    used = index >= 0
    return index[used], (np.cumsum(used) - 1)[keys]


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Yield each label, with an index that selects the items that have the label."""
    if not len(labels):
        return
    if labels.min() == labels.max():
        yield int(labels[0]), slice(None)
        return
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        yield int(labels[members[0]]), members


def linear_colors(stored: np.ndarray, white: float) -> NDArray[np.float32]:
    """Convert stored sRGB colours, of three or four channels, to linear RGBA."""
    fractions = np.clip(np.nan_to_num(stored.astype(np.float32) / np.float32(white)), 0, 1)
    colors = np.ones((len(stored), 4), np.float32)
    colors[:, :3] = _srgb_table()[np.rint(fractions[:, :3] * 65535).astype(np.uint16)]
    if stored.shape[1] == 4:
        colors[:, 3] = fractions[:, 3]
    return colors


@cache
def _srgb_table() -> NDArray[np.float32]:
    return srgb_to_linear(np.arange(65536) / 65535).astype(np.float32)
