"""The table of the scene format's shapes: how each type becomes a mesh and its instances."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import shapes, transforms
from rayfarm_core.resources import Mesh
from rayfarm_core.scene import objects


class ShapeType(NamedTuple):
    """Each function takes objects of the row's class."""

    instance_key: Callable[[Any], Hashable]  # Objects with equal keys share one mesh.
    tessellate: Callable[[Any], shapes.MeshArrays] | None  # None is the exact unit sphere.
    # For a shared unit mesh: the (n, 4, 4) matrices that size and place it, for n objects.
    to_object: Callable[[Sequence[Any]], Floats] | None = None
    authored: bool = False  # Whether its triangles are the user's own, which reports count.
    is_planar: bool = False  # Beside a model, framing takes it for a floor, a wall or a light.
    # From its mesh to the space of its textures, if keying its position would move it through that.
    texture_space: Callable[[Any], Floats] | None = None


def _about(origin: Any, scale: float = 1.0) -> Floats:
    return transforms.scale_and_translate(np.array([scale]), -np.array([origin], float))[0]


def _disk_texture_space(disk: objects.Disk) -> Floats:
    """As if it faced +Y, so that a pattern turns with its normal."""
    return _disk_matrices([objects.Disk(radius=disk.radius)])[0]


def _sphere_matrices(spheres: Sequence[objects.Sphere]) -> Floats:
    numbers = np.array([(sphere.radius, *sphere.center) for sphere in spheres])
    return transforms.scale_and_translate(numbers[:, 0], numbers[:, 1:])


def _disk_matrices(disks: Sequence[objects.Disk]) -> Floats:
    numbers = np.array([(disk.radius, *disk.center, *disk.normal) for disk in disks])
    matrices = transforms.scale_and_translate(numbers[:, 0], numbers[:, 1:4])
    z = deterministic_math.unit(numbers[:, 4:])
    x = deterministic_math.unit(deterministic_math.cross(np.array([0.0, 1.0, 0.0]), z))
    x[deterministic_math.length(x) < 0.5] = 1, 0, 0  # It faces straight up or down.
    matrices[:, :3, :3] = np.stack([x, deterministic_math.cross(z, x), z], 2) * numbers[:, :1, None]
    return matrices


def _inline_arrays(mesh: objects.Mesh) -> shapes.MeshArrays:
    return {
        "positions": mesh.vertices,
        "faces": mesh.faces,
        "normals": mesh.normals,
        "uvs": mesh.uvs,
    }


SHAPE_TYPES: dict[type, ShapeType] = {
    objects.Sphere: ShapeType(
        lambda sphere: (),
        None,
        _sphere_matrices,
        texture_space=lambda sphere: _about((0, 0, 0), sphere.radius),
    ),
    objects.Quad: ShapeType(
        lambda quad: (quad.corner, quad.u, quad.v),
        lambda quad: shapes.quad(quad.corner, quad.u, quad.v),
        is_planar=True,
        texture_space=lambda quad: _about(quad.corner),
    ),
    objects.Disk: ShapeType(
        lambda disk: (),
        lambda disk: shapes.upright_disk(),
        _disk_matrices,
        is_planar=True,
        texture_space=_disk_texture_space,
    ),
    objects.Box: ShapeType(
        lambda box: (box.min, box.max),
        lambda box: shapes.box(box.min, box.max),
        texture_space=lambda box: _about(np.add(box.min, box.max) / 2),
    ),
    # Comparing arrays here would be slow. Equal meshes still get equal keys from `make_mesh`.
    objects.Mesh: ShapeType(id, _inline_arrays, authored=True),
}


def make_mesh(arrays: shapes.MeshArrays) -> Mesh:
    """Make a mesh whose key is a hash of its arrays."""
    positions, faces, normals, uvs = given = [
        arrays.get(name) for name in ("positions", "faces", "normals", "uvs")
    ]
    assert positions is not None and faces is not None
    digest = hashlib.sha256(repr([a if a is None else a.shape for a in given]).encode())
    for array in given:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return Mesh(
        f"shape:{digest.hexdigest()}",
        positions,
        faces.astype(np.int32, copy=False),
        None if normals is None else normals.astype(np.float32, copy=False),
        () if uvs is None else (uvs.astype(np.float32, copy=False),),
    )
