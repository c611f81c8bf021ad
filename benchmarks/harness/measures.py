"""Noise, agreement and speed, and the way that they are printed."""

import os
import platform
import re
import statistics
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Json = dict[str, Any]
BLOCK = 16


class Run(NamedTuple):
    image: np.ndarray
    seconds: float  # Of CPU time.
    paths: int


class Difference(NamedTuple):
    """Relative differences of two images. Blocks average the noise away, which leaves the bias."""

    mean: float  # Of the worst channel.
    median_block: float
    worst_block: float

    def __str__(self) -> str:
        return " / ".join(f"{value:.1%}" for value in self)


def difference(image: np.ndarray, reference: np.ndarray) -> Difference:
    def blocks(pixels: np.ndarray) -> np.ndarray:
        rows, columns = pixels.shape[0] // BLOCK, pixels.shape[1] // BLOCK
        cropped = pixels[: rows * BLOCK, : columns * BLOCK]
        return cropped.reshape(rows, BLOCK, columns, BLOCK, 3).mean(axis=(1, 3))

    expected = blocks(reference)
    floor = 0.05 * reference.mean()  # Keeps nearly black blocks from deciding.
    error = abs(blocks(image) - expected).mean(axis=-1) / (expected.mean(axis=-1) + floor)
    drift = abs(image.mean(axis=(0, 1)) / reference.mean(axis=(0, 1)) - 1).max()
    return Difference(drift, np.median(error), error.max())


def relative_variance(runs: Sequence[Run]) -> float:
    """Estimate one image's relative variance from consecutive runs with different seeds."""
    pairs = pairwise(run.image for run in runs)
    return float(np.mean([(a - b) ** 2 / 2 / (((a + b) / 2) ** 2 + 0.01) for a, b in pairs]))


def median_seconds(runs: Sequence[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def path_rate(runs: Sequence[Run]) -> float:
    """Return the median speed, in millions of paths per CPU second."""
    return statistics.median(run.paths / run.seconds for run in runs) / 1e6


def efficiency(runs: Sequence[Run]) -> float:
    return 1 / (relative_variance(runs) * median_seconds(runs))


def pin_to_one_core() -> None:
    """Restrict this process, and the children that it starts later, to one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
