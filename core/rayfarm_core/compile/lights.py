"""The table of lights: emissive faces and spheres, the scene's lights, and the environment."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.kernel.integrators.light_groups import LIGHT_GROUP_BITS
from rayfarm_core.kernel.lights import FIRST_OPTIONAL_TYPE, LIGHT_TYPES, area, environment, sphere
from rayfarm_core.kernel.lights.area import PARALLELOGRAM, TWO_SIDED, VARYING
from rayfarm_core.kernel.lights.interface import HIDDEN_FROM_PATHS, LIGHT, RAY_OFFSET, LightType
from rayfarm_core.kernel.lights.profile import ProfileEntry, pack_profile
from rayfarm_core.kernel.shapes.ray import INDIRECT_RAY
from rayfarm_core.kernel.textures.shader import ALPHA_TESTED, EMISSIVE_BACK
from rayfarm_core.scene import MultiplyTexture, Texture
from rayfarm_core.scene.textures import BaseTexture, upper_bound

from .geometry import Geometry
from .light_groups import light_group_flags
from .meshes import CompiledMesh, MeshCopies, bake
from .moving_lights import (
    MovingLights,
    keyed_lights,
    moving_spheres,
    moving_triangles,
    store_light_motion,
)
from .render_space import RenderSpace
from .shaders import ShaderTable
from .struct import Array, KernelStruct
from .texels import linear_colors
from .unindexed import pair_triangles

# Barycentrics at which a textured triangle's mean emission is estimated.
_PROBES = np.array([(2, 2, 2), (4, 1, 1), (1, 4, 1), (1, 1, 4)]) / 6
_REACHES = np.array([each.reach for each in LIGHT_TYPES])


class LightTable(NamedTuple):
    records: Array  # LIGHTs, in the order of their Reach. The environment's is always there.
    mean_emission: Array  # Over the channels, and over the texture.
    owner: Array  # Rises by one from each object or light to the next.
    sweeps: Array | None = None  # Where each light that MOVES goes, if any does.

    @property
    def reach(self) -> Array:
        return _REACHES[self.records["type"]]

    def power(self, scene_radius: float) -> Array:
        """The power that each light sends into a scene of this radius."""
        factors = np.zeros(len(self.records))
        for light_type, rows, records in by_type(self.records):
            factors[rows] = light_type.power(records, scene_radius)
        return self.mean_emission * factors


def by_type(records: Array) -> Iterator[tuple[LightType, Array, Array]]:
    """Yield each type that is present, a mask of its rows, and those rows with its own fields."""
    for index, light_type in enumerate(LIGHT_TYPES):
        if (rows := records["type"] == index).any():
            yield light_type, rows, records[rows].view(light_type.record)


def _new_records(light_type: LightType, count: int) -> Array:
    records = np.zeros(count, light_type.record)
    records["type"] = [each is light_type for each in LIGHT_TYPES].index(True)
    return records


def list_lights(
    scene: KernelStruct,
    world: World,
    geometry: Geometry,
    shaders: ShaderTable,
    space: RenderSpace,
    mean_environment_radiance: float,
) -> LightTable:
    faces, moving = _area_lights(scene, world, geometry, shaders, space)
    spheres = _sphere_lights(geometry, shaders, len(faces.records))
    lights: list[Any] = [*world.lights, *filter(None, [world.environment.sun])]
    order = sorted(range(len(lights)), key=lambda index: _type_of(lights[index]).reach)
    profiles = _store_profiles(scene, world)
    last = _new_records(environment.TYPE, 1)
    last["emission"] = mean_environment_radiance
    last["flags"] = light_group_flags(world, world.environment.light_group)
    others = np.concatenate(
        [spheres, *(_pack(world, lights[n], space, profiles) for n in order), last]
    )
    scene.set(has_optional_lights=(others["type"] >= FIRST_OPTIONAL_TYPE).any())
    records = np.concatenate([faces.records, others])
    moving += _moving_spheres(geometry, shaders, records)
    for row, index in enumerate(order, len(faces.records) + len(spheres)):
        if keys := [_pack(world, key, space, profiles) for key in world.light_keys.get(index, ())]:
            moving.append(keyed_lights(np.array([row]), np.array(keys)))
    return LightTable(
        records=records,
        sweeps=store_light_motion(scene, records, moving) if moving else None,
        mean_emission=np.r_[faces.mean_emission, others["emission"].mean(axis=1, dtype=float)],
        owner=np.r_[faces.owner, faces.owner.max(initial=-1) + 1 + np.arange(len(others))],
    )


def _store_profiles(scene: KernelStruct, world: World) -> dict[str, ProfileEntry]:
    entries, tables, start = {}, [np.zeros(0, np.float32)], 0
    for file, values in world.light_profiles.items():
        entries[file], table = pack_profile(values, start)
        tables.append(table)
        start += len(table)
    scene.set(light_profiles=np.concatenate(tables))
    return entries


def _type_of(light: Any) -> LightType:
    named = (each for each in reversed(LIGHT_TYPES) if light.type in each.packers)
    return next(each for each in named if each.accepts(light))


def _pack(world: World, light: Any, space: RenderSpace, profiles: dict[str, ProfileEntry]) -> Array:
    light_type = _type_of(light)
    record = _new_records(light_type, 1)
    light_type.packers[light.type](record, light, space, profiles)
    owner = world.environment if light is world.environment.sun else light
    record["flags"] |= light_group_flags(world, owner.light_group)
    return record.view(LIGHT)


def _shader_flags(shaders: ShaderTable, rows: Array) -> Array:
    is_hidden = shaders.table["hidden_from"][rows] & INDIRECT_RAY != 0
    return is_hidden * HIDDEN_FROM_PATHS | shaders.table["header"]["flags"][rows] & LIGHT_GROUP_BITS


def _area_lights(
    scene: KernelStruct, world: World, geometry: Geometry, shaders: ShaderTable, space: RenderSpace
) -> tuple[LightTable, list[MovingLights]]:
    """List the lights of the baked faces, and then those of each mesh that moves."""
    emitters = [each for each in geometry.baked_sets if shaders.is_light(each.shader)]
    table, light_of_face = _face_lights(world, geometry.baked, emitters, shaders)
    scene.set(light_of_face=light_of_face)
    tables, moving, count, owners = [table], [], len(table.records), table.owner.max(initial=-1) + 1
    for each, instances, numbers in geometry.moving_sets():
        if not (each.mesh and shaders.is_light(each.shader)):
            continue
        matrices = space.matrices(each.to_world)
        mesh = CompiledMesh(
            *bake([MeshCopies(each.mesh, matrices, shaders.index(each.shader))]), None, {}
        )
        table, size = _face_lights(world, mesh, [each], shaders)[0], len(each.mesh.faces)
        records = table.records.view(area.TYPE.record)
        records["index"], records["instance"] = records["index"] % size, numbers.repeat(size)
        records["ray_offset"] += instances.rows["ray_offset"].repeat(size)
        geometry.instances["light"][numbers] = count + size * np.arange(len(numbers))
        moving.append(moving_triangles(count, each.mesh.faces, instances))
        tables.append(table._replace(owner=table.owner + owners))
        count, owners = count + len(records), owners + len(numbers)
    columns = zip(*(table[:3] for table in tables), strict=True)
    return LightTable(*map(np.concatenate, columns)), moving


def _face_lights(
    world: World, mesh: CompiledMesh, emitters: list[InstanceSet], shaders: ShaderTable
) -> tuple[LightTable, Array]:
    """Make a light of each emissive face, or of each still pair that is a parallelogram.

    The emitters' faces come first in `mesh`. Also return the light of each.
    """
    sizes = [len(each.mesh.faces) for each in emitters if each.mesh for _ in each.to_world]
    faces, owner = mesh.faces[: sum(sizes)], np.repeat(np.arange(len(sizes)), sizes)
    header = shaders.table["header"][faces["shader"]]
    is_textured = shaders.has_varying_emission[faces["shader"]]
    varies = is_textured | (header["flags"] & ALPHA_TESTED != 0)
    a, b, c = mesh.vertices["position"][faces["indices"].T].astype(float)
    may_pair = ~varies[1:] & (owner[1:] == owner[:-1]) & (not any(each.motion for each in emitters))
    u, v, is_quad = pair_triangles(a, b, c, may_pair)
    kept = ~np.roll(is_quad, 1)

    records, normal = _new_records(area.TYPE, len(faces)), deterministic_math.cross(u, v)
    quad_area, two_sided = deterministic_math.length(normal), header["flags"] & EMISSIVE_BACK != 0
    records["index"], records["emission"] = np.arange(len(faces)), header["emission"]
    records["position"], records["edge_u"], records["edge_v"] = a, u, v
    records["normal"] = deterministic_math.unit(normal)
    records["area"] = quad_area * np.where(is_quad, 1, 0.5)
    records["flags"] = is_quad * PARALLELOGRAM | two_sided * TWO_SIDED | varies * VARYING
    records["flags"] |= _shader_flags(shaders, faces["shader"])
    longest = np.maximum(deterministic_math.length(u), deterministic_math.length(v))
    aspect = np.minimum(longest * longest / np.maximum(quad_area, 1e-300), 64)
    records["ray_offset"] = RAY_OFFSET * (deterministic_math.length(a) + longest * aspect)

    emission, first = header["emission"].mean(axis=1, dtype=float), 0
    for each in emitters:
        count = len(each.to_world) * len(each.mesh.faces if each.mesh else ())
        span = slice(first, first := first + count)
        if isinstance(each.shader.emission, BaseTexture):
            emission[span] *= _mean_factor(world, mesh, each.shader.emission, faces[span])
    table = LightTable(records[kept].view(LIGHT), emission[kept], owner[kept])
    return table, np.r_[kept.cumsum() - 1, 0].astype(np.int32)


def _mean_factor(world: World, mesh: CompiledMesh, texture: Any, faces: Array) -> Any:
    """Estimate, for each face, what a texture multiplies its shader's `emission` by."""

    def mean(value: Any) -> Any:
        if isinstance(value, Texture) and value.file in world.images:
            return _mean_texel(world, mesh, value, faces) * math.fsum(value.scale) / 3
        if isinstance(value, MultiplyTexture):
            return mean(value.a) * mean(value.b)
        if hasattr(value, "a"):
            return (mean(value.a) + mean(value.b)) / 2
        return math.fsum(upper_bound(value)) / (6 if isinstance(value, BaseTexture) else 3)

    if not isinstance(texture, Texture):
        return mean(texture)
    return _mean_texel(world, mesh, texture, faces) if texture.file in world.images else 0.5


