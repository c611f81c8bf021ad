"""Reads Blender's collections into NumPy arrays."""

from typing import Any

import numpy as np

from .context import Array

# The property, width and type with which each kind of attribute is read.
ATTRIBUTE_TYPES: dict[str, tuple[str, int, Any]] = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "BOOLEAN": ("value", 1, bool),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color", 4, np.float32),
}


def read(collection: Any, field: str, width: int = 1, dtype: Any = np.float32) -> Array:
    """Return a field of every item: (n,), or (n, width). The dtype must be Blender's to be fast."""
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(field, values)
    return values if width == 1 else values.reshape(-1, width)


def positions_of(geometry: Any) -> Array:
    """Return the points of a mesh, of curves or of a point cloud."""
    attribute = geometry.attributes.get("position")
    return read(attribute.data, "vector", 3) if attribute else np.zeros((0, 3), np.float32)


def attribute_or(geometry: Any, name: str, count: int, default: float) -> Array:
    """Return a scalar attribute of the default's type, or else `count` times the default."""
    dtype, kind = (np.int32, "INT") if isinstance(default, int) else (np.float32, "FLOAT")
    attribute = geometry.attributes.get(name)
    if attribute and attribute.data_type == kind and len(attribute.data) == count:
        return read(attribute.data, "value", dtype=dtype)
    return np.full(count, default, dtype)
