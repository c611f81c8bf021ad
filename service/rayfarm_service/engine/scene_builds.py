"""What a worker built from a scene, and where that is recorded beside the samples made from it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rayfarm_service.store import Frame
from rayfarm_service.store.records import BUILD_KEY

_FILE_NAME = "build.json"


class SceneBuild(NamedTuple):
    worker: str
    libraries: Mapping[str, str]  # The versions of its decoders.
    digests: Mapping[str, str]  # From `scene_digests`.

    def conflicts_with(self, other: "SceneBuild") -> bool:
        return any(other.digests.get(key, digest) != digest for key, digest in self.digests.items())

    def save(self, frame_folder: Path) -> None:
        record = self._asdict() | {"checksum": _checksum(self, frame_folder)}
        (frame_folder / _FILE_NAME).write_text(json.dumps(record))


def checkpoint_build(frame_folder: Path) -> SceneBuild | None:
    """Read the build behind a checkpoint. One from an earlier release has none.

    A damaged record, or another frame's, is ignored: it would conflict with every worker.
    """
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = json.loads((frame_folder / _FILE_NAME).read_bytes())
        build = SceneBuild(*(record[field] for field in SceneBuild._fields))
        if record["checksum"] == _checksum(build, frame_folder):
            return build
    return None


def _checksum(build: SceneBuild, frame_folder: Path) -> str:
    job_and_frame = frame_folder.parts[-2:]
    return hashlib.sha256(json.dumps([job_and_frame, build]).encode()).hexdigest()


def stored_build(frame: Frame) -> SceneBuild | None:
    return SceneBuild(**frame.report[BUILD_KEY]) if BUILD_KEY in frame.report else None


def recorded_builds(stored: list[Frame], job_folder: Path) -> Iterator[SceneBuild]:
    """Yield the builds behind the samples that a job already has."""
    yield from filter(None, map(stored_build, stored))
    yield from filter(None, map(checkpoint_build, job_folder.glob("*")))
