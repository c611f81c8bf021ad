"""The messages between the server and an actor. Failures are values, so each keeps its kind."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rayfarm_core.assembly.report import Report
    from rayfarm_core.errors import Problem
    from rayfarm_core.plan import Result
    from rayfarm_core.prepass import Prepass
from rayfarm_core.scene import Render


@dataclass(frozen=True)
class LoadRequest:
    """One frame to load. Its scene travels beside it, as JSON."""

    key: str  # By which tasks name the loaded frame.
    job: str
    frame: int
    cache_scene: bool  # Keep the parsed scene for the job's other frames.
    assets: Mapping[str, str]  # File name to SHA-256.
    max_triangles: int


@dataclass(frozen=True)
class LoadResult:
    render: Render
    shadow_catcher: bool
    report: Report
    warnings: list[str]
    seconds: float
    digests: Mapping[str, str]  # Of what the worker built.
    prepasses: tuple[Prepass, ...] = ()


@dataclass(frozen=True)
class ScanRequest:
    """Asks for the files that some models refer to. The reply is a list of `AssetReference`."""

    key: str  # Unique. The assets stay pinned under it until it is released.
    sha256s: Collection[str]
    assets: Mapping[str, str]
    models: Sequence[str]


@dataclass(frozen=True)
class CheckRequest:
    """Asks to open a scene's files as a render would. The reply is a `CheckReply`."""

    key: str
    sha256s: Collection[str]  # Of every variant's assets.
    scene_json: bytes
    variants: Sequence[Mapping[str, Any]]  # Each one's overrides; one empty mapping for a job.
    max_triangles: int


@dataclass(frozen=True)
class ConvertRequest:
    """Asks for a scene made from an uploaded file. The reply is a `ConvertedUpload`."""

    key: str
    sha256s: Collection[str]
    assets: Mapping[str, str]
    file: str


InspectionRequest = ScanRequest | CheckRequest | ConvertRequest


@dataclass(frozen=True)
class EstimateRequest(CheckRequest):
    """Asks to render a small sample of variants. The reply has a `Cost` for the first few."""

    variants_total: int  # Of the whole batch, whose cost says how many are worth sampling.


@dataclass(frozen=True)
class CheckReply:
    problems: list[tuple[int, Problem]]  # Each with the index of its variant.
    warnings: list[str]
    variants_checked: int


@dataclass(frozen=True)
class AssetsNeeded:
    sha256s: list[str]


@dataclass(frozen=True)
class TaskDone:
    result: Result
    seconds: float  # The wall time for which it held cores, summed over them.


@dataclass(frozen=True)
class Heartbeat:
    versions: Mapping[str, str]  # These must equal the server's.
    libraries: Mapping[str, str]  # These decide between two builds that differ.
    compiling: bool
    leaving: bool  # Its `rayfarm worker` was told to stop.
    compiling_for: frozenset[str]  # The keys of the frames whose loads wait for a kernel.


class FailureKind(Enum):
    INPUT = auto()  # An error in the user's scene or files, which no retry can fix.
    ERROR = auto()  # An exception, which may be the scene's fault or the worker's.
    CRASH = auto()  # The actor is gone, with all its tasks.
    WORKER_DISK = auto()  # The worker's disk is full.
    SERVER = auto()  # The server could not read an asset.
    NOT_LOADED = auto()  # The frame was released, or dropped to save memory.


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str = ""
    traceback: str = ""
