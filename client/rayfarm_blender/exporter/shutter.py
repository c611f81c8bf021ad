"""The times within a frame at which motion is sampled."""

from dataclasses import dataclass

import numpy as np

from .context import Export

_MAX_LENGTH = 0.998  # Below 1, so that two frames share no time, and a cut does not blur.
_MAX_SAMPLES = 9


@dataclass(frozen=True)
class Shutter:
    length: float = 0.0  # In frames.
    delay: float = 0.0  # From the frame to the shutter's middle, in Blender's time.
    samples: int = 1  # Odd, so that one is in the middle.

    def times(self, middle: float) -> list[float]:
        steps = np.linspace(-0.5, 0.5, self.samples) if self.samples > 1 else [0.0]
        return [round(middle + self.length * float(step), 6) for step in steps]


def read_shutter(export: Export) -> Shutter:
    render = export.scene.render
    length = render.motion_blur_shutter
    if not (render.use_motion_blur and export.view_layer.use_motion_blur and length >= 1e-3):
        return Shutter()
    if length > 1:
        export.warn("motion blur", f"the shutter is open for 1 frame, and not {length:.3g}")
    if export.scene.cycles.rolling_shutter_type != "NONE":
        export.warn("motion blur", "the shutter does not roll")
    if len({point.location.y for point in render.motion_blur_shutter_curve.curves[0].points}) > 1:
        export.warn("motion blur", "the shutter's curve is taken as flat")
    delay = {"START": 0.5, "CENTER": 0, "END": -0.5}[render.motion_blur_position] * length
    steps = max((obj.cycles.motion_steps for obj in export.scene.objects), default=1)
    return Shutter(round(min(length, _MAX_LENGTH), 6), delay, min(2**steps + 1, _MAX_SAMPLES))
