"""Keyframes, and their values between keys (glTF 2.0, appendix C)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats


@dataclass(frozen=True, eq=False)
class Channel:
    node: int
    path: str  # "translation", "rotation", "scale" or "weights".
    interpolation: str  # "LINEAR", "STEP" or "CUBICSPLINE".
    times: Floats  # Never decreasing.
    values: Floats  # (keys, 1, width), or for a spline (keys, 3, width): in, value and out.

    def with_steps_held(self, seconds: float) -> "Channel":
        if self.interpolation != "STEP":
            return self
        return replace(self, times=self.times[:1], values=self.at(seconds)[None, None])

    def at(self, seconds: float) -> Floats:
        values = self.values[:, self.values.shape[1] // 2]
        # Key times are float32: round the same way, or time 1 / 24 falls just before its own key.
        after = int(np.searchsorted(self.times, float(np.float32(seconds)), side="right"))
        if after in (0, len(self.times)) or self.interpolation == "STEP":
            return values[max(after - 1, 0)]
        span = self.times[after] - self.times[after - 1]
        t = max((seconds - self.times[after - 1]) / span, 0.0)
        start, end = values[after - 1], values[after]
        if self.interpolation == "CUBICSPLINE":
            out_tangent, in_tangent = self.values[after - 1, 2], self.values[after, 0]
            slopes = span * t * (1 - t) * ((1 - t) * out_tangent - t * in_tangent)
            return start + t * t * (3 - 2 * t) * (end - start) + slopes
        return _slerp(start, end, t) if self.path == "rotation" else start + t * (end - start)


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    seconds: float
    channels: Sequence[Channel]


def _slerp(start: Floats, end: Floats, t: float) -> Floats:
    """Interpolate two quaternions along the shorter arc. The result is not normalised."""
    cosine = deterministic_math.dot(start, end) + start[3] * end[3]
    end = -end if cosine < 0 else end
    if abs(cosine) > 0.999999:
        return start + t * (end - start)
    angle = deterministic_math.acos(abs(cosine))
    return deterministic_math.sin((1 - t) * angle) * start + deterministic_math.sin(t * angle) * end
