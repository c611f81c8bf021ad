"""Finds the model or scene to render among the files of a folder or an unpacked archive."""

import codecs
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.archives import MAX_ENTRIES, is_system_file
from rayfarm_core.importers.dependencies import find_files
from rayfarm_core.importers.file_types import (
    MODEL_EXTENSIONS,
    SCENE_EXTENSIONS,
    advice_for,
    file_type,
    is_archive,
)
from rayfarm_core.importers.limits import check_count
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import fold_name, suffix_of

_MAX_LISTED = 20
_MARKER_BYTES = 1 << 20
_JSON_SCENE = re.compile(rb'"objects"\s*:\s*\[\s*\{')
_INCLUDE = re.compile(rb"""<include\s+filename\s*=\s*["'](?:[^"']*[/\\])?([^"'/\\]+)["']""")


def several_files_error(choices: Sequence[str], remedy: str) -> AssetError:
    return AssetError(f"holds {len(choices):,} files to render: {list_names(choices)}. {remedy}")


def list_names(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MAX_LISTED:,} more" if names[_MAX_LISTED:] else ""
    return ", ".join(map(clean_name, names[:_MAX_LISTED])) + more


def main_files(folder: Path) -> list[str]:
    """List the files that are not part of another, shallowest first. Raises AssetError if none."""
    names = list(islice(file_names(folder), MAX_ENTRIES + 1))
    check_count(len(names), MAX_ENTRIES, "files or more")
    names.sort(key=lambda name: (name.count("/"), name))
    names = _without_aliases(folder, names)
    scenes = _without_includes(folder, [name for name in names if _is_text_scene(folder / name)])
    others = [name for name in names if (found := file_type(name)) and not found.marker]
    if scenes:  # The models beside a scene are its meshes.
        return scenes + [name for name in others if suffix_of(name) in SCENE_EXTENSIONS]
    unpacked = [name for name in others if not is_archive(name)]
    if not others:
        known = next(filter(advice_for, names), None)
        advice = f". It has {clean_name(known)}: {advice_for(known)}" if known else ""
        raise AssetError(
            f"holds neither a scene ({', '.join(['.json', *SCENE_EXTENSIONS])})"
            f" nor a model ({', '.join(MODEL_EXTENSIONS)}){advice}"
        )
    return _without_parts(folder, unpacked or others)


def file_names(folder: Path) -> Iterator[str]:
    """Yield the relative paths of a folder's files, but for hidden ones."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_system_file(name)]
        for name in files:
            if not is_system_file(name):
                yield Path(parent, name).relative_to(folder).as_posix()


def _without_aliases(folder: Path, names: list[str]) -> list[str]:
    """Leave out the second spelling that unpacking gives a name which is not UTF-8."""
    return [
        name
        for name in names
        if (path := folder / name).is_file()
        and not (re.search("%[89A-F][0-9A-F]", name) and path.stat().st_nlink > 1)
    ]


def _is_text_scene(path: Path) -> bool:
    """Tell a scene from an included part, and from other JSON or XML such as a shop's metadata."""
    if suffix_of(path.name) == ".json":
        return _is_json_scene(path)
    found = file_type(path.name)
    if not (found and found.marker):
        return False
    return bool(re.search(found.marker.encode(), _head(path)))


def _is_json_scene(path: Path) -> bool:
    """A scene with a syntax error counts, or else a model beside it would render in its place."""
    try:
        return str(json.loads(path.read_bytes())["objects"][0]["type"]).islower()
    except ValueError:
        return bool(_JSON_SCENE.search(_head(path)))
    except (RecursionError, LookupError, TypeError):
        return False


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(_MARKER_BYTES)
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return head.decode("utf-16", "replace").encode() if is_wide else head


def _without_includes(folder: Path, scenes: list[str]) -> list[str]:
    """Leave out the scenes that others include: in Mitsuba's XML a part looks like a whole."""
    included = {
        fold_name(text.decode(errors="replace"))
        for name in scenes
        for text in _INCLUDE.findall(_head(folder / name))
    }
    return [name for name in scenes if fold_name(Path(name).name) not in included] or scenes


def _without_parts(folder: Path, names: list[str]) -> list[str]:
    parts: set[str] = set()
    for name in names if len(names) > 1 else ():
        found = file_type(name)
        if found and found.names_models and name not in parts:
            parts |= find_files(name, folder, folder).files.keys() - {name}
    return [name for name in names if name not in parts]
