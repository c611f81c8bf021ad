"""List everything that gives light: glowing faces and spheres, punctual lights, and the sky."""

import math
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import World
from rayfarm_core.kernel import lights
from rayfarm_core.kernel.lights import patch
from rayfarm_core.kernel.lights.interface import LIGHT
from rayfarm_core.kernel.surfaces.looks import CUT_OUT, GLOWS_BEHIND
from rayfarm_core.scene import Texture

from .geometry import Geometry
from .looks import LookTable
from .loose import pair_up
from .struct import Array, KernelStruct
from .texels import linear_colors
from .units import Units

CLEARANCE = 2.0**-20  # Of a light, as a share of its size and its reach from the origin.
_PROBES = np.array([(2, 2, 2), (4, 1, 1), (1, 4, 1), (1, 1, 4)]) / 6  # Of a textured triangle.


class Emitters(NamedTuple):
    table: Array  # By kind, in the order of lights.KINDS.
    brightness: Array  # The mean of each one's emission, with its texture.
    owner: Array  # Rises by one from each object to the next.


def list_emitters(
    scene: KernelStruct,
    world: World,
    geometry: Geometry,
    looks: LookTable,
    units: Units,
    sky: float,
) -> Emitters:
    patches = _patches(scene, world, geometry, looks)
    punctual = sorted(
        (_punctual(light, units) for light in world.lights), key=lambda row: row["kind"][0]
    )
    last = np.zeros(1, LIGHT)  # Even a black sky is listed, so that there is always a light.
    last["kind"], last["emission"] = lights.SKY, sky
    others = np.concatenate([_spheres(geometry, looks, len(patches.table)), *punctual, last])
    owners = patches.owner.max(initial=-1) + 1 + np.arange(len(others))
    brightness = np.r_[patches.brightness, others["emission"].mean(axis=1, dtype=float)]
    return Emitters(
        np.concatenate([patches.table, others]), brightness, np.r_[patches.owner, owners]
    )


def _patches(scene: KernelStruct, world: World, geometry: Geometry, looks: LookTable) -> Emitters:
    lamps = [p for p in geometry.flat_placements if looks.is_lamp(p.shader)]
    sizes = [len(p.mesh.faces) for p in lamps if p.mesh for _ in p.to_world]
    faces, owner = geometry.flat.faces[: sum(sizes)], np.repeat(np.arange(len(sizes)), sizes)
    rows = looks.table[["header", "emission_texture"]]
    header = rows["header"][faces["look"]]
    uneven = (header["flags"] & CUT_OUT != 0) | (rows["emission_texture"][faces["look"]] >= 0)
    a, b, c = geometry.flat.vertices["position"][faces["corners"].T].astype(float)
    u, v, is_whole = pair_up(a, b, c, ~uneven[1:] & (owner[1:] == owner[:-1]))
    kept = ~np.roll(is_whole, 1)
    scene.set(light_of_face=np.r_[kept.cumsum() - 1, 0].astype(np.int32))

    table, normal = np.zeros(len(faces), LIGHT), deterministic_math.cross(u, v)
    table["kind"], table["face"], table["emission"] = (
        lights.PATCH,
        np.arange(len(faces)),
        header["emission"],
    )
    table["position"], table["edge_u"], table["edge_v"], table["axis"] = (
        a,
        u,
        v,
        deterministic_math.unit(normal),
    )
    table["size"] = deterministic_math.length(normal) * np.where(is_whole, 1, 0.5)
    two_sided = header["flags"] & GLOWS_BEHIND != 0
    table["flags"] = (
        is_whole * patch.PARALLELOGRAM | two_sided * patch.TWO_SIDED | uneven * patch.UNEVEN
    )
    longest = np.maximum(deterministic_math.length(u), deterministic_math.length(v))
    thinness = np.minimum(
        longest * longest / np.maximum(deterministic_math.length(normal), 1e-300), 64
    )
    table["clearance"] = CLEARANCE * (deterministic_math.length(a) + longest * thinness)

    brightness, first = header["emission"].mean(axis=1, dtype=float), 0
    for p in lamps:
        span = slice(first, first := first + len(p.to_world) * len(p.mesh.faces if p.mesh else ()))
        if isinstance(p.shader.emission, Texture):
            brightness[span] *= _texture_brightness(world, geometry, p.shader.emission, faces[span])
    return Emitters(table[kept], brightness[kept], owner[kept])


