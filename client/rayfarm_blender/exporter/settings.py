"""Converts the render settings, and lists those that have no counterpart."""

from collections.abc import Iterator
from typing import Any

import bpy

from .cameras import image_size, panorama_window
from .context import Export
from .options import Json

_PASSES = {
    "use_pass_z": "depth",
    "use_pass_normal": "normal",
    "use_pass_diffuse_color": "albedo",
    "use_pass_object_index": "object_id",
}
# Cycles' threshold bounds a pixel's error over the root of its value. At middle grey, that is a
# 95% interval of about this many thresholds.
_TOLERANCE_PER_THRESHOLD = 3
_MAX_BOUNCES = 1000  # The scene format's limit.
_PLAIN_COMPOSITOR_NODES = {"R_LAYERS", "COMPOSITE", "GROUP_OUTPUT", "VIEWER", "REROUTE", "FRAME"}


def convert_settings(export: Export) -> Json:
    """Return the scene's `render`, but for its colour management and shutter."""
    scene, layer, cycles = export.scene, export.view_layer, export.scene.cycles
    width, height = image_size(scene)
    render: Json = {"width": width, "height": height, "samples": _samples(scene, layer)}
    render |= {"seed": cycles.seed, "integrator": _bounces(export) | _caustics(export)}
    if cycles.pixel_filter_type == "BOX" or cycles.filter_width < 0.75:
        render["filter"] = "box"
    elif cycles.filter_width > 2.25:
        export.warn("film", f"the pixel filter is 1.5 pixels wide, not {cycles.filter_width:.3g}")
    if scene.render.film_transparent:
        render["transparent_background"] = True
        if cycles.film_transparent_glass:
            render["transparent_glass"] = True
    if cycles.use_denoising and layer.cycles.use_denoising:
        render["denoise"] = True
    if cycles.sample_clamp_indirect:
        render["clamp_indirect"] = cycles.sample_clamp_indirect
    if cycles.use_adaptive_sampling and render["samples"] > 64:
        tolerance = _TOLERANCE_PER_THRESHOLD * (cycles.adaptive_threshold or 0.01)
        minimum = max(cycles.adaptive_min_samples, 64)
        render["adaptive"] = {"tolerance": round(tolerance, 6), "min_samples": minimum}
    if passes := [name for switch, name in _PASSES.items() if getattr(layer, switch)]:
        render["passes"] = passes
    for subject, message in _losses(export):
        export.warn(subject, message)
    render |= panorama_window(scene)
    return render | _border(export, render.get("crop", {"x": 0, "y": 0}))


def _bounces(export: Export) -> Json:
    """Return the integrator's limits. Cycles does not count the first scattering as a bounce."""
    cycles = export.scene.cycles
    total = min(cycles.max_bounces, _MAX_BOUNCES - 1)
    limits = {"max_bounces": total + 1}
    for kind in "diffuse", "volume":
        if (limit := getattr(cycles, f"{kind}_bounces")) < total:
            limits[f"max_{kind}_bounces"] = limit + 1
    for kind, default in ("glossy", 4), ("transmission", 12):
        if (limit := getattr(cycles, f"{kind}_bounces")) < min(total, default):
            export.warn("light paths", f"{kind} bounces are limited to {total}, and not {limit}")
    return limits


def _caustics(export: Export) -> Json:
    """The renderer has one switch, which stops photons, but not paths that hit a light."""
    cycles = export.scene.cycles
    if cycles.caustics_refractive:
        if not cycles.caustics_reflective:
            export.warn("light paths", "reflective caustics are on, as refractive ones are")
        return {}
    if cycles.caustics_reflective:
        export.warn("light paths", "reflective caustics are off, as refractive ones are")
    export.warn("light paths", "the world and large lights still cast caustics")
    return {"caustics": False}


def _samples(scene: Any, layer: Any) -> int:
    samples, use = scene.cycles.samples, scene.cycles.use_layer_samples
    if scene.render.engine != "CYCLES":  # Cycles' own count is then its unused default, 4096.
        return max(scene.eevee.taa_render_samples, 64)
    if layer.samples and use != "IGNORE":
        samples = min(layer.samples, samples) if use == "BOUNDED" else layer.samples
    return min(samples, 2**20)


