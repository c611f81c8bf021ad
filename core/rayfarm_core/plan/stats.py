"""What a job reports about its size and cost."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Stats:
    """A frame's figures or, added up, a job's."""

    triangles: int = 0  # The user's, counted per instance; for a job, the maximum over its frames.
    paths: int = 0  # Camera paths in the image, or light paths under light tracing.
    load_seconds: float = 0.0  # Importing, and compiling the scene.
    render_seconds: float = 0.0  # Wall time, from the first task to the last.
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
