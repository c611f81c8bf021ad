"""From what a user gives as a scene to a checked document, and the files that go with it."""

import functools
import hashlib
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm._errors import InvalidInput
from rayfarm_core.assembly.flatten import flatten
from rayfarm_core.cache import Cache
from rayfarm_core.errors import AssetError, Problem, SceneError
from rayfarm_core.importers import find_files, is_model, load_model
from rayfarm_core.importers.registry import FORMATS
from rayfarm_core.resources import Asset
from rayfarm_core.scene import (
    Model,
    Scene,
    apply_overrides,
    format_path,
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


class Finder:
    """Finds the files that scenes need, looking at each only once."""

    def __init__(self, folder: Path, *, for_farm: bool) -> None:
        self.assets: dict[str, Asset] = {}  # All found so far.
        self.absent: list[str] = []  # A sentence for each file that a model names in vain.
        self._folder = folder
        self._for_farm = for_farm
        self._needs: dict[str, list[str]] = {}
        self._incomplete: set[str] = set()  # Models that name a file in vain.
        self._loadable: set[tuple[str, bool]] = set()

    def hashes(self, scene: Scene) -> dict[str, str]:
        """Of its files and theirs. One that its `assets` lists may be on the farm instead."""
        names: list[str] = []
        problems = []
        for name, json_path in named_files(scene).items():
            try:
                names += self._needs.get(name) or self._find(name)
            except AssetError as error:
                if not (self._for_farm and name in scene.assets):
                    problems.append(Problem(json_path, str(error)))
        if problems:
            raise SceneError(problems)
        return {name: self.assets[name].sha256 for name in names}

    def require_needed_files(self, scene: Scene) -> None:
        """Refuse a model that cannot do without a file that it lacks. Only loading it tells."""
        on_farm = scene.assets.keys() - self.assets.keys()  # What it lacks may be among them.
        if not (self._for_farm and self._incomplete) or on_farm:
            return
        for item, steps, inherited in flatten(scene)[0]:
            if isinstance(item, Model) and item.file in self._incomplete and not item.allow_missing:
                try:
                    self._load(item.file, textures=inherited.material is None)
                except AssetError as error:
                    raise SceneError([Problem(format_path((*steps, "file")), str(error))]) from None

    def _load(self, name: str, *, textures: bool) -> None:
        if (name, textures) not in self._loadable:
            load_model(name, self.assets, Cache(0), textures=textures)
            self._loadable.add((name, textures))

    def _find(self, name: str) -> list[str]:
        found = find_files(name, self._folder)
        for sentence in found.missing:
            self._incomplete.add(name)
            # Loading reports an absent file, but cannot know why one that exists was left behind.
            if sentence.endswith("was not found"):
                self.absent.append(sentence)
            else:
                log.warning("%s", sentence)
        for each, path in found.files.items():
            if each not in self.assets:
                self.assets[each] = Asset(_checksum(path), path)
        self._needs[name] = list(found.files)
        return self._needs[name]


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
