"""What the service and an actor say to each other. Failures are values, so none loses its kind."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rayfarm_core.assembly.report import Report
    from rayfarm_core.plan import Result
    from rayfarm_core.scene import Render


@dataclass(frozen=True)
class Order:
    """One frame to load. Its scene travels beside it, as JSON."""

    key: str  # By which tasks name the loaded frame.
    job: str
    frame: int
    is_one_of_many: bool  # Then the parsed scene is kept, for the job's other frames.
    assets: Mapping[str, str]  # File name to SHA-256.
    max_triangles: int


@dataclass(frozen=True)
class Loaded:
    render: Render
    shadow_catcher: bool
    report: Report
    warnings: list[str]
    seconds: float


@dataclass(frozen=True)
class MissingAssets:
    sha256s: list[str]


@dataclass(frozen=True)
class Done:
    result: Result
    seconds: float  # On the clock, from when it got a core.


@dataclass(frozen=True)
class Health:
    versions: Mapping[str, str]
    compiling: bool
    leaving: bool  # Its `rayfarm worker` was told to stop.


class Fault(Enum):
    INPUT = auto()  # The user's mistake: no retry can mend it.
    ERROR = auto()  # An exception, which may be the scene's fault or the worker's.
    CRASH = auto()  # The actor is gone, with all its tasks.
    WORKER_DISK = auto()  # The worker's disk is full.
    SERVER = auto()  # The server could not read an asset.
    NOT_LOADED = auto()  # The frame was released, or dropped to save memory.


@dataclass(frozen=True)
class Failure:
    fault: Fault
    message: str = ""
    traceback: str = ""
