"""Saves a copy of the open file. A second Blender exports the copy, so the user can work on."""

import glob
import shutil
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import bpy

from ..exporter.options import Options
from ..exporter.unsaved_images import save_unsaved_images
from .connection import FarmError
from .farm_render import Snapshot
from .passes import compositor_losses
from .preferences import ADDON, bake_size


def take_snapshot(context: Any, frames: list[int]) -> Snapshot:
    scene, source = context.scene, Path(bpy.data.filepath or "untitled.blend")
    folder = Path(tempfile.mkdtemp(prefix="rayfarm-", dir=bpy.app.tempdir))
    try:
        # No `compress` is passed, since Blender would keep that choice for the user's next save.
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / f"{source.stem}.blend"), copy=True)
        if bpy.data.filepath:
            _link_simulation_caches(source, folder)
        images, losses = save_unsaved_images(folder)
    except (OSError, RuntimeError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise FarmError(f"A copy of the file cannot be saved in {folder}: {error}") from None
    options = Options(
        frames=frames,
        scene=scene.name,
        view_layer=context.view_layer.name,
        bake_size=bake_size(context),
        cache=bpy.utils.extension_path_user(ADDON, path="bakes", create=True),
        run_scripts=_may_run_scripts(context.preferences),
        unsaved_images=images,
        linear_output=True,
    )
    name = source.stem if len(bpy.data.scenes) == 1 else f"{source.stem} {scene.name}"
    blender = bpy.app.binary_path or sys.executable
    blend = folder / f"{source.stem}.blend"
    return Snapshot(blender, blend, options, name, [*losses, *compositor_losses(scene)])


def _link_simulation_caches(source: Path, folder: Path) -> None:
    """Put disk caches beside the copy. Blender finds them by the file's name, not by a path."""
    caches = source.with_name(f"blendcache_{source.stem}")
    if caches.is_dir():
        try:
            (folder / caches.name).symlink_to(caches, target_is_directory=True)
        except OSError:  # Windows allows links only in developer mode.
            shutil.copytree(caches, folder / caches.name)


def _may_run_scripts(preferences: Any) -> bool:
    """Follow Auto Run Python Scripts. Blender does not tell whether one file alone was trusted."""
    if bpy.app.autoexec_fail or {"-Y", "--disable-autoexec"}.intersection(sys.argv):
        return False
    is_excluded = any(
        fnmatch(bpy.data.filepath, each.path if each.use_glob else f"{glob.escape(each.path)}*")
        for each in preferences.autoexec_paths
        if each.path
    )
    return preferences.filepaths.use_scripts_auto_execute and not is_excluded
