"""Saves a copy of the open file. A second Blender exports the copy, so the user can work on."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy

from ..exporter.options import Options
from ..exporter.unsaved_images import save_unsaved_images
from .connection import FarmError
from .farm_render import Snapshot
from .preferences import ADDON, bake_size

_CARRIED_PASSES = ("Image", "Alpha")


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
        run_scripts=not bpy.app.autoexec_fail,
        unsaved_images=images,
        linear_output=True,
    )
    name = source.stem if len(bpy.data.scenes) == 1 else f"{source.stem} {scene.name}"
    blender = bpy.app.binary_path or sys.executable
    blend = folder / f"{source.stem}.blend"
    return Snapshot(blender, blend, options, name, [*losses, *_compositor_losses(scene)])


def _link_simulation_caches(source: Path, folder: Path) -> None:
    """Put disk caches beside the copy. Blender finds them by the file's name, not by a path."""
    caches = source.with_name(f"blendcache_{source.stem}")
    if caches.is_dir():
        try:
            (folder / caches.name).symlink_to(caches, target_is_directory=True)
        except OSError:  # Windows allows links only in developer mode.
            shutil.copytree(caches, folder / caches.name)


def _compositor_losses(scene: Any) -> list[str]:
    if bpy.app.version >= (5, 0):
        tree = scene.compositing_node_group
    else:
        tree = scene.node_tree if scene.use_nodes else None
    if not (tree and scene.render.use_compositing):
        return []
    used = {link.from_socket.name for link in tree.links if link.from_node.type == "R_LAYERS"}
    empty = ", ".join(sorted(used.difference(_CARRIED_PASSES)))
    return [f"compositor: it gets the image and its alpha, but not {empty}"] if empty else []
