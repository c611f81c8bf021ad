"""The hashed grid of caustic photons, which answers a lookup with one photon and a power.

The estimate is a histogram: the power in a column of three cells across the surface, over the
area that the column cuts from the tangent plane. Jittering the point smooths that to a tent.
"""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import (
    any_true,
    as_floats,
    as_ints,
    clamp,
    floor,
    fma,
    sqrt,
    to_floats,
    to_ints,
    where,
)
from ..backend.structs import gather, replace
from ..math.vec import dot, mean
from ..sampling.sobol import hash32
from .layout import EMPTY_KEY

_EXPONENT = 0x7F800000
_CURVATURE_ROOM = 0.25  # In cells: how far a surface may leave its tangent plane within a column.
_MAX_HEIGHT, _MAX_DISTANCE = 0.6, 3.0  # In cells, of a photon from the plane and from the point.


class FoundPhoton(NamedTuple):
    photon: Any  # Its power stands for all the photons nearby, and is per unit area.
    is_valid: Mask


@inline
def cell_size(spacing: Ptr, distance: Floats) -> Floats:
    """The side of the cells at a distance from the camera."""
    doublings = as_floats(as_ints(max(distance * spacing.doubling_rate, 1)) & _EXPONENT)
    return doublings * spacing.min_size


@inline
def _floor3(point: Vec3) -> Vec3:
    return Vec3(floor(point.x), floor(point.y), floor(point.z))


@inline
def _coordinate(value: Floats) -> Ints:
    return to_ints(clamp(floor(value), -(2.0**30), 2.0**30))


@inline
def _key(spacing: Ptr, point: Vec3, size: Floats) -> Ints:
    """The key of the cell around a point, which is in cells."""
    key = hash32(_coordinate(point.x) + (as_ints(size) ^ spacing.seed))
    key = hash32(hash32(key + _coordinate(point.y)) + _coordinate(point.z))
    return min(key >> 1, EMPTY_KEY - 1)


@inline
def cell_key(spacing: Ptr, from_camera: Vec3, size: Floats) -> Ints:
    return _key(spacing, from_camera * (1 / size) + spacing.offset, size)


@noinline
def _find_cell(grid: Ptr, point: Vec3, size: Floats, wanted: Mask) -> Any:
    """The cell around a point. It has no power if it is empty, or not wanted."""
    key = where(wanted, _key(grid.spacing, point, size), 0)
    slot = key >> grid.shift
    cell = gather(grid.cells, slot)
    while any_true(cell.key < key):
        slot = where(cell.key < key, slot + 1, slot)
        cell = gather(grid.cells, slot)
    return replace(cell, "power", where(wanted & (cell.key == key), cell.power, 0))


@inline
def _dominant_axis(normal: Vec3) -> Vec3:
    size = abs(normal)
    is_x = (size.x >= size.y) & (size.x >= size.z)
    is_y = ~is_x & (size.y >= size.z)
    return Vec3(where(is_x, 1.0, 0.0), where(is_y, 1.0, 0.0), where(is_x | is_y, 0.0, 1.0))


@inline
def find_photon(
    grid: Ptr,
    camera: Vec3,
    position: Vec3,
    normal: Vec3,
    jitter: tuple[Floats, Floats],
    u: Floats,
    wanted: Mask,
) -> FoundPhoton:
    """Draw one of the photons around a point of a surface, by their power."""
    from_camera, axis = position - camera, _dominant_axis(normal)
    size = cell_size(grid.spacing, sqrt(dot(from_camera, from_camera)))
    point, slope = from_camera * (1 / size) + grid.spacing.offset, 1 / dot(normal, axis)
    shift = Vec3(jitter[0], where(axis.x > 0, jitter[0], jitter[1]), jitter[1])
    center = _floor3(point + shift - 0.5) + 0.5
    to_plane = dot(point - center, normal) * slope  # Along the column.
    center = fma(axis, to_plane, center)

    tilt = abs(normal * slope)
    reach = fma(tilt.x + tilt.y + tilt.z, 0.5, _CURVATURE_ROOM - 0.5)
    height = dot(center - _floor3(center), axis)
    low = _find_cell(grid, center - axis, size, wanted & (height < reach))
    middle = _find_cell(grid, center, size, wanted)
    high = _find_cell(grid, center + axis, size, wanted & (height > 1 - reach))

    below_high = low.power + middle.power
    total = below_high + high.power
    u *= total
    is_high = (u >= below_high) & (high.power > 0)
    cell = where(is_high, high, where(u < low.power, low, middle))
    u -= where(is_high, below_high, where(u < low.power, 0, low.power))
    index = to_ints(clamp(u / cell.power, 0, 0.9999) * to_floats(cell.count))
    photon = gather(grid.photons, where(cell.power > 0, cell.first + index, 0))

    offset = (photon.position - position) * (1 / size)
    is_near = abs(dot(offset, normal)) < _MAX_HEIGHT
    is_near &= dot(offset, offset) < _MAX_DISTANCE * _MAX_DISTANCE  # Two cells may share a key.
    power = photon.power * (total / (mean(photon.power) * size * size * abs(slope)))
    return FoundPhoton(replace(photon, "power", power), is_near & (cell.power > 0))
