"""What travels between a plan and the cores that serve it. All of it pickles."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.film.stored import Film

Broadcast = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """Work for one core. A scheduler needs only these fields; running it twice does no harm."""

    id: int
    seconds: float  # An estimate, and a rough one until the frame has been measured.
    rect: Rect | None = None  # The part of the whole frame that it works on, if there is one.
    shared: str | None = None  # The name under which `FramePlan.shared` has data that it needs.
    needs_frame: ClassVar[bool] = True  # Whether `run_task` needs the built frame.


@dataclass(frozen=True, eq=False)
class Result:
    task_id: int
    seconds: float  # By the clock, which is what predicts how long the rest will take.
    cpu_seconds: float
    value: Any  # As each kind of task says.


@dataclass(frozen=True, eq=False, kw_only=True)
class TileTask(Task):
    """Carry a rectangle of tiles on to `samples`, or as far as `max_seconds` allows: TileSums."""

    rect: Rect
    stride: int
    tile_size: int
    samples: int
    dtype: np.dtype[np.void]
    pixels: NDArray[np.void] | None  # None where they have no samples yet.
    reached: NDArray[np.int64]  # For each tile, row by row: the sample that it has come to,
    sample_seconds: NDArray[np.float64]  # and what one more is expected to take.
    max_seconds: float
    caution: float  # How many times dearer than expected its first samples might be.


class TileSums(NamedTuple):
    pixels: NDArray[np.void]
    reached: NDArray[np.int64]  # This and the next three are for each tile.
    paths: NDArray[np.int64]  # The sum of its pixels' counts.
    live: NDArray[np.int64]  # How many of its pixels adaptive sampling has not stopped.
    path_seconds: NDArray[np.float64]  # 0 where no path was traced.
    traced: int
    discarded: int


@dataclass(frozen=True, eq=False, kw_only=True)
class LightTask(Task):
    """Trace light paths, and keep what lands in `band`: Splats."""

    paths: range
    band: Rect


class Splats(NamedTuple):
    where: NDArray[np.int32] | None  # Which of the band's pixels, row by row; None is all.
    sums: NDArray[np.integer]  # (pixels, 3)
    unit: float


@dataclass(frozen=True, eq=False, kw_only=True)
class PhotonTask(Task):
    """Emit photons: the array of those stored."""

    paths: range
    caustic: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexTask(Task):
    """Index the shared photons: the photon maps."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DenoiseTask(Task):
    """Denoise `noisy`, and cut `keep` out of it: the film's new planes, by name."""

    needs_frame: ClassVar[bool] = False
    rect: Rect
    noisy: Film
    keep: Rect
    gain: float | None  # The whole frame's exposure, if `noisy` is only a part of it.
