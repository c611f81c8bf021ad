"""Reads hair, from curves or from a particle system, and makes tubes of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import attribute_or, positions_of, read
from .context import Array
from .glb import Triangles
from .meshes import compact

_TRIANGLE_BUDGET = 4_000_000  # Rounder and smoother tubes are made only while they fit in it.
_DEFAULT_RADIUS = 0.005  # Cycles', for curves without radii.


@dataclass(eq=False)
class Strands:
    positions: Array  # Of all strands' points.
    radii: Array
    counts: Array  # Each strand's number of points.
    slots: Array  # Each strand's material slot.
    uvs: Array | None  # At each strand's root.


def read_curves(curves: Any) -> Strands:
    positions = positions_of(curves)
    starts = read(curves.curve_offset_data, "value", dtype=np.int32) if len(positions) else [0]
    counts = np.diff(starts)
    radii = attribute_or(curves, "radius", len(positions), _DEFAULT_RADIUS)
    slots = attribute_or(curves, "material_index", len(counts), 0)
    uv_maps = [a for a in curves.attributes if (a.domain, a.data_type) == ("CURVE", "FLOAT2")]
    uvs = read(uv_maps[0].data, "vector", 2) if uv_maps else None
    return Strands(positions, radii, counts, slots, uvs)


def particle_positions(obj: Any, system: Any) -> Array:
    """Return the points of particle hair, (strands, points, 3), in the object's space."""
    settings = system.settings
    steps = 2**settings.render_step + 1 + settings.kink_extra_steps * (settings.kink == "SPIRAL")
    numbers, co_hair = _rendered_particles(system), system.co_hair
    world = np.empty((len(numbers), steps, 3), np.float32)
    for row, number in enumerate(numbers):
        world[row] = [co_hair(obj, particle_no=number, step=step)[:] for step in range(steps)]
    for step in range(1, steps):  # Blender gives the origin for points past a shortened hair's end.
        is_past_end = ~world[:, step].any(axis=1)
        world[is_past_end, step] = world[is_past_end, step - 1]
    to_object = np.array(obj.matrix_world.inverted_safe(), np.float32)
    return world @ to_object[:3, :3].T + to_object[:3, 3]


def read_particles(obj: Any, modifier: Any) -> Strands:
    system = modifier.particle_system
    settings, points = system.settings, particle_positions(obj, system)
    count, steps, _ = points.shape
    lengths = np.linalg.norm(np.diff(points, axis=1, prepend=points[:, :1]), axis=2).cumsum(axis=1)
    to_tip = (1 - lengths / np.maximum(lengths[:, -1:], 1e-30)).clip(0, 1)
    shape = settings.shape
    taper = to_tip ** (1 + shape if shape < 0 else 1 / max(1 - shape, 1e-6))
    # Despite their names, the settings are diameters.
    radii = settings.tip_radius + taper * (settings.root_radius - settings.tip_radius)
    radii *= settings.radius_scale / 2
    if settings.use_close_tip:
        radii[:, -1] = 0
    slots = np.full(count, settings.material - 1)
    uvs = _root_uvs(obj, modifier)
    return Strands(points.reshape(-1, 3), radii.ravel(), np.full(count, steps), slots, uvs)


def _rendered_particles(system: Any) -> range:
    """Cycles draws only the children, if there are any."""
    parents, children = len(system.particles), len(system.child_particles)
    return range(parents, parents + children) if children else range(parents)


def _root_uvs(obj: Any, modifier: Any) -> Array | None:
    system = modifier.particle_system
    active = [index for index, uv_map in enumerate(obj.data.uv_layers) if uv_map.active_render]
    if not active or not len(particles := system.particles):
        return None
    last = len(particles) - 1  # For a child, Blender uses only `particle_no`.
    uvs = [
        system.uv_on_emitter(
            modifier, particle=particles[min(number, last)], particle_no=number, uv_no=active[0]
        )[:]
        for number in _rendered_particles(system)
    ]
    return np.array(uvs, np.float32)


