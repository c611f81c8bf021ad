"""The time samples of one attribute, and its value between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats

Interpolation = Literal["linear", "held", "slerp"]


@dataclass(frozen=True, eq=False)
class Track:
    """Each sample is a table of rows. Samples of different lengths are held, as in USD."""

    times: Floats  # Increasing.
    rows: np.ndarray  # Of all samples, end to end.
    starts: np.ndarray  # Each sample's first row, and then the number of rows.
    interpolation: Interpolation

    @classmethod
    def of(
        cls,
        times: Sequence[float],
        samples: Sequence[np.ndarray],
        interpolation: Interpolation = "linear",
    ) -> "Track":
        """Make a track. If all samples are equal, it keeps only one."""
        if all(np.array_equal(samples[0], sample) for sample in samples[1:]):
            times, samples = times[:1], samples[:1]
        starts = np.cumsum([0, *map(len, samples)])
        rows = np.concatenate(samples) if len(samples) > 1 else samples[0]
        return cls(np.array(times, np.float64), rows, starts, interpolation)

    @classmethod
    def constant(cls, sample: np.ndarray) -> "Track":
        return cls.of([0.0], [sample])

    @property
    def varies(self) -> bool:
        return len(self.times) > 1

    @property
    def max_length(self) -> int:
        return int(np.diff(self.starts).max())

    def at(self, time: float) -> np.ndarray:
        after = int(np.searchsorted(self.times, time, side="right"))
        start = self._sample(max(after - 1, 0))
        if after in (0, len(self.times)) or self.interpolation == "held":
            return start
        end, earlier, later = self._sample(after), self.times[after - 1], self.times[after]
        if len(end) != len(start) or time == earlier:
            return start
        t, start = (time - earlier) / (later - earlier), start.astype(np.float64)
        return _slerp(start, end, t) if self.interpolation == "slerp" else start + t * (end - start)

    def _sample(self, index: int) -> np.ndarray:
        return self.rows[self.starts[index] : self.starts[index + 1]]


def _slerp(start: Floats, end: np.ndarray, t: float) -> Floats:
    """Interpolate rows of quaternions along the shorter arc. The results are not normalised."""
    cosine = (deterministic_math.dot(start, end) + start[:, 3] * end[:, 3])[:, None]
    angle = np.maximum(deterministic_math.acos(abs(cosine)), 1e-6)
    weights = deterministic_math.sin([(1 - t) * angle, t * angle])
    return (weights[0] * start + weights[1] * np.where(cosine < 0, -end, end)) / angle
