"""Estimates a frame's peak memory, beyond the renderer's own. `benchmarks/memory.py` checks it."""

import math
from collections import Counter
from pathlib import Path

from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.resources import Image, Mesh

# Bytes of the compiled scene, and of what compiling it needs for a while.
_VERTEX, _VERTEX_ATTRIBUTES = 32, 48
_TRIANGLE, _TRIANGLE_IN_BVH_BUILD = 65, 60
_EMISSIVE_TRIANGLE = 870
_INSTANCE = 1250
_TRANSFORM_KEY, _VERTEX_KEY = 600, 24  # For motion blur.
_SAMPLING_CELL = 20
_PER_BYTE_OF_TEXT = 7  # While a parser reads a text format.

# A sun is a few texels wide, so HDR maps are sampled at a finer resolution than 8-bit ones.
_MAX_HDR_CELLS, _MAX_UNREDUCED_INTEGER_TEXELS = 4096 * 2048, 2048 * 1024


def sampling_grid_shape(image: Image) -> tuple[int, int]:
    """Return the height and width at which an environment map is importance sampled.

    A large map's grid is coarser than the map, which keeps the grid under a third of its memory.
    """
    height, width = image.texels.shape[:2]
    if image.texels.dtype.kind == "f":
        factor = math.isqrt((height * width - 1) // _MAX_HDR_CELLS) + 1
    else:
        factor = 4 if height * width > _MAX_UNREDUCED_INTEGER_TEXELS else 1
    return max(height // factor, 1), max(width // factor, 1)


def estimate_memory(world: World, assets: FrameAssets) -> int:
    images = [image for model in assets.models.values() for image in model.images.values()]
    images += filter(None, [*world.images.values(), world.environment.image])
    texels = sum({image.key: image.texels.nbytes for image in images}.values())
    voxels = [*{grid.key: grid.values.nbytes for grid in world.grids.values()}.values()]
    texels += sum(voxels) * min(len(voxels), 2)  # Several grids are copied into one array.
    if environment := world.environment.image:
        texels += _SAMPLING_CELL * math.prod(sampling_grid_shape(environment))
    parsing = max((_parser_bytes(assets.files[file].path) for file in assets.models), default=0)
    return max(texels + _geometry_bytes(world), parsing)


def _geometry_bytes(world: World) -> int:
    meshes: dict[str, Mesh] = {}
    uses: Counter[str] = Counter()
    total = 0
    for each in world.instance_sets:
        total += _INSTANCE * len(each.to_world) + _motion_bytes(each)
        if mesh := each.mesh:
            meshes[mesh.key] = mesh
            uses[mesh.key] += len(each.to_world) + each.moves
            if each.shader.is_emissive:
                total += _EMISSIVE_TRIANGLE * len(mesh.faces) * len(each.to_world)
    # Meshes that are used once share one BVH. The others' are built one after another.
    shared_bvh = sum(len(mesh.faces) for key, mesh in meshes.items() if uses[key] == 1)
    largest_bvh = max([shared_bvh, *(len(mesh.faces) for mesh in meshes.values())])
    return total + sum(map(_mesh_bytes, meshes.values())) + _TRIANGLE_IN_BVH_BUILD * largest_bvh


def _motion_bytes(instances: InstanceSet) -> int:
    motion, mesh, total = instances.motion, instances.mesh, 0
    if motion and motion.displacements is not None:
        total += _TRANSFORM_KEY * math.prod(motion.displacements.shape[:2])
    if motion and mesh and motion.vertex_offsets is not None:
        key = (_VERTEX + _VERTEX_KEY) * len(mesh.positions) + _TRIANGLE * len(mesh.faces)
        total += key * len(motion.vertex_offsets)
    return total


def _mesh_bytes(mesh: Mesh) -> int:
    arrays = mesh.positions, mesh.faces, mesh.normals, mesh.colors, mesh.tangents, *mesh.uvs
    imported = sum(array.nbytes for array in arrays if array is not None)
    has_attributes = mesh.colors is not None or mesh.tangents is not None or len(mesh.uvs) > 1
    vertex = _VERTEX + _VERTEX_ATTRIBUTES * has_attributes
    return imported + vertex * len(mesh.positions) + _TRIANGLE * len(mesh.faces)


def _parser_bytes(path: Path) -> int:
    """Binary formats take less memory to parse than to compile, so only text counts."""
    size = path.stat().st_size
    if size < 1 << 20:
        return 0
    with path.open("rb") as file:
        return 0 if b"\0" in file.read(1 << 16) else _PER_BYTE_OF_TEXT * size
