"""Places lights in world space. It goes by the names of a light's fields, never by its type."""

from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import mean_scale, transform_points
from rayfarm_core.scene import Light

# The power of a model's scale that multiplies a field. With intensity growing as the square, a
# model is as bright at any size.
_SCALE_POWERS = {"radius": 1, "size": 1, "intensity": 2}


def transform_light(light: Light, matrix: Floats) -> Light:
    """Move a model's light by the model's matrix."""
    fields, scale = vars(light), mean_scale(matrix)
    changes = {
        name: np.multiply(fields[name], scale * scale if power == 2 else scale)
        for name, power in _SCALE_POWERS.items()
        if fields.get(name) is not None
    }
    if "position" in fields:
        changes["position"] = transform_points(matrix, [fields["position"]])[0]
    if "direction" in fields:
        direction = deterministic_math.dot(matrix[:3, :3], np.array(fields["direction"]))
        changes["direction"] = deterministic_math.unit(direction)
    return light.model_copy(update={name: _plain(value) for name, value in changes.items()})


def with_unit_direction(light: Light) -> Light:
    direction = getattr(light, "direction", None)
    if direction is None:
        return light
    return light.model_copy(update={"direction": _plain(deterministic_math.unit(direction))})


def _plain(value: Any) -> Any:
    return tuple(value.tolist()) if np.ndim(value) else float(value)
