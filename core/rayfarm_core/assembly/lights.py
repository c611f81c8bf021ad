"""Places lights in world space. It goes by the names of a light's fields, never by its type."""

import functools
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.black_body import at_temperature
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import mean_scale, transform_points
from rayfarm_core.scene import Light

STRENGTH_FIELDS = "intensity", "irradiance", "radiance"
# The power of a model's scale that multiplies a field. With intensity growing as the square, a
# model is as bright at any size.
_SCALE_POWERS = {"radius": 1, "intensity": 2}
_OTHER_UPS = (0.0, 0.0, -1.0), (0.0, 1.0, 0.0)  # For an `up` that lies along `direction`.


def transform_light(light: Light, matrix: Floats) -> Light:
    """Move a model's light by the model's matrix."""
    fields, scale = vars(light), mean_scale(matrix)
    changes = {
        name: np.multiply(fields[name], scale * scale if power == 2 else scale)
        for name, power in _SCALE_POWERS.items()
        if fields.get(name) is not None
    }

    def moved(vector: Any) -> Floats:
        return deterministic_math.dot(matrix[:3, :3], np.array(vector))

    if "position" in fields:
        changes["position"] = transform_points(matrix, [fields["position"]])[0]
    if "direction" in fields:
        changes["direction"] = deterministic_math.unit(moved(fields["direction"]))
    if "up" in fields:
        right, up = map(moved, _axes_across(fields["direction"], fields["up"]))
        changes["up"] = deterministic_math.unit(up)
        if "size" in fields:  # A flat light stays in its plane, however that is stretched.
            normal = deterministic_math.cross(up, right)
            height, side = deterministic_math.length(up), deterministic_math.determinant(matrix)
            changes["direction"] = deterministic_math.unit(normal) * np.sign(side)
            width = deterministic_math.length(normal) / height
            changes["size"] = np.multiply(fields["size"], (width, height))
    return light.model_copy(update={name: _plain(value) for name, value in changes.items()})


def resolve_light(light: Light) -> Light:
    """Make `direction` and `up` orthonormal, and multiply the temperature into the colour."""
    fields = vars(light)
    changes: dict[str, Any] = {}
    if "direction" in fields:
        changes["direction"] = _plain(deterministic_math.unit(fields["direction"]))
    if "up" in fields:
        changes["up"] = _plain(_axes_across(fields["direction"], fields["up"])[1])
    if light.temperature:
        name = next(name for name in STRENGTH_FIELDS if name in fields)
        changes |= {name: at_temperature(fields[name], light.temperature), "temperature": None}
    return light.model_copy(update=changes)


@functools.lru_cache(maxsize=256)
def _axes_across(direction: tuple[float, ...], up: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the unit right and up of a camera that looks along `direction`."""
    forward = deterministic_math.unit(direction)
    for candidate in up, *_OTHER_UPS:
        right = deterministic_math.cross(forward, deterministic_math.unit(candidate))
        if deterministic_math.length(right) > 1e-6:
            break
    right = deterministic_math.unit(right)
    return right, deterministic_math.cross(right, forward)


def _plain(value: Any) -> Any:
    return tuple(value.tolist()) if np.ndim(value) else float(value)
