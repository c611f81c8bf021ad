"""Converts Mitsuba's shapes, with their BSDFs, emitters and media."""

import re
from pathlib import Path

import numpy as np

from rayfarm_core.converters.common import materials, matrices, tessellation
from rayfarm_core.converters.common.binding import Coordinates
from rayfarm_core.converters.common.builder import Surface
from rayfarm_core.converters.common.matrices import FLIP_V, IDENTITY, chain
from rayfarm_core.converters.common.meshes import TriangleMesh, stores_normals
from rayfarm_core.converters.common.shapes import Shading, Shape, Sides
from rayfarm_core.converters.common.textures import Json, Value, rgb
from rayfarm_core.converters.mitsuba.bsdfs import convert_bsdf, is_one_sided
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.media import interior_of, subsurface_material
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.converters.mitsuba.serialized import read_serialized
from rayfarm_core.converters.mitsuba.textures import texture
from rayfarm_core.deterministic_math import cross, length, unit
from rayfarm_core.importers.formats.text import decode

_GREY, _BLACK = materials.diffuse(rgb(0.5)), materials.diffuse(rgb(0))
# They show an image mirrored, and Mitsuba's normal maps do not follow that.
_MIRRORING_SHAPES = "rectangle", "disk", "cylinder"
_DISK_UV = np.array([[0.0, -1, 1], [1, 0, 0], [0, 0, 1]])  # Its u is the radius, and v the angle.
# Whether each corner is at 1 along x, y and z. A side's corners have the uvs that follow.
_CUBE_CORNERS = "100 101 001 000 110 010 011 111 100 110 111 101 101 111 011 001"
_CUBE_CORNERS += " 001 011 010 000 110 100 000 010"
_CUBE_UVS = (0, 1), (1, 1), (1, 0), (0, 0)


def convert_shape(context: Context, plugin: Plugin) -> list[Json]:
    """Return the objects of a shape, or of all the members of a group."""
    return context.once(_convert, plugin)


def _convert(context: Context, plugin: Plugin) -> list[Json]:
    if plugin.type in ("shapegroup", "merge"):
        members = dict.fromkeys(plugin.children("shape"))
        if any(member.type in ("shapegroup", "instance", "merge") for member in members):
            raise plugin.error("shape", "is a group or an instance, which a group cannot hold")
        return [each for member in members for each in convert_shape(context, member)]
    plugin.skip("silhouette_sampling_weight")
    surface, to_world = _surface(context, plugin), plugin.transform()
    sides = Sides(surface.has_front, surface.has_front and plugin.flag("flip_normals"))
    plugin.skip("flip_normals")
    if plugin.type in ("obj", "ply", "serialized"):
        shape = _mesh(context, plugin, sides, matrices.is_mirroring(to_world))
    elif not (primitive := _primitive(context, plugin, sides)):
        context.builder.substitute(plugin)
        return []
    else:
        shape = primitive
    if plugin.type == "obj" and context.is_legacy and not plugin.children("subsurface", "emitter"):
        return _with_materials_by_name(context, plugin, shape, surface)
    return context.builder.objects_for(shape, to_world, surface)


def _with_materials_by_name(
    context: Context, plugin: Plugin, shape: Shape, surface: Surface
) -> list[Json]:
    """Before Mitsuba 2, an OBJ file keeps its own materials, unless a BSDF replaces them."""
    builder, bsdfs = context.builder, plugin.named_children("bsdf")
    loads_materials = plugin.flag("load_materials", True)
    name = context.find(plugin, (".obj",))
    with builder.files.reading(name) as path:
        own = _material_names(path) if not bsdfs or bsdfs[0][0] else set()
    if not own or not (loads_materials or bsdfs) or (bsdfs and bsdfs[0][0] not in own):
        return builder.objects_for(shape, plugin.transform(), surface)
    context.warn("an OBJ file with several materials is read as a model, with its own smoothing")
    replaced = {
        key: builder.material_name(
            Surface(convert_bsdf(context, bsdf), bsdf.id or key), Coordinates(shape.to_uv, IDENTITY)
        )
        for key, bsdf in bsdfs
        if key in own
    }
    model = Shape({"type": "model", "file": name, "materials": replaced})
    return builder.objects_for(model, plugin.transform(), surface._replace(material=None))


def _material_names(path: Path) -> set[str]:
    names = re.findall(rb"(?m)^[ \t]*usemtl[ \t]+([^\r\n]*)", path.read_bytes())
    return {decode(name).strip() for name in names}


