"""Converts the geometry of pbrt's shapes."""

import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common import tessellation
from rayfarm_core.converters.common.files import read_gzip
from rayfarm_core.converters.common.matrices import scaling
from rayfarm_core.converters.common.meshes import TriangleMesh
from rayfarm_core.converters.common.parameters import Parameters
from rayfarm_core.converters.common.shapes import Shape, Sides
from rayfarm_core.converters.common.tessellation import PROFILE_STEPS, profile_of, revolved
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.geometry.subdivision import loop_surface
from rayfarm_core.importers.limits import check_count

MAX_SUBDIVIDED_TRIANGLES = 50_000_000
_PATCH_TRIANGLES = [[0, 1, 3], [0, 3, 2]]  # Its corners are (0, 0), (1, 0), (0, 1) and (1, 1).


def convert_geometry(context: Context, given: Parameters, sides: Sides) -> Shape | None:
    shapes = context.builder.shapes
    degrees = min(given.number("phimax", 360, 1e-3), 360)
    match given.type:
        case "trianglemesh" | "bilinearmesh":
            return shapes.mesh(_listed_mesh(context, given), sides, "mesh")
        case "plymesh":
            return _ply_mesh(context, given, sides)
        case "loopsubdiv":
            return shapes.mesh(_subdivided(given), sides, "subdivided")
        case "heightfield":
            return shapes.mesh(_height_field(given), sides, "heightfield")
        case "sphere":
            radius = given.positive("radius", 1)
            ends = sorted([given.number("zmin", -radius), given.number("zmax", radius)])
            if ends[0] <= -radius and ends[1] >= radius and degrees == 360:
                return shapes.sphere(radius, sides)
            bottom, top = deterministic_math.acos(np.divide(ends, radius)) * (180 / math.pi)
            zone = shapes.standard(tessellation.sphere, sides, bottom, top, degrees)
            return zone._replace(to_object=scaling(radius))
        case "disk":
            radii = given.positive("radius", 1), given.number("innerradius", 0, 0)
            return shapes.standard(
                tessellation.disk, sides, *radii, given.number("height", 0), degrees
            )
        case "cylinder":
            ends = sorted([given.number("zmin", -1), given.number("zmax", 1)])
            radius = given.positive("radius", 1)
            return shapes.standard(tessellation.cylinder, sides, radius, *ends, degrees)
        case "cone" | "paraboloid" | "hyperboloid":
            return shapes.mesh(revolved(_profile(given), degrees), sides, given.type)
    context.builder.substitute(given)
    return None


def _profile(given: Parameters) -> np.ndarray:
    if given.type == "hyperboloid":
        start, end = given.numbers("p1", (0, 0, 0)), given.numbers("p2", (1, 1, 1))
        return start + (end - start) * PROFILE_STEPS[:, None]
    radius = given.positive("radius", 1)
    if given.type == "cone":
        return profile_of(radius * (1 - PROFILE_STEPS), given.number("height", 1) * PROFILE_STEPS)
    bottom, top = given.number("zmin", 0, 0), given.positive("zmax", 1)
    heights = bottom + (top - bottom) * PROFILE_STEPS
    return profile_of(radius * np.sqrt(heights / top), heights)


def _listed_mesh(context: Context, given: Parameters) -> TriangleMesh:
    given.skip("S", "faceIndices", "discarddegenerateUVs")
    positions, corners = given.rows("P", 3), 3 if given.type == "trianglemesh" else 4
    is_single = "indices" not in given and len(positions) == corners
    faces = np.arange(corners)[None] if is_single else given.rows("indices", corners)
    name = given.first_of("st", "uv")
    uvs = given.rows(name, 2)[: len(positions)] if name in given else None
    if corners == 4:
        context.warn("each bilinear patch became two triangles")
        faces = faces[:, _PATCH_TRIANGLES].reshape(-1, 3)
        if uvs is None and len(positions) == 4:
            uvs = np.array([(0.0, 0), (1, 0), (0, 1), (1, 1)])
    return TriangleMesh(positions, faces, given.rows("N", 3) if "N" in given else None, uvs)


def _ply_mesh(context: Context, given: Parameters, sides: Sides) -> Shape:
    builder, name = context.builder, context.find(given, "filename", (".ply", ".gz"))
    given.skip("discarddegenerateUVs", "edgelength")
    if not name.lower().endswith(".gz"):
        return builder.shapes.mesh_file(name, "stored or flat", sides)
    with builder.files.reading(name) as path:
        unpacked = builder.files.new_stem(name).with_suffix(".ply")
        unpacked.write_bytes(read_gzip(path))
        if sides.matter:
            return builder.shapes.copy_of_file(unpacked.name, unpacked, "stored or flat", sides)
    return Shape({"type": "model", "file": builder.files.name_of(unpacked)})


def _subdivided(given: Parameters) -> TriangleMesh:
    control = TriangleMesh(given.rows("P", 3), given.rows("indices", 3)).checked()
    levels = given.integer(given.first_of("levels", "nlevels"), 3, 0, 64)
    check_count(len(control.faces) * 4**levels, MAX_SUBDIVIDED_TRIANGLES, "subdivided triangles")
    surface = loop_surface(control.positions, control.faces, levels)
    return TriangleMesh(surface["positions"], surface["faces"], surface["normals"])


def _height_field(given: Parameters) -> TriangleMesh:
    columns, rows, heights = (
        given.integer("nu", 2, 2),
        given.integer("nv", 2, 2),
        given.rows("Pz", 1),
    )
    if len(heights) != rows * columns:
        raise given.error("Pz", f"has {len(heights):,} heights for {rows * columns:,} points")
    y, x = np.indices((rows, columns))
    points = x / (columns - 1), y / (rows - 1), heights.reshape(rows, columns)
    return tessellation.grid(np.stack(points, axis=-1))
