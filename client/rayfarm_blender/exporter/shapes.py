"""Copies of evaluated geometry, which outlive the dependency graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from . import hair
from .arrays import attribute_or, positions_of, read
from .context import Array

_DEFAULT_POINT_RADIUS = 0.01  # Cycles'.


@dataclass(eq=False)
class Shape:
    """One of a mesh, strands or points."""

    mesh: Any = None  # A temporary data-block.
    strands: hair.Strands | None = None
    radii: Array | None = None  # Of points.
    positions: Array = field(default_factory=lambda: np.zeros((0, 3)))
    velocities: Array | None = None  # Per second. They blur a mesh whose topology changes.
    offsets: list[Array] = field(default_factory=list)  # From `positions`, at the shutter's times.
    is_stale: bool = False  # An animated displacement has moved it, so the next frame copies anew.


def hair_modifiers(obj: Any) -> Iterator[Any]:
    for modifier in obj.modifiers:
        if modifier.type == "PARTICLE_SYSTEM" and modifier.show_render:
            settings = modifier.particle_system.settings
            if (settings.type, settings.render_type) == ("HAIR", "PATH"):
                yield modifier


def copy_shape(obj: Any, modifier_name: str | None) -> Shape:
    """Copy an evaluated object's geometry, or the hair of one of its particle modifiers."""
    if modifier_name is not None or obj.type == "CURVES":
        strands = (
            hair.read_curves(obj.data)
            if modifier_name is None
            else hair.read_particles(obj, obj.modifiers[modifier_name])
        )
        return Shape(strands=strands, positions=strands.positions)
    if obj.type == "POINTCLOUD":
        positions = positions_of(obj.data)
        radii = attribute_or(obj.data, "radius", len(positions), _DEFAULT_POINT_RADIUS)
        return Shape(radii=radii, positions=positions, velocities=_velocities(obj.data))
    mesh = bpy.data.meshes.new_from_object(obj)
    return Shape(mesh=mesh, positions=positions_of(mesh), velocities=_velocities(mesh))


def read_positions(obj: Any, modifier_name: str | None) -> Array:
    """Return the `positions` that `copy_shape` would give."""
    if modifier_name is None:
        return positions_of(obj.data)
    system = obj.modifiers[modifier_name].particle_system
    return hair.particle_positions(obj, system).reshape(-1, 3)


def _velocities(geometry: Any) -> Array | None:
    attribute = geometry.attributes.get("velocity")
    if attribute and (attribute.domain, attribute.data_type) == ("POINT", "FLOAT_VECTOR"):
        return read(attribute.data, "vector", 3)
    return None