def _texture_brightness(world: World, geometry: Geometry, texture: Texture, faces: Array) -> Array:
    """A guess from a few texels of each face. It is never 0, so it only decides the noise."""
    texels, flat = world.images[texture.file].texels, geometry.flat
    source = flat.extras if texture.uv_set and flat.extras is not None else flat.vertices
    uvs = deterministic_math.matmul(_PROBES, source["uv"][faces["corners"]])
    matrix = np.array(texture.uv_matrix())
    x, y = np.moveaxis((deterministic_math.matmul(uvs, matrix[:, :2].T) + matrix[:, 2]) % 1, -1, 0)
    height, width = texels.shape[:2]
    probes = texels[((1 - y) * (height - 1) + 0.5).astype(int), (x * (width - 1) + 0.5).astype(int)]
    overall = linear_colors(texels[:: height // 64 + 1, :: width // 64 + 1]).mean(dtype=float)
    return linear_colors(probes).mean(axis=(1, 2), dtype=float) + 0.1 * overall + 1e-4


def _spheres(geometry: Geometry, looks: LookTable, first_light: int) -> Array:
    glows = [not p.mesh and looks.is_lamp(p.shader) for p in geometry.instanced]
    numbers = 1 + np.flatnonzero(np.repeat(glows, [len(p.to_world) for p in geometry.instanced]))
    geometry.instances["light"][numbers] = first_light + np.arange(len(numbers))
    spheres, table = geometry.instances[numbers], np.zeros(len(numbers), LIGHT)
    table["kind"], table["emission"] = (
        lights.SPHERE,
        looks.table["header"]["emission"][spheres["look"]],
    )
    table["position"], table["clearance"] = spheres["world_offset"], spheres["clearance"]
    table["size"] = deterministic_math.length(spheres["to_world"][:, 0])
    return table


def _punctual(light: Any, units: Units) -> Array:
    row = np.zeros(1, LIGHT)
    if light.type == "directional":
        row["kind"], row["axis"] = lights.SUN, -deterministic_math.unit(light.direction)
        row["emission"], row["size"] = light.irradiance, _cap_height(light.angular_diameter / 2)
        return row
    row["kind"], row["position"] = lights.SPOT, units.point(light.position)
    row["emission"] = np.minimum(np.multiply(light.intensity, units.scale * units.scale), 1e36)
    row["clearance"] = 2 * CLEARANCE * (deterministic_math.length(row["position"]) + units.radius)
    row["axis"], row["size"], row["edge_u"] = (0, 0, 1), 2, (-2, 1, 0)
    if light.type == "spot":
        outer, inner = _cap_height(light.outer_angle), _cap_height(light.inner_angle)
        row["axis"], row["size"] = deterministic_math.unit(light.direction), outer
        row["edge_u"] = 1 - outer, 1 / max(outer - inner, 1e-7), 0
    return row


def _cap_height(degrees: float) -> float:
    sine = deterministic_math.sin_degrees(degrees / 2)
    return 2 * sine * sine


def power(emitters: Emitters, radius: float) -> Array:
    """What each sends into a scene of this radius."""
    table, disk = emitters.table, math.pi * radius * radius
    size, sides = table["size"].astype(float), 1 + (table["flags"] & patch.TWO_SIDED != 0)
    extent = [math.pi * size * sides, 4 * math.pi * math.pi * size * size, 2 * math.pi * size]
    return emitters.brightness * np.choose(table["kind"], [*extent, disk, 4 * math.pi * disk])