def tubes(strands: Strands, slot_count: int, offsets: list[Array]) -> dict[int, Triangles]:
    """Return the tubes of each slot in use. `offsets` move the points over the shutter."""
    segments = int((strands.counts - 1).clip(0).sum())
    if not segments:
        return {}
    splits, sides = next(
        choice
        for choice in [(4, 8), (4, 4), (2, 4), (2, 3), (1, 3)]
        if 2 * segments * math.prod(choice) <= _TRIANGLE_BUDGET or choice == (1, 3)
    )
    spline = _CatmullRom(strands.counts, splits)
    radii = spline.at(strands.radii[:, None]).clip(0)
    # A prism is, on average, as wide as a cylinder with the same perimeter.
    radii *= math.pi / (sides * math.sin(math.pi / sides))
    centers = spline.at(strands.positions)
    normals = _ring_normals(centers, spline.ranks, sides)
    positions = (centers[:, None] + normals * radii[:, None]).reshape(-1, 3)
    attributes = {"POSITION": positions, "NORMAL": normals.reshape(-1, 3)}
    if strands.uvs is not None:
        attributes["TEXCOORD_0"] = strands.uvs[spline.strands].repeat(sides, axis=0)
    motion = [spline.at(offset).repeat(sides, axis=0) for offset in offsets]

    ends = np.flatnonzero(spline.ranks).astype(np.int32)
    ends = ends[(centers[ends] != centers[ends - 1]).any(axis=1)]
    side = np.arange(sides, dtype=np.int32)
    following = (side + 1) % sides
    band = np.stack([side - sides, following - sides, following, side - sides, following, side], 1)
    slots = strands.slots.clip(0, slot_count - 1)[spline.strands[ends]]
    parts = {}
    for slot in np.unique(slots).tolist():
        faces = (ends[slots == slot, None, None] * sides + band).reshape(-1, 3)
        faces, rows = compact(faces, len(positions))
        used = {name: values[rows] for name, values in attributes.items()}
        parts[slot] = Triangles(faces, used, [each[rows] for each in motion])
    return parts


class _CatmullRom:
    """Samples each segment of each strand `splits` times, on the spline that Cycles draws."""

    def __init__(self, counts: Array, splits: int) -> None:
        samples = ((counts - 1) * splits + 1).clip(0)
        self.strands = np.arange(len(counts)).repeat(samples)
        self.ranks = np.arange(samples.sum()) - (samples.cumsum() - samples)[self.strands]
        first = (counts.cumsum() - counts)[self.strands]
        last = first + counts[self.strands] - 1
        self._points = [(first + self.ranks // splits + k).clip(first, last) for k in (-1, 0, 1, 2)]
        t = (self.ranks % splits / splits).astype(np.float32)[:, None]
        # The weights of the other three points' offsets from the segment's start.
        self._weights = -t * (1 - t) ** 2 / 2, t * (1 + t * (4 - 3 * t)) / 2, t * t * (t - 1) / 2

    def at(self, values: Array) -> Array:
        before, start, end, after = (values[points] for points in self._points)
        a, b, c = self._weights
        return start + a * (before - start) + b * (end - start) + c * (after - start)


def _ring_normals(centers: Array, ranks: Array, sides: int) -> Array:
    """Return (points, sides, 3) directions round each strand, carried along it without twist."""
    steps = np.diff(centers, axis=0, prepend=centers[:1]) * (ranks > 0)[:, None]
    tangents = _unit(steps + np.roll(steps, -1, axis=0))
    across = _unit(np.cross(tangents, np.eye(3, dtype=np.float32)[abs(tangents).argmin(axis=1)]))
    order = np.argsort(ranks, kind="stable")
    for rows in np.split(order, np.bincount(ranks).cumsum()[:-1])[1:]:
        previous, tangent = across[rows - 1], tangents[rows]
        carried = previous - tangent * (previous * tangent).sum(axis=1, keepdims=True)
        is_defined = (carried * carried).sum(axis=1) > 1e-6
        across[rows[is_defined]] = _unit(carried[is_defined])
    angles = np.arange(sides, dtype=np.float32)[:, None] * np.float32(2 * math.pi / sides)
    return across[:, None] * np.cos(angles) + np.cross(tangents, across)[:, None] * np.sin(angles)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
