"""Converts what comes before WorldBegin: the camera, film, sampler, filter and integrator."""

import math

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.builder import validated
from rayfarm_core.converters.common.camera import Camera
from rayfarm_core.converters.common.parameters import Parameters, Place
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import Item, State
from rayfarm_core.scene.limits import MAX_BOUNCES, MAX_SAMPLES, MAX_SIDE

_PATH_TRACERS = "path", "volpath", "simplepath", "simplevolpath", "directlighting"
_WITH_MEDIA = "volpath", "simplevolpath", "bdpt", "mlt"
_FILTERS = {"box": ("box", 0.5), "triangle": ("tent", 1.0), "gaussian": ("gaussian", 1.5)}
_SIZE = {"xresolution": 1280, "yresolution": 720}
_PANORAMA_AXES = matrices.from_axes((0, 0, -1), (0, 1, 0), (-1, 0, 0))  # Its middle is -X.


def set_options(context: Context) -> None:
    defaults = {
        "integrator": (_set_integrator, "path" if context.is_v3 else "volpath"),
        "sampler": (_set_samples, "halton"),
        "pixel filter": (_set_filter, "box" if context.is_v3 else "gaussian"),
        "film": (_set_film, "rgb"),
        "camera": (_set_camera, "perspective"),
    }
    for kind, (function, default) in defaults.items():
        item = context.scene.options.get(kind)
        context.once(function, item or Item(Parameters(kind, default, Place("", 1)), State(), 0))


def _set_integrator(context: Context, item: Item) -> None:
    given = item.parameters
    if given.type not in _PATH_TRACERS:
        context.builder.substitute(given, "became `path`")
    given.skip("rrthreshold", "lightsamplestrategy", "lightsampler", "strategy")
    given.skip("samplelights", "samplebsdf")
    if given.flag("regularize"):
        context.warn("paths are not regularized, so caustics are sharper and noisier")
    bounces = min(given.integer("maxdepth", 5), MAX_BOUNCES)
    if given.type == "directlighting":
        context.warn("direct lighting became paths of one bounce, which do not pass glass")
        bounces = 1
    context.builder.render["integrator"] = {"type": "path", "max_bounces": bounces}
    context.renders_media = given.type in _WITH_MEDIA


def _set_samples(context: Context, item: Item) -> None:
    given = item.parameters
    given.skip(*given.values)
    samples = given.integer("pixelsamples", 16, 1, MAX_SAMPLES)
    if given.type == "stratified":
        samples = given.integer("xsamples", 4, 1, 1024) * given.integer("ysamples", 4, 1, 1024)
    context.builder.render["samples"] = samples


def _set_filter(context: Context, item: Item) -> None:
    given = item.parameters
    if given.type not in _FILTERS:
        context.builder.substitute(given, "became `gaussian`")
    name, radius = _FILTERS.get(given.type, _FILTERS["gaussian"])
    usual = 2.0 if name == "tent" else radius
    radii = {given.number(given.first_of(f"{a}width", f"{a}radius"), usual) for a in "xy"}
    if name == "gaussian":  # Its radius only cuts off its tail.
        is_same = given.number("sigma", 0.5) == 0.5 and given.number("alpha", 2) == 2
    else:
        is_same = radii == {radius}
    if not is_same:
        context.warn("the pixel filter has its usual width, and not the scene's")
    context.builder.render["filter"] = name


def _set_film(context: Context, item: Item) -> None:
    given, render = item.parameters, context.builder.render
    given.skip("filename", "savefp16", "diagonal", "coordinatesystem")
    if given.type not in ("rgb", "image"):
        context.warn(f"{given} became RGB; `render.passes` adds other layers")
    own_size = tuple(given.integer(name, usual, 1, MAX_SIDE) for name, usual in _SIZE.items())
    width, height = context.builder.set_size(*own_size)
    window = given.numbers("cropwindow", (0, 1, 0, 1)).clip(0, 1) * (width, width, height, height)
    edges = [math.ceil(edge) for edge in given.numbers("pixelbounds", window)]
    (left, right), (top, bottom) = sorted(edges[:2]), sorted(edges[2:])
    if (left, right, top, bottom) != (0, width, 0, height):
        crop = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        context.builder.set_crop(crop, "pixelbounds" not in given or own_size == (width, height))
    gain = given.positive("scale", 1) * given.positive("iso", 100) / 100
    if (camera := context.scene.options.get("camera")) and not context.is_v3:
        shutter = camera.parameters
        gain *= abs(shutter.number("shutterclose", 1) - shutter.number("shutteropen", 0)) or 1
    if gain != 1:
        context.warn("the film's sensitivity became `render.exposure`, which leaves EXR as it is")
        render["exposure"] = float(deterministic_math.log(gain) / deterministic_math.log(2))
    validated("render", render)


def _set_camera(context: Context, item: Item) -> None:
    given, builder = item.parameters, context.builder
    given.skip("shutteropen", "shutterclose")
    to_world = matrices.inverse(item.state.to_world)
    if given.type in ("environment", "spherical"):
        if given.type == "spherical" and given.text("mapping", "equalarea") != "equirectangular":
            context.warn("an equal-area spherical camera became equirectangular")
        builder.camera = Camera("panorama", matrices.chain(to_world, _PANORAMA_AXES)), given.place
        return
    if given.type not in ("perspective", "orthographic"):
        builder.substitute(given, "became a pinhole with a lens of 50 mm")
    aspect = given.positive("frameaspectratio", builder.render["width"] / builder.render["height"])
    x, y = max(aspect, 1), max(1 / aspect, 1)
    window = given.numbers("screenwindow", (-x, x, -y, y))
    if not (window[0] < window[1] and window[2] < window[3]):
        raise given.error("screenwindow", "should run from left to right, and from bottom to top")
    if given.type != "orthographic":
        window = window * _half_extent(context, given, math.sqrt(x * x + y * y))
    camera = Camera(
        "orthographic" if given.type == "orthographic" else "perspective",
        to_world,
        (window[0], window[1], window[2], window[3]),
        aperture_radius=given.number("lensradius", 0, 0),
        focus_distance=given.number("focaldistance", 1e6, 0),
    )
    builder.camera = camera, given.place


def _half_extent(context: Context, given: Parameters, diagonal: float) -> float:
    """Return half the image's shorter side at a distance of 1. `diagonal` is in those sides."""
    if given.type != "perspective":
        film = context.scene.options.get("film")
        return (film.parameters.positive("diagonal", 35) if film else 35) / (2 * 50 * diagonal)
    half = given.number("halffov", given.number("fov", 90, 1e-6, 179.999) / 2, 1e-6, 89.999)
    return float(deterministic_math.tan_degrees(half))
