"""Reads a scene from a path, a dict or a typed model, and finds the files that it needs."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm._errors import InvalidInput
from rayfarm._temporary import TemporaryFolder
from rayfarm_core.assembly.flatten import flatten
from rayfarm_core.cache import LruCache
from rayfarm_core.converters.interface import ConversionOptions
from rayfarm_core.converters.opening import SceneFiles, open_path
from rayfarm_core.errors import AssetError, MissingExtraError, Problem, SceneError
from rayfarm_core.importers import load_model
from rayfarm_core.resources import Asset
from rayfarm_core.scene import (
    Model,
    Scene,
    apply_overrides,
    format_path,
    named_files,
    normalize_file_name,
    parse,
)
from rayfarm_core.scene.limits import MAX_SIDE
from rayfarm_core.scene.numbered_files import name_at
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.paths import opened
from rayfarm_core.scene.sequences import frames_read, missing_file
from rayfarm_core.scene.udim import files_among

Json = dict[str, Any]
SceneLike = str | os.PathLike[str] | Mapping[str, Any] | Scene

log = logging.getLogger("rayfarm")

_MIN_CACHED_HASH_BYTES = 8 << 20  # A smaller file could change within one tick of its ctime.
MESH_ARRAYS = frozenset({"vertices", "faces", "normals", "uvs"})


@dataclass(frozen=True)
class SceneSource:
    """A scene, or a batch file, that is read but not yet validated."""

    document: Json
    files: SceneFiles
    temporary: Sequence[TemporaryFolder] = ()  # What was unpacked or converted lasts as these do.
    warnings: Sequence[str] = ()  # What the conversion changed or left out.
    options: Mapping[str, Any] = field(default_factory=dict)  # `read_source`'s, for a batch's base.

    @property
    def is_batch(self) -> bool:
        return "variants" in self.document or "base" in self.document

    def with_overrides(self, values: Mapping[str, Any] | None) -> "SceneSource":
        return replace(self, document=apply_overrides(self.document, to_json_types(values or {})))

    def with_frames(self, frames: Sequence[int] | None) -> "SceneSource":
        """Render only these frames."""
        if frames is None:
            return self
        if self.document.get("animation") is not None:
            return self.with_overrides({"animation.only": frames})
        if list(frames) != [1]:
            raise InvalidInput(
                "the scene is a still, whose one frame is 1: set `animation.frames` to have more"
            )
        return self

    def with_denoising_if(self, can_denoise: Callable[[], bool]) -> "SceneSource":
        """Blender denoises by default, so a converted scene's wish for it must not stop a job."""
        if (
            not (self.files.converted and self.document.get("render", {}).get("denoise"))
            or can_denoise()
        ):
            return self
        loss = "denoising: is left out, because rayfarm[denoise] is not installed where it renders"
        plain = self.with_overrides({"render.denoise": False})
        return replace(plain, warnings=[*self.warnings, loss])

    def with_up(self, axis: str | None) -> "SceneSource":
        """Set `up` on every model."""
        if axis is None:
            return self
        objects = walk(parse(self.document).objects)
        paths = [format_path((*steps, "up")) for steps, item in objects if isinstance(item, Model)]
        if not paths:
            raise InvalidInput("--up turns models, and this scene has none")
        return self.with_overrides(dict.fromkeys(paths, axis))


def sorted_frames(frames: Iterable[int] | None) -> list[int] | None:
    return None if frames is None else sorted({int(number) for number in frames})


def asked_size(values: Mapping[str, Any] | None) -> dict[str, int]:
    """Return the options of a converter that give it the size which overrides ask for."""
    sides = {side: (values or {}).get(f"render.{side}") for side in ("width", "height")}
    return {side: n for side, n in sides.items() if type(n) is int and 0 < n <= MAX_SIDE}


def _can_denoise_here() -> bool:
    from rayfarm_core.plan import denoiser_is_installed

    return denoiser_is_installed()


def read_source(
    scene: SceneLike, frames: Sequence[int] | None = None, **options: Any
) -> SceneSource:
    """Read a scene. `frames` and `options` are a converter's, if the file needs one.

    One more option, `can_denoise`, is a function that asks the farm, if a farm will render it.
    """
    if isinstance(scene, Scene):
        return SceneSource(opened(scene), SceneFiles(Path.cwd()))
    if isinstance(scene, Mapping):
        return SceneSource(to_json_types(scene), SceneFiles(Path.cwd()))
    path, temporary = Path(scene).expanduser(), list[TemporaryFolder]()

    def new_folder() -> Path:
        temporary.append(TemporaryFolder())
        return temporary[-1].path

    can_denoise = options.pop("can_denoise", _can_denoise_here)
    try:
        document, files, warnings = open_path(
            path, ConversionOptions(frames, **options), new_folder
        )
    except OSError as error:
        raise InvalidInput(f"cannot read {error.filename or path}: {error.strerror}") from None
    options["can_denoise"] = can_denoise
    return SceneSource(document, files, temporary, warnings, options).with_denoising_if(can_denoise)


