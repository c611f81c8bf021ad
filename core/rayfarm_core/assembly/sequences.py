"""Replaces the name of each numbered sequence by that of one frame's file."""

from collections.abc import Collection

from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.resources import Assets
from rayfarm_core.scene import Model, Scene, named_files
from rayfarm_core.scene.numbered_files import is_sequence, name_at
from rayfarm_core.scene.sequences import assets_of_frames, geometry_files


def frame_files(scene: Scene, frame: int, files: Assets) -> Assets:
    """Select the files that a frame reads. A sequence of images or grids is also there by its name.

    Models keep their real names, since they refer to other files and blur toward other frames'.
    """
    patterns = {file for file in named_files(scene) if is_sequence(file, files)}
    if not patterns:
        return files
    names = {file: name_at(file, frame) for file in sorted(patterns - geometry_files(scene))}
    aliases = {file: files[name] for file, name in names.items() if name in files}
    return {**assets_of_frames(scene, [frame], files), **aliases}


def sequence_fields(item: object, files: Collection[str]) -> dict[str, str]:
    """Return the fields of a model that name sequences."""
    if not isinstance(item, Model):
        return {}
    given = {"file": item.file, "instances": item.instances}
    return {field: name for field, name in given.items() if name and is_sequence(name, files)}


def with_files_of(
    source: FlatObject, frame: int | None, files: Collection[str], *, optional: bool
) -> FlatObject:
    """Give a model the files of a frame. With no frame, or an `optional` file missing, hide it."""
    if not (patterns := sequence_fields(source.item, files)):
        return source
    inherited = source.inherited._replace(keyframed=True)
    names = {field: name_at(name, frame or 0) for field, name in patterns.items()}
    if frame is None or (optional and any(name not in files for name in names.values())):
        inherited = inherited._replace(hidden=True)
    return FlatObject(source.item.model_copy(update=names), source.path, inherited)
