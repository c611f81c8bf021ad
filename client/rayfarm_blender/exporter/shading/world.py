"""Converts the world: a color or an image directly, and any other by rendering a panorama."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..context import TO_Y_UP, Array, Export
from ..options import Json
from . import images
from .baking import scratch_scene
from .cache import cached
from .coordinates import coordinates_of
from .evaluate import evaluate, fold
from .graph import (
    BLACK,
    Link,
    Node,
    Value,
    add,
    as_color,
    kind_of,
    links_in,
    mix,
    multiply,
    rewrite,
)
from .media import coefficients_of, medium
from .node_trees import TreeReader, build, has_nodes
from .substitutions import for_ray

_DEFAULT_WIDTH, _MAX_IMAGE_WIDTH = 2048, 4096
_SUN_PIXELS = 96
_SKIES_WITH_SUN = {"NISHITA", "SINGLE_SCATTERING", "MULTIPLE_SCATTERING"}


def export_world(export: Export) -> Json:
    """Return the scene's `environment`, and its `atmosphere` if it has one."""
    world = export.view_layer.world_override or export.scene.world
    if not export.view_layer.use_sky:
        world = None
    if not world or not has_nodes(world):
        return {"environment": {"color": list(world.color if world else BLACK)}}
    reader = TreeReader(export, world)
    radiance = _radiance(reader.output("Surface"))
    seen, lighting, reflected = (for_ray(radiance, ray) for ray in ("camera", "diffuse", "glossy"))
    visibility = getattr(world, "cycles_visibility", None)
    if visibility and not visibility.camera:
        seen = BLACK
    if visibility and not visibility.diffuse:
        lighting = BLACK
    if visibility and not visibility.glossy:
        reflected = BLACK
    environment = _environment(export, world, lighting)
    if repr(reflected) != repr(lighting):
        export.warn(world, "reflections show the world that lights the scene")
    if repr(seen) != repr(lighting) and not export.scene.render.film_transparent:
        if isinstance(seen, Link):
            export.warn(world, "the camera sees the world that lights the scene, and not its own")
        else:
            environment["backdrop"] = _color(seen)
    return {"environment": environment, **_atmosphere(export, world, reader.output("Volume"))}


def _color(value: Value) -> list[float]:
    return np.maximum(as_color(value), 0).tolist()


def _radiance(shader: Value) -> Value:
    if not isinstance(shader, Link) or shader.type != "SHADER":
        return BLACK if shader is None else shader
    node = shader.node
    if node.kind in ("Background", "Emission"):
        return multiply(node["Color"], node["Strength"])
    if node.kind not in ("MixShader", "AddShader"):
        return BLACK
    a, b = _radiance(node["Shader"]), _radiance(node["Shader_001"])
    return mix(a, b, node["Fac"]) if node.kind == "MixShader" else add(a, b)


def _environment(export: Export, world: Any, radiance: Value) -> Json:
    if not isinstance(radiance, Link):
        return {"color": _color(radiance)}
    scale, node = 1.0, radiance.node
    if node.kind == "MixRGB" and node.settings["blend_type"] == "MULTIPLY" and node["Fac"] == 1:
        strength = node["Color2"]
        if not isinstance(strength, Link) and np.ptp(strength) == 0:
            radiance, scale = node["Color1"], _color(strength)[0]
    if kind_of(radiance) == "TexEnvironment" and (direct := _image(export, radiance.node)):
        return direct | {"scale": scale}
    if any(link.output in ("Window", "Camera") for link in links_in(radiance)):
        export.warn(world, "Window and Camera coordinates are those of a panorama")
    return _baked(export, radiance) | {"scale": scale}


def _image(export: Export, node: Node) -> Json | None:
    """Return a map that is only turned about the vertical."""
    image, source, found = node.settings["image"], node.settings["_source"], coordinates_of(node)
    is_float = image.file_format in ("OPEN_EXR", "HDR")
    if not found or source.color_space != ("linear" if is_float else "srgb"):
        return None
    if found.space == "uv" or node.settings["projection"] != "EQUIRECTANGULAR":
        return None
    angle = math.atan2(found.matrix[1, 0], found.matrix[0, 0])
    turn = np.eye(4)
    turn[:2, :2] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    if not np.allclose(found.matrix, turn, atol=1e-5):
        return None
    # The middle of Blender's map is +X, and the middle of rayfarm's is Blender's +Y.
    return {"file": images.add_file(export, image, source), "rotation": -90 - math.degrees(angle)}