def _mean_texel(world: World, mesh: CompiledMesh, texture: Texture, faces: Array) -> Array:
    """Estimate it from a few texels of each face. It is never 0, so it only affects the noise."""
    texels = world.images[texture.file].texels
    source = mesh.attributes if texture.uv_set and mesh.attributes is not None else mesh.vertices
    uvs = deterministic_math.matmul(_PROBES, source["uv"][faces["indices"]])
    matrix = np.array(texture.uv_matrix())
    x, y = np.moveaxis((deterministic_math.matmul(uvs, matrix[:, :2].T) + matrix[:, 2]) % 1, -1, 0)
    height, width = texels.shape[:2]
    probes = texels[((1 - y) * (height - 1) + 0.5).astype(int), (x * (width - 1) + 0.5).astype(int)]
    overall = linear_colors(texels[:: height // 64 + 1, :: width // 64 + 1]).mean(dtype=float)
    return linear_colors(probes).mean(axis=(1, 2), dtype=float) + 0.1 * overall + 1e-4


def _sphere_lights(geometry: Geometry, shaders: ShaderTable, first_light: int) -> Array:
    sets = geometry.instanced_sets
    emits = [not each.mesh and shaders.is_light(each.shader) for each in sets]
    indices = 1 + np.flatnonzero(np.repeat(emits, [len(each.to_world) for each in sets]))
    geometry.instances["light"][indices] = first_light + np.arange(len(indices))
    spheres, records = geometry.instances[indices], _new_records(sphere.TYPE, len(indices))
    records["emission"] = shaders.table["header"]["emission"][spheres["shader"]]
    records["flags"] = _shader_flags(shaders, spheres["shader"])
    records["position"], records["ray_offset"] = spheres["world_offset"], spheres["ray_offset"]
    records["radius"] = deterministic_math.length(spheres["to_world"][:, 0])
    return records.view(LIGHT)


def _moving_spheres(
    geometry: Geometry, shaders: ShaderTable, records: Array
) -> Iterator[MovingLights]:
    for each, instances, numbers in geometry.moving_sets():
        if not each.mesh and shaders.is_light(each.shader):
            rows = geometry.instances["light"][numbers]
            yield moving_spheres(rows, records[rows].view(sphere.TYPE.record), instances)
