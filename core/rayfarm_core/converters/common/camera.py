"""Converts cameras, whose image's axes may be of either handedness."""

import math
from typing import Literal, NamedTuple

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common.materials import Warn
from rayfarm_core.converters.common.matrices import chain, is_mirroring
from rayfarm_core.converters.common.textures import Json
from rayfarm_core.deterministic_math import Floats, length, unit

_MAX_STRETCH = 0.005


class Camera(NamedTuple):
    type: Literal["perspective", "orthographic", "panorama"]
    to_world: Floats  # The camera has X to the right, Y up and Z forward.
    # The image's left, right, bottom and top edges; in perspective, at Z = 1.
    window: tuple[float, float, float, float] = (-1, 1, -1, 1)
    aperture_radius: float = 0
    focus_distance: float = 1
    near: float = 0
    far: float | None = None

    @property
    def is_left_handed(self) -> bool:
        return not is_mirroring(self.to_world)


def convert_camera(camera: Camera, root: Floats, aspect: float, warn: Warn) -> Json:
    """Return our `camera`, for an image of this width over height."""
    _, up, forward, position = (axes := chain(root, camera.to_world)[:3].T)
    scale_x, scale_y, scale_z = length(axes[:3])
    fields = {
        "type": camera.type,
        "position": position.tolist(),
        "look_at": (position + unit(forward) * max(1, float(length(position)))).tolist(),
        "up": unit(up).tolist(),
    }
    if camera.near:
        fields["near"] = float(camera.near * scale_z)
    if camera.far:
        fields["far"] = float(camera.far * scale_z)
    if camera.type == "panorama":
        return fields
    left, right, bottom, top = camera.window
    width, height = (right - left) * scale_x, (top - bottom) * scale_y
    if abs(width / height / aspect - 1) > _MAX_STRETCH:
        warn("the camera's pixels are not square, so only its vertical extent was kept")
    if left + right or bottom + top:
        fields["shift"] = [(left + right) / (right - left) / 2, (bottom + top) / (top - bottom) / 2]
    if camera.type == "orthographic":
        if camera.aperture_radius:
            warn("an orthographic camera's depth of field was left out")
        return fields | {"height": float(height)}
    fields["fov"] = float(deterministic_math.atan(height / (2 * scale_z))) * (360 / math.pi)
    if camera.aperture_radius:
        fields["aperture_radius"] = float(camera.aperture_radius * scale_y)
        fields["focus_distance"] = float(camera.focus_distance * scale_z)
    return fields
