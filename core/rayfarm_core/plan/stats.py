"""What a job reports about its size and cost."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Stats:
    """Of a frame or, added up, of a job. A plan fills in what it can know without a clock."""

    triangles: int = 0  # The user's, once per placed copy; of a job, the most in any frame.
    paths: int = 0  # Camera paths in the image, or light paths under light tracing.
    load_seconds: float = 0.0  # Importing and building.
    render_seconds: float = 0.0  # By the clock, from the first task to the last.
    cpu_seconds: float = 0.0  # In kernels, summed over cores.
    discarded_samples: int = 0  # Not finite, and so counted as black.

    def __add__(self, other: Stats) -> Stats:
        return Stats(
            max(self.triangles, other.triangles),
            self.paths + other.paths,
            self.load_seconds + other.load_seconds,
            self.render_seconds + other.render_seconds,
            self.cpu_seconds + other.cpu_seconds,
            self.discarded_samples + other.discarded_samples,
        )
