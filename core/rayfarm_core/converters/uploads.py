"""Converts an uploaded scene or archive in a subprocess, where only the uploads can be reached."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from rayfarm_core.converters.interface import ConversionOptions
from rayfarm_core.converters.opening import OpenedScene, find_archive, open_entry, open_file
from rayfarm_core.errors import AssetError, SceneError
from rayfarm_core.importers import archives
from rayfarm_core.importers.errors import ImporterBugError, error_context
from rayfarm_core.importers.file_types import file_type, is_model
from rayfarm_core.importers.isolation import parent
from rayfarm_core.importers.main_file import main_files
from rayfarm_core.importers.names import clean_name
from rayfarm_core.resources import Assets
from rayfarm_core.scene import model_document, named_files, parse
from rayfarm_core.scene.numbered_files import name_at
from rayfarm_core.scene.sequences import frames_read

MAX_NEW_BYTES = 512 << 20  # The new files travel to the server in one message.


class ConvertedUpload(BaseModel):
    scene: dict[str, Any] | None = None  # With its `assets`. None if one of `choices` is needed.
    choices: list[str] = []
    warnings: list[str] = []
    new_files: list[bytes] = []  # The contents of those assets that were not uploaded.


def convert_upload(file: str, assets: Assets) -> ConvertedUpload:
    """Convert an asset, or an entry of one, such as `pack.zip/a.obj`. Raises AssetError."""
    uploads = {name: [sha256, str(path.absolute())] for name, (sha256, path) in assets.items()}
    try:
        result, _ = parent.run(f"{__name__}:convert_here", {"file": file, "uploads": uploads})
    except (AssetError, ImporterBugError) as error:
        raise type(error)(f"{file}: {str(error).removeprefix(f'{Path(file).name}: ')}") from None
    contents = [array.tobytes() for array in result.get("new_files", ())]
    return ConvertedUpload.model_validate(result | {"new_files": contents})


def convert_here(file: str, uploads: Mapping[str, list[str]]) -> dict[str, Any]:
    """The subprocess's half of `convert_upload`."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "uploads")
        for name, (_, stored) in uploads.items():
            copy = root / archives.path_inside(name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(stored, copy)
        try:
            return _convert(root / archives.path_inside(file), root, uploads)
        except SceneError as error:
            raise AssetError(f"is not a valid scene: {error}") from None


def _convert(path: Path, root: Path, uploads: Mapping[str, list[str]]) -> dict[str, Any]:
    def new_folder() -> Path:
        return Path(tempfile.mkdtemp(dir=root.parent))

    known = {sha256 for sha256, _ in uploads.values()}
    if not (archive := find_archive(path)):
        _refuse_on_farm(path.name)
        return _with_assets(open_file(path, ConversionOptions(root=root), new_folder), known, [])
    folder, name = new_folder(), archive.relative_to(root).as_posix()
    warnings, entries = archives.unpack(archive, folder), main_files(folder)
    result = {"choices": [f"{name}/{entry}" for entry in entries]}
    if path == archive and len(entries) > 1:
        return result | {"warnings": warnings}
    if path == archive and is_model(entries[0]) and name in uploads:  # Workers read it as it is.
        return result | {"scene": model_document(name) | {"assets": {name: uploads[name][0]}}}
    entry = entries[0] if path == archive else path.relative_to(archive).as_posix()
    with error_context(entry if path == archive else ""):
        _refuse_on_farm(entry)
    opened = open_entry(folder, entry, ConversionOptions(), new_folder)
    return result | _with_assets(opened, known, warnings)


def _refuse_on_farm(name: str) -> None:
    if (found := file_type(name)) and found.farm_refusal:
        raise AssetError(found.farm_refusal)


def _with_assets(opened: OpenedScene, known: set[str], warnings: list[str]) -> dict[str, Any]:
    """Add the files that exist to the scene's `assets`. A check of the scene names the others."""
    scene, paths = parse(opened.document), dict[str, Path]()
    numbers = frames_read(scene, scene.frames)
    for name in named_files(scene):
        members = opened.files.existing(name_at(name, n) for n in sorted(numbers.get(name, ())))
        for member in (name, *members):
            try:
                paths |= opened.files.find(member).files
            except AssetError:
                continue
    assets, new_files, size = {}, {}, 0
    for name, path in paths.items():
        with path.open("rb") as file:
            assets[name] = sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 not in known and sha256 not in new_files:
            size += path.stat().st_size
            if size > MAX_NEW_BYTES:
                raise AssetError(
                    f"unpacks or converts to more than the limit of {MAX_NEW_BYTES:,} bytes"
                    " for a farm: use `rayfarm submit` on it"
                )
            new_files[sha256] = np.fromfile(path, np.uint8)
    return {
        "scene": opened.document | {"assets": scene.assets | assets},
        "warnings": list(map(clean_name, [*warnings, *opened.warnings])),
        "new_files": list(new_files.values()),
    }
