"""Opens a .blend and exports its scene. The export changes the data in memory, and never saves."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from .cameras import image_size
from .context import Export
from .files import Files
from .options import ExportError, Options, Result
from .scene import export_scene
from .unsaved_images import restore_unsaved_images


def export_file(blend: Path, folder: Path, options: Options) -> Result:
    _open(blend, options.run_scripts)
    restore_unsaved_images(options.unsaved_images or {})
    scene = _named("scene", options.scene, bpy.data.scenes) or bpy.context.scene
    layer = _named("view layer", options.view_layer, scene.view_layers) or _default_layer(scene)
    _resize(scene, options)
    export = Export(scene, layer, options, Files(folder))
    _warn_of_file(export)
    return export_scene(export)


def _open(blend: Path, run_scripts: bool) -> None:
    bpy.context.preferences.filepaths.use_scripts_auto_execute = run_scripts
    try:
        bpy.ops.wm.open_mainfile(filepath=str(blend), load_ui=False, use_scripts=run_scripts)
    except RuntimeError as error:
        # Blender also raises for a file that opened with errors, such as a missing library.
        if not bpy.data.filepath:
            cause = " ".join(str(error).rpartition(str(blend))[2].lstrip("'\": ").split())
            raise ExportError(
                f"Blender {bpy.app.version_string} cannot open it, so it may be damaged, cut short"
                f" or from a later version ({cause or error})"
            ) from None
    if bpy.context.mode != "OBJECT":
        with suppress(RuntimeError):  # The active object is hidden or linked.
            bpy.ops.object.mode_set(mode="OBJECT")


def _resize(scene: Any, options: Options) -> None:
    """Change the size in Blender, so that the sensor's fit, the shift and the region follow."""
    if options.width or options.height:
        render, (width, height) = scene.render, image_size(scene)
        render.resolution_x, render.resolution_y = options.width or width, options.height or height
        render.resolution_percentage = 100


def _named(kind: str, name: str | None, choices: Any) -> Any:
    if name is not None and name not in choices:
        raise ExportError(f'has no {kind} "{name}"; it has {", ".join(choices.keys())}')
    return None if name is None else choices[name]


def _default_layer(scene: Any) -> Any:
    active = scene.view_layers.get(bpy.context.view_layer.name, scene.view_layers[0])
    if scene.render.use_single_layer:
        return active
    return next((layer for layer in (active, *scene.view_layers) if layer.use), active)


def _warn_of_file(export: Export) -> None:
    if tuple(bpy.data.version[:2]) > bpy.app.version[:2]:
        saved = ".".join(map(str, bpy.data.version[:2]))
        export.warn("file", f"is from Blender {saved}, so {bpy.app.version_string} may misread it")
    for library in bpy.data.libraries:
        if library.is_missing:
            export.warn(library, f"{library.filepath} was not found, so its data is left out")
        elif missing := [block.name for block in library.users_id if block.is_missing]:
            export.warn(library, f"no longer has {', '.join(missing)}")
