"""From what a user gives as a scene to a checked document, and the files that go with it."""

import functools
import hashlib
import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm._errors import InvalidInput, InvalidScene
from rayfarm_core.content import Asset
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import find_files, is_model
from rayfarm_core.importers.formats import FORMATS
from rayfarm_core.scene import (
    Scene,
    apply_overrides,
    model_document,
    named_files,
    read_document,
)
from rayfarm_core.scene.paths import opened

Json = dict[str, Any]
SceneLike = str | os.PathLike[str] | Mapping[str, Any] | Scene

log = logging.getLogger("rayfarm")

_WORTH_REMEMBERING = 8 << 20  # Bytes. A smaller file could be rewritten within one clock tick.
TABLES = frozenset({"vertices", "faces", "normals", "uvs"})


@dataclass(frozen=True)
class Source:
    """A scene, or a batch file, that is read but not yet checked."""

    document: Json
    folder: Path  # What its file names are relative to.

    @property
    def is_batch(self) -> bool:
        return "variants" in self.document or "base" in self.document

    def with_values(self, values: Mapping[str, Any] | None) -> "Source":
        return Source(apply_overrides(self.document, plain(values or {})), self.folder)


def read(given: SceneLike) -> Source:
    if isinstance(given, Scene):
        return Source(opened(given), Path.cwd())
    if isinstance(given, Mapping):
        return Source(plain(given), Path.cwd())
    path = Path(given).expanduser()
    try:
        with path.open("rb") as file:
            if is_model(path.name):
                return Source(model_document(path.name), path.parent.absolute())
            head = file.read(64)
            if path.suffix.lower() != ".json" and b"{" not in head:
                kinds = ", ".join(sorted(FORMATS))
                raise InvalidInput(f"{path} is neither a scene (.json) nor a model ({kinds})")
            document = read_document(head + file.read())
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    return Source({"name": path.stem} | document, path.parent.absolute())


def plain(value: Any) -> Any:
    """Replace what Python programs use for JSON's strings and numbers."""
    if isinstance(value, Mapping):
        return {key: item if key in TABLES else plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def find_assets(
    scenes: Iterable[Scene], folder: Path, *, elsewhere: Iterable[str] = ()
) -> dict[str, Asset]:
    """Every file that the scenes need. Those named in `elsewhere` need not be on this disk."""
    named: dict[str, str] = {}
    for scene in scenes:
        for name, json_path in named_files(scene).items():
            named.setdefault(name, json_path)
    optional = set(elsewhere)
    files: dict[str, Path] = {}
    problems = []
    for name, json_path in named.items():
        try:
            found = find_files(name, folder)
        except AssetError as error:
            if name not in optional:
                problems.append((json_path, str(error)))
            continue
        files |= found.files
        for sentence in found.missing:
            # Loading reports an absent file, but cannot know why one that exists was left behind.
            if not sentence.endswith("was not found"):
                log.warning("%s", sentence)
    if problems:
        raise InvalidScene(problems)
    return {name: Asset(_checksum(path), path) for name, path in files.items()}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(path: Path) -> str:
    try:
        status = path.stat()
        if status.st_size < _WORTH_REMEMBERING:
            return sha256_of(path)
        return _remembered(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


@functools.lru_cache(maxsize=4096)
def _remembered(path: Path, *version: int) -> str:
    return sha256_of(path)
