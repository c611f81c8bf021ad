"""Converts Mitsuba's sensor, with its film and sampler, and its integrator."""

import math
from typing import Literal

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.builder import validated
from rayfarm_core.converters.common.camera import Camera
from rayfarm_core.converters.common.parameters import finite_numbers
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.media import convert_medium
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.deterministic_math import tan_degrees
from rayfarm_core.scene.limits import MAX_BOUNCES, MAX_SAMPLES, MAX_SIDE

_CAMERA_TYPES: dict[str, Literal["perspective", "orthographic", "panorama"]] = {
    "perspective": "perspective",
    "thinlens": "perspective",
    "perspective_rdist": "perspective",
    "orthographic": "orthographic",
    "telecentric": "orthographic",
    "spherical": "panorama",
}
_FULL_FRAME_DIAGONAL = math.sqrt(36 * 36 + 24 * 24)  # In millimetres.
_X_TO_THE_RIGHT = matrices.scaling((-1, 1, 1))
_PATH_TRACERS = "path", "direct", "volpath", "volpathmis", "volpath_simple"
_WITHOUT_MEDIA = "path", "direct", "prb", "ptracer", "ao"


def set_integrator(context: Context, plugin: Plugin) -> None:
    builder = context.builder
    if inner := plugin.children("integrator"):
        builder.substitute(plugin, "became the integrator inside it")
        context.once(set_integrator, inner[0])
        return
    if plugin.type not in _PATH_TRACERS:
        builder.substitute(plugin, "became `path`")
    plugin.skip("rr_depth", "strict_normals", "block_size", "samples_per_pass")
    plugin.skip("emitter_samples", "bsdf_samples", "shading_samples")
    # Mitsuba counts a path's segments, and -1 is no limit.
    depth = 2 if plugin.type == "direct" else plugin.integer("max_depth", -1, -1)
    bounces = MAX_BOUNCES if depth < 0 else min(max(depth - 1, 0), MAX_BOUNCES)
    builder.render["integrator"] = {"type": "path", "max_bounces": bounces}
    builder.hides_emitters = plugin.flag("hide_emitters")
    context.renders_media = plugin.type not in _WITHOUT_MEDIA


def _set_filter(context: Context, plugin: Plugin) -> None:
    if plugin.type not in ("box", "tent", "gaussian"):
        context.builder.substitute(plugin, "became `gaussian`")
    for name, usual in ("stddev", 0.5), ("radius", 1.0 if plugin.type == "tent" else 0.5):
        if plugin.number(name, usual) != usual:
            context.warn("the pixel filter has its usual width, and not the scene's")
    context.builder.render["filter"] = plugin.type if plugin.type in ("box", "tent") else "gaussian"


def _set_film(context: Context, plugin: Plugin) -> None:
    render = context.builder.render
    plugin.skip("file_format", "component_format", "banner", "attach_log", "high_quality_edges")
    plugin.skip("sample_border", "compensate")
    width = plugin.integer("width", 768, 1, MAX_SIDE)
    height = plugin.integer("height", 576, 1, MAX_SIDE)
    size = context.builder.set_size(width, height)
    crop = {
        "x": plugin.integer("crop_offset_x", 0),
        "y": plugin.integer("crop_offset_y", 0),
        "width": plugin.integer("crop_width", width),
        "height": plugin.integer("crop_height", height),
    }
    if list(crop.values()) != [0, 0, width, height]:
        context.builder.set_crop(crop, size == (width, height))
    if plugin.text("pixel_format", "rgb").lower() != "rgb":
        context.warn("the film holds RGB; for alpha, set `render.transparent_background`")
    if exposure := plugin.number("exposure", 0, -64, 64):
        render["exposure"] = exposure
    is_gamma = plugin.text("tonemap_method", "gamma") == "gamma"
    if not (is_gamma and plugin.number("gamma", -1) in (-1, 2.2)):  # -1 is sRGB's curve.
        context.warn("the film's tone mapping became sRGB's curve")
    plugin.skip("key", "burn")
    context.once(_set_filter, plugin.child("rfilter", "gaussian"))
    validated("render", render)


def _half_extents(plugin: Plugin, aspect: float) -> tuple[float, float]:
    """Return half the image's width and height, at a distance of 1."""
    axis = plugin.choice("fov_axis", "x", "y", "diagonal", "smaller", "larger")
    if "fov" in plugin:
        half = float(tan_degrees(plugin.number("fov", 0, 1e-6, 179.999) / 2))
    else:
        millimetres = finite_numbers(
            plugin.text("focal_length", "50mm").removesuffix("mm").encode()
        )
        if len(millimetres) != 1 or millimetres[0] < 1e-6:
            raise plugin.error("focal_length", 'should be a length, such as "50mm"')
        half, axis = _FULL_FRAME_DIAGONAL / (2 * float(millimetres[0])), "diagonal"
    heights = {
        "x": aspect,
        "y": 1,
        "diagonal": math.sqrt(1 + aspect * aspect),
        "smaller": min(aspect, 1),
        "larger": max(aspect, 1),
    }
    return half * aspect / heights[axis], half / heights[axis]


def set_sensor(context: Context, plugin: Plugin) -> None:
    builder, sampler = context.builder, plugin.child("sampler", "independent")
    context.once(_set_film, plugin.child("film", "hdrfilm"))
    builder.render["samples"] = sampler.integer("sample_count", 4, 1, MAX_SAMPLES)
    for each in plugin.children("medium")[:1]:
        context.placed_media.add(each)
        builder.set_atmosphere(convert_medium(context, each))
    if plugin.type not in _CAMERA_TYPES:
        builder.substitute(plugin, "became the automatic camera")
        return
    plugin.skip("shutter_open", "shutter_close")
    kind, aspect = _CAMERA_TYPES[plugin.type], builder.render["width"] / builder.render["height"]
    x, y = _half_extents(plugin, aspect) if kind == "perspective" else (1, 1 / aspect)
    right = 2 * x * plugin.number("principal_point_offset_x", 0)
    down = 2 * y * plugin.number("principal_point_offset_y", 0)
    far = plugin.positive("far_clip", 1e4)
    has_lens = plugin.type in ("thinlens", "telecentric")
    camera = Camera(
        kind,
        matrices.chain(plugin.transform(), _X_TO_THE_RIGHT),
        (right - x, right + x, -down - y, -down + y),
        aperture_radius=plugin.number("aperture_radius", 0, 0) if has_lens else 0,
        focus_distance=plugin.number("focus_distance", far, 0),
        near=plugin.number("near_clip", 1e-2, 0),
        far=far,
    )
    builder.camera = camera, plugin.place