def to_json_types(value: Any) -> Any:
    """Convert paths, tuples and NumPy values to JSON's types, except in a mesh's arrays."""
    if isinstance(value, Mapping):
        return {
            key: item if key in MESH_ARRAYS else to_json_types(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class AssetFinder:
    """Finds the files that scenes need, reading each file only once."""

    def __init__(self, source: SceneSource, *, for_farm: bool) -> None:
        self.assets: dict[str, Asset] = {}  # All found so far.
        self.missing_files: list[str] = []  # A message for each file that a model lacks.
        self._source = source
        self._for_farm = for_farm
        self._dependencies: dict[str, list[str]] = {}
        self._incomplete: set[str] = set()  # Models that refer to a missing file.
        self._loadable: set[tuple[str, bool]] = set()

    def hashes(
        self, scene: Scene, is_wanted: Callable[[str], bool] = lambda name: True
    ) -> dict[str, str]:
        """Hash the scene's files and their dependencies. A file in `assets` need not be local."""
        names: list[str] = []
        problems, numbers = [], frames_read(scene, scene.frames)
        for name, json_path in named_files(scene).items():
            if not is_wanted(name):
                continue
            try:
                for file in (
                    self._members(scene, name, numbers[name]) if name in numbers else [name]
                ):
                    names += self._dependencies.get(file) or self._find(file)
            except AssetError as error:
                if not (self._for_farm and files_among(name, scene.assets)):
                    problems.append(Problem(json_path, str(error)))
        if problems:
            raise SceneError(problems)
        return {name: self.assets[name].sha256 for name in names}

    def _members(self, scene: Scene, name: str, numbers: Iterable[int]) -> list[str]:
        """List those files of a sequence that exist, or else a file with its very name."""
        wanted = [name, *(name_at(name, number) for number in sorted(numbers))]
        found = self._source.files.existing(wanted)
        if name in found:
            return [name]
        on_farm = scene.assets.keys() if self._for_farm else set[str]()
        if missing := missing_file(scene, name, {*found, *on_farm}):
            folder = self._source.files.folder.absolute()
            raise SceneError(
                [Problem(named_files(scene)[name], f"{name}: there is no {missing} in {folder}")]
            )
        return found

    def require_needed_files(self, scene: Scene) -> None:
        """Load each model that refers to a missing file, and raise if the file is required."""
        on_farm = scene.assets.keys() - self.assets.keys()  # The missing file may be one of these.
        if not (self._for_farm and self._incomplete) or on_farm:
            return
        for source in flatten(scene)[0]:
            item, steps, _ = source
            if isinstance(item, Model) and item.file in self._incomplete and not item.allow_missing:
                try:
                    self._load(item.file, textures=source.needs_model_textures)
                except AssetError as error:
                    raise SceneError([Problem(format_path((*steps, "file")), str(error))]) from None

    def _load(self, name: str, *, textures: bool) -> None:
        if (name, textures) not in self._loadable:
            with suppress(MissingExtraError):  # The light client leaves this check to the farm.
                load_model(name, self.assets, LruCache(0), textures=textures)
            self._loadable.add((name, textures))

    def _find(self, name: str) -> list[str]:
        found = self._source.files.find(name)
        for message in found.missing:
            self._incomplete.add(name)
            # The worker reports missing files, but cannot know why an existing one was not sent.
            if ", which was not found" in message:
                self.missing_files.append(message)
            else:
                log.warning("%s", message)
        for each, path in found.files.items():
            if each not in self.assets:
                self.assets[each] = Asset(_checksum(path), path)
        self._dependencies[name] = list(found.files)
        return self._dependencies[name]


def new_assets(document: Json, values: Mapping[str, Any]) -> dict[str, Asset]:
    """Find, from the current folder, the files that `values` bring into a stored job's scene.

    A file that `values` name and the folder has replaces the job's own, since it may be corrected.
    """
    scene, files = parse(apply_overrides(document, values)), SceneFiles(Path.cwd())
    given = {normalize_file_name(text) for text in _strings_in(values)}
    finder = AssetFinder(SceneSource(document, files), for_farm=True)
    finder.hashes(
        scene,
        lambda name: (
            name in given
            or bool(not files_among(name, scene.assets) and missing_file(scene, name, scene.assets))
        ),
    )
    return finder.assets


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(item)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(path: Path) -> str:
    try:
        status = path.stat()
        if status.st_size < _MIN_CACHED_HASH_BYTES:
            return sha256_of(path)
        times = status.st_ctime_ns, status.st_mtime_ns  # On Windows, ctime is the creation's.
        return _cached_sha256(path, status.st_ino, status.st_size, *times)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


@functools.lru_cache(maxsize=4096)
def _cached_sha256(path: Path, *cache_key: int) -> str:
    return sha256_of(path)
