"""Exposure and the view transform. All but the plainest are sampled into a lookup table."""

import math
import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..context import Export
from ..options import Json
from . import images
from .node_trees import has_animation

_NODES = 81  # Four to a stop.


def export_view(export: Export) -> Json:
    """Return the fields of `render` that turn radiance into the picture."""
    scene, output = export.scene, export.scene.render.image_settings
    owner = output if output.color_management == "OVERRIDE" else scene
    view, display = owner.view_settings, owner.display_settings.display_device
    _warn_of_losses(export, display)
    film = getattr(getattr(scene, "cycles", None), "film_exposure", 1.0)
    stops = math.log2(max(film, 2.0**-30))
    if not view.use_curve_mapping:  # Curves come before the exposure, so the table holds both.
        stops += view.exposure
    is_adjusted = view.use_curve_mapping or getattr(view, "use_white_balance", False)
    settings = display, view.view_transform, view.look, view.gamma
    if settings == ("sRGB", "Standard", "None", 1) and not is_adjusted:
        return {"exposure": stops, "tone_mapping": "srgb"}
    return {"exposure": stops, "tone_mapping": {"file": _sample_table(export)}}


def _warn_of_losses(export: Export, display: str) -> None:
    subject = "color management"
    if display != "sRGB":
        export.warn(subject, f"pictures hold values for {display}, but are marked as sRGB")
    space = getattr(getattr(bpy.data, "colorspace", None), "working_space", "Linear Rec.709")
    if space != "Linear Rec.709":
        export.warn(subject, f"images are not converted to the working space {space}")
    if has_animation(export.scene) and _changes_with_time(export.scene):
        export.warn(subject, "its animation is lost: the first frame's settings are used")


def _changes_with_time(scene: Any) -> bool:
    data = scene.animation_data
    curves = [*data.drivers, *getattr(data.action, "fcurves", ())]
    for layer in getattr(data.action, "layers", ()):
        curves += [c for strip in layer.strips for bag in strip.channelbags for c in bag.fcurves]
    return any(c.data_path.startswith(("view_settings", "cycles.film_exposure")) for c in curves)


def _sample_table(export: Export) -> str:
    """Save the table's nodes as Blender would save a render, and return the file's name."""
    levels = 2 ** np.linspace(-10, 10, _NODES) - 2.0**-10
    r, g, b = np.meshgrid(levels[::-1], levels, levels, indexing="ij")  # Rows run upward.
    scene = export.scene.copy()
    image = bpy.data.images.new("rayfarm", _NODES**2, _NODES, float_buffer=True)
    try:
        image.pixels.foreach_set(np.stack([r, g, b, np.ones_like(r)], -1).astype("f4").ravel())
        output = scene.render.image_settings
        if hasattr(output, "media_type"):
            output.media_type = "IMAGE"
        output.file_format, output.color_mode, output.color_depth = "PNG", "RGB", "16"
        scene.render.dither_intensity, output.compression = 0, 0
        for view in scene.view_settings, output.view_settings:
            view.exposure *= view.use_curve_mapping
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "view.png")
            image.save_render(str(path), scene=scene)
            images.write_png(path, images.read(path)[..., :3], is_deep=True)  # With no metadata.
            return export.files.add_bytes(".png", path.read_bytes())
    finally:
        bpy.data.batch_remove([image, scene])
