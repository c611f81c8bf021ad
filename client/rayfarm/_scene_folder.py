"""Writes a scene with all of its files into one folder, for `rayfarm convert`."""

import filecmp
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from rayfarm._errors import InvalidInput
from rayfarm._prepare import PreparedRequest
from rayfarm._scenes import MESH_ARRAYS
from rayfarm_core.scene import named_files, normalize_file_name

SCENE_FILE = "scene.json"
_FILE_KEYS = frozenset({"file", "ies", "instances"})
_MAX_INDENTED_BYTES = 1 << 20


def write_scene_folder(prepared: PreparedRequest, source: Path, folder: Path) -> list[Path]:
    """Write the scene file and its assets, and return their paths, the scene file first."""
    named = named_files(prepared.base)
    names = _names_inside(prepared.source.files.folder, [*named, *prepared.assets])
    copies = {folder / names[name]: asset.path for name, asset in prepared.assets.items()}
    scene_file = folder / SCENE_FILE
    if scene_file.exists() and source.exists() and scene_file.samefile(source):
        raise InvalidInput(f"{scene_file} is the file to convert: choose another folder")
    # A folder with a scene file is an earlier conversion, whose files may be replaced.
    if not scene_file.exists():
        for copy, original in copies.items():
            if copy.exists() and not filecmp.cmp(copy, original, shallow=False):
                raise InvalidInput(f"{copy} exists, with other content: choose another folder")
    for copy, original in copies.items():
        if not (copy.exists() and copy.samefile(original)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)  # Never write through a link.
            shutil.copyfile(original, copy)
    document = {key: value for key, value in prepared.body.items() if key != "assets"}
    folder.mkdir(parents=True, exist_ok=True)
    _write_json(_with_file_names(document, {name: names[name] for name in named}), scene_file)
    return [scene_file, *copies]


def _names_inside(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Rename files so that none starts with `..` or `/`, and their relative paths still hold."""
    places = {name: _steps(folder / name) for name in names}
    levels = zip(_steps(folder), *(steps[:-1] for steps in places.values()), strict=False)
    depth = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, levels))
    return {name: "/".join(steps[depth:]) for name, steps in places.items()}


def _steps(path: Path) -> tuple[str, ...]:
    anchor, *steps = Path(os.path.normpath(path.absolute())).parts
    return (*filter(None, [anchor.strip(":/\\")]), *steps)


def _with_file_names(node: Any, names: Mapping[str, str]) -> Any:
    if isinstance(node, list):
        return [_with_file_names(item, names) for item in node]
    if not isinstance(node, dict):
        return node
    renamed = dict(node)
    for key, value in node.items():
        if key in _FILE_KEYS and isinstance(value, str):
            renamed[key] = names.get(normalize_file_name(value), value)
        elif key not in MESH_ARRAYS or isinstance(value, dict):
            renamed[key] = _with_file_names(value, names)
    return renamed


def _write_json(document: Mapping[str, Any], path: Path) -> None:
    text = json.dumps(document, ensure_ascii=False)
    if len(text) < _MAX_INDENTED_BYTES:
        text = json.dumps(document, ensure_ascii=False, indent=2)
    path.write_text(text + "\n", encoding="utf-8")