def _baked(export: Export, radiance: Link) -> Json:
    """Render the sky without its sun disc, which a map would blur, and measure the disc."""
    skies = [link.node for link in links_in(radiance) if _has_sun(link)]
    sky = skies[0].settings if len(skies) == 1 else None

    def without_sun(link: Link) -> Link:
        return link._replace(node=link.node.changed(sun_disc=False)) if _has_sun(link) else link

    plain = rewrite(radiance, without_sun) if sky else radiance
    sources = (link.node.settings.get("_source") for link in links_in(radiance))
    widest = max((source.size[0] for source in sources if source), default=0)
    width = 2 * (export.options.bake_size or 0) or min(widest or _DEFAULT_WIDTH, _MAX_IMAGE_WIDTH)
    # Enough samples to meet every texel, so that a small sun in an image keeps its energy.
    samples = 4 * math.ceil(widest / width) ** 2 if widest > width or len(skies) > 1 else 1

    def make(folder: Path) -> Json:
        _render(export, plain, folder / "sky.exr", (width, width // 2), samples, None)
        return {"sun": _sun(export, radiance, plain, sky, folder / "sun.exr")} if sky else {}

    folder, sun = cached(export, ("world", radiance, width), make)
    return {"file": export.files.add_file(folder / "sky.exr"), **sun}


def _has_sun(link: Link) -> bool:
    settings = link.node.settings
    return settings.get("sky_type") in _SKIES_WITH_SUN and settings["sun_disc"]


def _sun(export: Export, radiance: Link, plain: Link, sky: Json, scratch: Path) -> Json:
    elevation, rotation, diameter = sky["sun_elevation"], sky["sun_rotation"], sky["sun_size"]
    level = math.cos(elevation)
    toward = Vector((level * math.sin(rotation), level * math.cos(rotation), math.sin(elevation)))
    half = math.tan(max(0.6 * diameter, 1e-4))

    def view(value: Value) -> Array:
        _render(export, value, scratch, (_SUN_PIXELS,) * 2, 4, (toward, half))
        return images.read(scratch)[..., :3].astype(float)

    disc = view(radiance) - view(plain)
    scratch.unlink()
    x = ((np.arange(_SUN_PIXELS) + 0.5) * 2 / _SUN_PIXELS - 1) * half
    # Each pixel's solid angle, times the cosine from the axis.
    weights = (2 * half / _SUN_PIXELS) ** 2 / (1 + x**2 + x[:, None] ** 2) ** 2
    return {
        "direction": (TO_Y_UP[:3, :3] @ -np.array(toward)).tolist(),
        "irradiance": (disc * weights[..., None]).sum(axis=(0, 1)).clip(0).tolist(),
        "angular_diameter": min(max(math.degrees(diameter), 0.01), 90),
    }


def _render(
    export: Export,
    radiance: Value,
    path: Path,
    size: tuple[int, int],
    samples: int,
    view: tuple[Vector, float] | None,
) -> None:
    """Render a panorama, or the `view` along a direction, with the tangent of its half angle."""
    with scratch_scene(export) as scene:
        world = scene.world = bpy.data.worlds.new("rayfarm")
        if not world.node_tree:
            world.use_nodes = True
        tree = world.node_tree
        tree.nodes.clear()
        background = Link(Node("Background", {"Color": radiance}), "Background", "SHADER")
        build(tree, tree.nodes.new("ShaderNodeOutputWorld").inputs["Surface"], background)
        world.cycles.sampling_method = "NONE"
        lens = bpy.data.cameras.new("rayfarm")
        camera = scene.camera = bpy.data.objects.new("rayfarm", lens)
        scene.collection.objects.link(camera)
        if view:
            lens.lens = lens.sensor_width / 2 / view[1]
        else:
            lens.type, lens.panorama_type = "PANO", "EQUIRECTANGULAR"
        toward = view[0] if view else Vector((0, 1, 0))
        camera.rotation_euler = toward.to_track_quat("-Z", "Y").to_euler()
        if samples > 1:
            scene.cycles.samples, scene.cycles.pixel_filter_type = samples, "BOX"
        render = scene.render
        render.resolution_x, render.resolution_y = size
        render.filepath, output = str(path), render.image_settings
        output.file_format, output.color_mode, output.color_depth = "OPEN_EXR", "RGB", "32"
        for name in dir(render):
            if name.startswith("use_stamp"):  # Such as the date, which would change the file.
                setattr(render, name, False)
        bpy.ops.render.render(write_still=True, scene=scene.name)


def _atmosphere(export: Export, world: Any, shader: Value) -> Json:
    if shader is None:
        return {}
    warn = partial(export.warn, world)

    def uniform(link: Link) -> Array:
        warn("its volume is uniform")
        value = rewrite(link, lambda each: 0.5 if each.node.kind.startswith("Tex") else each)
        return evaluate(0.0 if isinstance(value := fold(value), Link) else value, uniform)

    *values, anisotropy = coefficients_of(shader, set(), warn)
    if not (fog := medium(export, [evaluate(each, uniform) for each in values], anisotropy, warn)):
        return {}
    warn("its volume ends around the objects and the camera, so the sky and suns shine through")
    return {"atmosphere": fog}