def _emission(context: Context, plugin: Plugin) -> Value:
    if plugin.type != "area":
        context.builder.substitute(plugin, "became an `area` emitter")
    plugin.skip("sampling_weight")
    return texture(context, plugin, "radiance", 1, "radiance")


def _surface(context: Context, plugin: Plugin) -> Surface:
    emitters, bsdfs = plugin.children("emitter"), plugin.children("bsdf")
    emission = context.once(_emission, emitters[0]) if emitters else None
    interior = interior_of(context, plugin)
    if subsurfaces := plugin.children("subsurface"):
        return Surface(context.once(subsurface_material, subsurfaces[0]), "subsurface", emission)
    if bsdfs:
        material = convert_bsdf(context, bsdfs[0])
        if plugin.type in _MIRRORING_SHAPES:
            material = materials.with_green_down(material)
        if is_one_sided(bsdfs[0]):
            context.warn("a BSDF that is not `twosided` reflects on its back too")
        return Surface(material, bsdfs[0].id or bsdfs[0].type, emission, interior)
    if context.is_legacy and plugin.children("medium") and not emitters:
        return Surface(materials.INVISIBLE, "null", None, interior)
    return Surface(_BLACK if emitters else _GREY, "default", emission, interior)


def _mesh(context: Context, plugin: Plugin, sides: Sides, is_mirrored: bool) -> Shape:
    builder, name = context.builder, context.find(plugin, (f".{plugin.type}",))
    shading: Shading = "flat" if plugin.flag("face_normals") else "stored or smooth"
    plugin.skip("collapse", "srgb", "load_materials")
    with builder.files.reading(name) as path:
        mesh = None
        if plugin.type == "serialized":
            mesh = read_serialized(path, plugin.integer("shape_index", 0))
        # Without normals, the front follows the winding after the transform.
        if sides.matter and is_mirrored and not (mesh and context.is_legacy):
            has_normals = mesh.normals is not None if mesh else stores_normals(name, path)
            if shading == "flat" or not has_normals:
                sides = sides._replace(are_flipped=not sides.are_flipped)
    if angle := plugin.number("max_smooth_angle", 0, 0, 180):
        shading = "flat"
    if mesh:
        shape = builder.shapes.shaded_mesh(mesh, shading, sides, name)
    else:
        shape = builder.shapes.mesh_file(name, shading, sides)
    if angle:
        shape = Shape(builder.shapes.as_model(shape.fields) | {"smooth": angle})
    is_flipped = plugin.flag("flip_tex_coords", plugin.type == "obj")
    return shape._replace(to_uv=FLIP_V) if is_flipped else shape


def _cube() -> TriangleMesh:
    corners = np.array([[int(bit) for bit in code] for code in _CUBE_CORNERS.split()])
    faces = (4 * np.arange(6)[:, None] + [0, 1, 2, 3, 0, 2]).reshape(-1, 3)
    return TriangleMesh(2.0 * corners - 1, faces, uvs=np.tile(_CUBE_UVS, (6, 1)))


def _primitive(context: Context, plugin: Plugin, sides: Sides) -> Shape | None:
    shapes = context.builder.shapes
    match plugin.type:
        case "rectangle":
            quad = {"type": "quad", "corner": [-1, -1, 0], "u": [2, 0, 0], "v": [0, 2, 0]}
            return Shape(quad, matrices.scaling((1, 1, -1)) if sides.are_flipped else IDENTITY)
        case "cube":
            plugin.skip("face_normals")
            return shapes.mesh(_cube(), sides, "cube")
        case "disk":
            return shapes.standard(tessellation.disk, sides)._replace(to_uv=_DISK_UV)
        case "sphere":
            sphere = shapes.sphere(plugin.positive("radius", 1), sides)
            center = matrices.translation(plugin.numbers("center", (0, 0, 0)))
            return Shape(sphere.fields, chain(center, sphere.to_object), FLIP_V)
        case "cylinder":
            start, radius = plugin.numbers("p0", (0, 0, 0)), plugin.positive("radius", 1)
            axis = plugin.numbers("p1", (0, 0, 1)) - start
            if not length(axis):
                raise plugin.error("p1", "equals p0")
            x = _perpendicular(unit(axis))
            frame = matrices.from_axes(x * radius, cross(unit(axis), x) * radius, axis, start)
            return shapes.standard(tessellation.cylinder, sides)._replace(to_object=frame)
    return None


def _perpendicular(axis: np.ndarray) -> np.ndarray:
    """Return the first axis of Mitsuba's frame about a unit vector (Duff et al. 2017)."""
    x, y, z = axis
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    return np.array([1 + sign * x * x * a, sign * x * y * a, -sign * x])
