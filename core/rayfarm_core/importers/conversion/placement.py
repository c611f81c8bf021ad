"""Places a light by the matrix of its node."""

from collections.abc import Container
from typing import Any

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import transforms

# The fields of the lights that glTF and COLLADA both define.
PUNCTUAL_FIELDS = {
    "point": ("position",),
    "spot": ("position", "direction"),
    "directional": ("direction",),
}


def light_placement(matrix: Floats, fields: Container[str]) -> dict[str, Any]:
    """Return those of `fields` that put a light at a node's origin, shining down its -Z."""
    vectors = {"position": matrix[:3, 3], "direction": -transforms.rigid(matrix)[:3, 2]}
    return {name: tuple(vector.tolist()) for name, vector in vectors.items() if name in fields}
