"""Exports a scene, frame by frame."""

from dataclasses import replace
from pathlib import Path

import bpy

from . import shading
from .capture import Capturer
from .context import Export
from .document import Document
from .evaluation import Evaluator, is_animated
from .losses import Losses
from .options import ExportError, Json, Result
from .process import PROGRESS_PREFIX
from .settings import convert_settings
from .shutter import Shutter, read_shutter

MAX_FRAME = 100_000  # The scene format's limit.


def export_scene(export: Export) -> Result:
    scene = export.scene
    has_camera = _ensure_camera(export)
    # With linear output the view transform serves only the dashboard, so it can lose nothing.
    for_view = replace(export, losses=Losses()) if export.options.linear_output else export
    render = convert_settings(export) | shading.export_view(for_view)
    evaluator = Evaluator(export)
    is_moving = evaluator.run(lambda graph: is_animated(graph, scene))
    frames = _choose_frames(export, is_moving)
    shutter = read_shutter(export) if is_moving else Shutter()
    distinct = frames if is_moving else frames[:1]

    capturer, document = Capturer(export, shutter, has_camera), Document(export, shutter, distinct)
    for count, frame in enumerate(distinct):
        print(PROGRESS_PREFIX, count, len(distinct), flush=True)
        evaluator.go_to(frame, lookahead=int(shutter.length > 0))
        captured = evaluator.run(capturer.capture)
        if shutter.length:  # Sampling the motion has left the scene at the shutter's end.
            evaluator.go_to(frame)
        document.add_frame(captured, shading.export_world(export))
        capturer.free_unused_meshes()
    content, keyframes = document.finish()
    if shutter.length:
        render["shutter"] = shutter.length
    if bpy.app.autoexec_fail:
        export.warn("file", f"its scripts are not run ({bpy.app.autoexec_fail_message})")

    name = Path(bpy.data.filepath).stem
    result = {"name": name, "render": render} | content
    if is_moving or frames != [1]:
        result["animation"] = _animation(export, frames, keyframes)
    return Result(result, export.files.used_by(result), frames, export.losses.lines())


def _ensure_camera(export: Export) -> bool:
    """Give the scene a camera, which Blender needs. Return whether it is one of the user's."""
    scene = export.scene
    if scene.camera:
        return True
    if camera := next((obj for obj in scene.objects if obj.type == "CAMERA"), None):
        scene.camera = camera
        return True
    scene.camera = bpy.data.objects.new("rayfarm", bpy.data.cameras.new("rayfarm"))
    export.warn(scene, "has no camera, so an automatic one frames the objects")
    return False


def _choose_frames(export: Export, is_moving: bool) -> list[int]:
    scene, options = export.scene, export.options
    whole = list(range(scene.frame_start, scene.frame_end + 1, scene.frame_step))
    if options.frames:
        frames = sorted(set(options.frames))
    elif is_moving if options.animation is None else options.animation:
        frames = whole
    else:
        frames = [max(scene.frame_current, 0)]
        if is_moving and frames != whole:
            span = f"{scene.frame_start} to {scene.frame_end}"
            export.warn("animation", f"only the current frame, {frames[0]}, is rendered, of {span}")
    if not 0 <= frames[0] <= frames[-1] <= MAX_FRAME:
        outside = frames[0] if frames[0] < 0 else frames[-1]
        raise ExportError(f"frame {outside} is outside 0 to {MAX_FRAME:,}: choose other frames")
    return frames


def _animation(export: Export, frames: list[int], keyframes: list[Json]) -> Json:
    animation: Json = {"frames": max(frames[-1], 1), "fps": export.fps}
    if frames[0] and frames == list(range(frames[0], frames[-1] + 1)):
        animation["first"] = frames[0]
    else:
        animation["only"] = frames
    return animation | {"keyframes": keyframes}