def _border(export: Export, corner: Json) -> Json:
    """Crop to the render region. Blender's image starts at `corner` of ours."""
    render, (width, height) = export.scene.render, image_size(export.scene)
    left, right = int(render.border_min_x * width), int(render.border_max_x * width)
    bottom, top = int(render.border_min_y * height), int(render.border_max_y * height)
    size = {"width": right - left, "height": top - bottom}
    if (
        not render.use_border
        or min(size.values()) < 1
        or size == {"width": width, "height": height}
    ):
        return {}
    if not (render.use_crop_to_border or export.options.linear_output):
        export.warn("render region", "the image is cropped to it")
    return {"crop": {"x": corner["x"] + left, "y": corner["y"] + height - top} | size}


def _losses(export: Export) -> Iterator[tuple[Any, str]]:
    scene, layer = export.scene, export.view_layer
    render, cycles = scene.render, scene.cycles
    if render.engine != "CYCLES":
        yield scene, "is not set to Cycles, but is rendered as Cycles would"
    for other in scene.view_layers:
        if other != layer and other.use and not render.use_single_layer:
            yield f'view layer "{other.name}"', f'is left out: only "{layer.name}" is rendered'
    if scene.animation_data and (scene.animation_data.action or scene.animation_data.drivers):
        yield scene, "animated render settings keep their values of the current frame"
    is_final = not export.options.linear_output
    if is_final and _has_compositor(scene):
        yield "compositor", "its nodes are not applied"
    editor = scene.sequence_editor
    strips = editor and (editor.strips if hasattr(editor, "strips") else editor.sequences)
    if render.use_sequencer and any(strip.type != "SOUND" for strip in strips or ()):
        yield "sequencer", "its strips are not applied"
    switches = [
        (render.use_freestyle, "Freestyle", "its lines are left out"),
        (render.use_multiview, "stereoscopy", "one central view is rendered"),
        (is_final and render.use_stamp, "metadata", "is not burnt into the image"),
        (layer.use_pass_object_index, "passes", "Object Index counts objects, not Pass Index"),
        (cycles.use_fast_gi, "light paths", "Fast GI is ignored"),
        (cycles.sample_clamp_direct, "light paths", "direct light is not clamped"),
        (cycles.time_limit, "sampling", "the time limit is ignored: set the job's `time_limit`"),
    ]
    yield from ((subject, message) for is_on, subject, message in switches if is_on)
    if passes := _other_passes(layer):
        yield "passes", f"these are left out: {', '.join(passes)}"
    for obj in layer.objects:
        modifiers = [modifier for modifier in obj.modifiers if modifier.type == "SUBSURF"]
        owners = [obj.cycles, *modifiers] if modifiers else []
        if any(getattr(owner, "use_adaptive_subdivision", False) for owner in owners):
            yield obj, "adaptive subdivision is replaced by the modifier's render level"


def compositor_tree(scene: Any) -> Any:
    """Return the compositor's node tree, or None if a render applies none."""
    if not scene.render.use_compositing:
        return None
    if bpy.app.version >= (5, 0):
        return scene.compositing_node_group
    return scene.node_tree if scene.use_nodes else None


def _has_compositor(scene: Any) -> bool:
    tree = compositor_tree(scene)
    return bool(tree) and any(node.type not in _PLAIN_COMPOSITOR_NODES for node in tree.nodes)


def _other_passes(layer: Any) -> list[str]:
    known = {*_PASSES, "use_pass_combined", "use_pass_cryptomatte_accurate"}
    switches = [name for name in dir(layer) if name.startswith("use_pass_") and name not in known]
    names = [
        name.removeprefix("use_pass_").replace("_", " ")
        for name in switches
        if getattr(layer, name)
    ]
    return [*names, *(each.name for each in (*layer.aovs, *layer.lightgroups))]
