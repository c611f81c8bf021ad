"""Converts Volume objects, whose grids are OpenVDB's, and the domains of smoke simulations."""

import importlib
import importlib.util
import math
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ..context import Array, Export
from ..options import Json
from .evaluate import can_compute, evaluate
from .graph import Link, Node, Value, links_in
from .materials import read_material
from .media import Coefficients, Warn, bake_grid, box_matrix, coefficients_of, medium
from .slot_baker import reads_world
from .substitutions import for_object

MAX_VOXELS = 1 << 24  # A larger grid is averaged down.
# The center and half size of a texture space in which Generated and Object coordinates agree.
_OBJECT_SPACE: Any = (0.5,) * 3, (0.5,) * 3
_DENSITY = Link(Node("Attribute", {}, {"attribute_name": "density"}), "Fac", "VALUE")
_DEFAULT_SHADER = Link(
    Node(
        "AddShader",
        {
            name: Link(Node(kind, {"Color": (0.5,) * 3, "Density": _DENSITY}), "Volume", "SHADER")
            for name, kind in (("Shader", "VolumeScatter"), ("Shader_001", "VolumeAbsorption"))
        },
    ),
    "Shader",
    "SHADER",
)


class Grids(NamedTuple):
    """Arrays of one shape, indexed [z, y, x, channel], that fill a box."""

    arrays: dict[str, Array]
    low: Array
    high: Array
    to_object: Array


def export_volume(export: Export, obj: Any) -> Callable[[], list[Json]]:
    """Read the grids of an evaluated Volume object or smoke domain.

    Return a function that gives the objects that show it, in its own space. That one may bake.
    """
    warn = partial(export.warn, obj.original)
    material = next((slot.material.original for slot in obj.material_slots if slot.material), None)
    shader = read_material(export, material).volume if material else _DEFAULT_SHADER
    if shader is None:
        warn("its material has no volume shader, so it does not show")
        return list
    shader = for_object(shader, export, obj, material)

    def coefficients(names: set[str]) -> Coefficients:
        return coefficients_of(shader, names, warn)

    read = _read_openvdb if obj.type == "VOLUME" else _read_smoke
    if not (grids := read(obj, coefficients, warn)):
        return list
    matrix, scale = obj.matrix_world.copy(), 1.0
    if obj.type == "VOLUME" and obj.data.render.space == "OBJECT":
        scale = max(np.linalg.norm(np.array(matrix)[:3, :3].sum(axis=1)) / math.sqrt(3), 1e-12)
    space = _OBJECT_SPACE
    if obj.type != "VOLUME":
        space = tuple(obj.data.texspace_location), tuple(obj.data.texspace_size)
    to_box = grids.to_object @ box_matrix(grids.low, grids.high)

    def bake(link: Link) -> Array:
        placement = matrix if any(map(reads_world, links_in(link))) else Matrix.Identity(4)
        return bake_grid(export, link, to_box, space, placement)

    @cache
    def objects() -> list[Json]:
        *values, anisotropy = coefficients(set(grids.arrays))
        fields = [evaluate(value, partial(_sample, grids, bake, warn)) / scale for value in values]
        # Cycles shades only around the voxels that hold something.
        is_active = np.any([each.any(axis=-1) for each in grids.arrays.values()], axis=0)[..., None]
        fields = [each * is_active if each.any() else each for each in fields]
        if not (interior := medium(export, fields, anisotropy, warn)):
            return []
        box = {"type": "box", "min": grids.low.tolist(), "max": grids.high.tolist()}
        box |= {"material": {"type": "invisible"}, "interior": interior}
        placed = box | {"transform": {"matrix": grids.to_object.tolist()}}
        return [{"type": "group", "objects": [placed]}]

    return objects


def _grid_name(link: Link) -> str | None:
    if link.node.kind == "VolumeInfo":
        return link.output.lower()
    return link.node.settings.get("attribute_name")


def _names_in(values: tuple[Value, ...]) -> list[str]:
    return sorted(filter(None, {_grid_name(link) for link in links_in(*values)})) or ["density"]


def _sample(grids: Grids, bake: Callable[[Link], Array], warn: Warn, link: Link) -> Array | None:
    if name := _grid_name(link):
        values = grids.arrays.get(name, np.zeros(1))
    elif can_compute(link.node):
        return None
    elif any(map(_grid_name, links_in(link))):
        warn(f"its volume's {link.node.kind} node cannot read a grid, and gives 0.5")
        values = np.full(1, 0.5)
    else:
        values = _resampled(bake(link), next(iter(grids.arrays.values())).shape[:3])
    return values.mean(axis=-1, keepdims=True) if link.type == "VALUE" else values


def _resampled(values: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate a grid linearly, at the centers of another's cells."""
    for axis, count in enumerate(shape):
        last = values.shape[axis] - 1
        places = ((np.arange(count) + 0.5) * (last + 1) / count - 0.5).clip(0, last)
        below, above = (values.take(f(places).astype(int), axis) for f in (np.floor, np.ceil))
        shares = (places % 1).astype(np.float32).reshape(-1, *[1] * (3 - axis))
        values = below + (above - below) * shares
    return values


def _openvdb() -> Any:
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    name = next(filter(importlib.util.find_spec, ("openvdb", "pyopenvdb")), None)
    return name and importlib.import_module(name)


def _read_openvdb(obj: Any, coefficients: Any, warn: Warn) -> Grids | None:
    grids = obj.data.grids
    if not grids.load():
        warn(f"its volume cannot be read: {grids.error_message}")
        return None
    if not (openvdb := _openvdb()):
        warn("this Blender has no OpenVDB module for Python, so the volume does not show")
        return None
    names = [name for name in _names_in(coefficients({g.name for g in grids})) if name in grids]
    if not names:
        if len(grids):
            warn(f"its shader reads none of its grids: {', '.join(grid.name for grid in grids)}")
        return None
    with tempfile.TemporaryDirectory() as folder:  # Modifiers may have changed the file's grids.
        path = str(Path(folder, "volume.vdb"))
        grids.save(path)
        read = {name: openvdb.read(path, name) for name in names}
        return _dense({n: g for n, g in read.items() if g.activeVoxelCount()}, warn)


def _dense(grids: dict[str, Any], warn: Warn) -> Grids | None:
    if not grids:
        return None
    transform = grids.get("density", next(iter(grids.values()))).transform
    for name in [name for name, grid in grids.items() if grid.transform != transform]:
        warn(f'its grid "{name}" has voxels of another size, and is left out')
        del grids[name]
    boxes = np.array([grid.evalActiveVoxelBoundingBox() for grid in grids.values()])
    low = boxes[:, 0].min(axis=0) - 1  # A margin, over which the values fall to 0.
    size = boxes[:, 1].max(axis=0) + 2 - low
    step = math.ceil((size.prod(dtype=float) / MAX_VOXELS) ** (1 / 3))
    if step > 1:
        warn(f"its grid of {' x '.join(map(str, size))} voxels is made {step} times coarser")
    x, y, z = counts = -(-size // step)
    arrays = {}
    for name, grid in grids.items():
        channels = (3,) if "vec" in grid.valueTypeName else ()
        arrays[name] = np.empty((z, y, x, *(channels or (1,))), np.float32)
        for index, plane in enumerate(arrays[name]):
            slab = np.zeros((x * step, y * step, step, *channels), np.float32)
            grid.copyToArray(slab, ijk=tuple((low + np.array([0, 0, index * step])).tolist()))
            plane[:] = slab.reshape(x, step, y, step * step, -1).mean(axis=(1, 3)).swapaxes(0, 1)
    origin, to_object = np.array(transform.indexToWorld((0.0, 0.0, 0.0))), np.eye(4)
    axes = [transform.indexToWorld(tuple(axis)) - origin for axis in np.eye(3).tolist()]
    to_object[:3] = np.column_stack([*axes, origin])
    return Grids(arrays, low - 0.5, low - 0.5 + counts * step, to_object)


def _read_smoke(obj: Any, coefficients: Any, warn: Warn) -> Grids | None:
    fluids = (each for each in obj.modifiers if each.type == "FLUID" and each.domain_settings)
    domain, arrays = next(fluids).domain_settings, {}
    if not len(domain.density_grid):
        warn("its smoke has no data at this frame: bake the simulation, and save the file")
        return None
    size = np.array(domain.domain_resolution)[::-1] * (
        domain.noise_scale if domain.use_noise else 1
    )
    for name in _names_in(coefficients({"density", "flame", "color", "temperature"})):
        source: Any = getattr(domain, f"{name}_grid", ())
        if not len(source):
            continue
        values: Array = np.empty(len(source), np.float32)
        source.foreach_get(values)
        if len(values) % size.prod():
            warn(f'its grid "{name}" has voxels of another size, and is left out')
            continue
        values = values.reshape(*size, -1)
        if name == "color":  # Premultiplied by the density.
            values = values[..., :3] / np.maximum(values[..., 3:], 1e-6)
        arrays[name] = values
    corners = np.array(obj.bound_box)
    return Grids(arrays, corners.min(axis=0), corners.max(axis=0), np.eye(4)) if arrays else None
