"""Optical flow: how far the point that a pixel's center shows has moved by the next frame."""

import numpy as np

from rayfarm_core.assembly.projection import project
from rayfarm_core.assembly.world import InstanceSet
from rayfarm_core.compile.placements import Placements
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.deterministic_math import cross, dot, inverse

from .first_hits import trace_pixel_centers
from .kernels import StopFlag

_CHUNK = 1 << 14


def fill_flow(scene: CompiledScene, samples: Array, records: Array, stop: StopFlag | None) -> None:
    """Compute the flow of the pixels that `samples` lists, if the film has that pass."""
    if "flow" in (records.dtype.names or ()) and scene.world.next_camera:
        for first in range(0, len(samples), _CHUNK):
            chunk = samples[first : first + _CHUNK]
            rays, hits = trace_pixel_centers(scene, chunk["x"], chunk["y"], stop=stop)
            with np.errstate(all="ignore"):
                records["flow"][chunk["pixel"]] = _flow(scene, rays, hits)


def _flow(scene: CompiledScene, rays: Array, hits: Array) -> Array:
    world, placements, space = scene.world, scene.placements, scene.space
    assert world.next_camera
    is_far = placements.is_background[hits["placement"]]
    directions, t = rays["direction"].astype(float), np.where(is_far, 0, hits["t"])
    points = (rays["origin"] + directions * t[:, None]) / space.scale + space.origin
    matrices = placements.displacements[hits["placement"], :3]
    deformed = points + _deformations(placements, hits, points)
    moved = dot(matrices[..., :3], deformed[:, None]) + matrices[..., 3]
    # Projecting the point itself too makes the flow of a still one exactly 0.
    start = project(world.camera, np.where(is_far[:, None], directions, points), is_far)
    end = project(world.next_camera, np.where(is_far[:, None], directions, moved), is_far)
    flow, width = end - start, world.render.width
    if world.camera.panorama:  # The short way round.
        flow[:, 0] -= width * np.rint(flow[:, 0] / width)
    flow = flow.astype(np.float32)
    return np.where(np.isfinite(flow).all(axis=1, keepdims=True), flow, 0)


def _deformations(placements: Placements, hits: Array, points: Array) -> Array:
    offsets = np.zeros_like(points)
    set_indices = placements.first_rows.searchsorted(hits["placement"], "right") - 1
    for index in np.unique(set_indices[set_indices >= 0]):
        shape = placements.sets[index]
        if shape.next_pose and shape.next_pose.vertex_offsets is not None:
            rows = np.flatnonzero(set_indices == index)
            to_world = shape.to_world[hits["placement"][rows] - placements.first_rows[index]]
            offsets[rows] = _offsets_on_mesh(shape, to_world, hits["face"][rows], points[rows])
    return offsets


def _offsets_on_mesh(shape: InstanceSet, to_world: Array, faces: Array, points: Array) -> Array:
    """Interpolate the vertices' offsets at points of the world, and turn them into its axes."""
    assert shape.mesh and shape.next_pose and shape.next_pose.vertex_offsets is not None
    linear, corners = to_world[:, :3, :3], shape.mesh.faces[faces].T
    local = dot(inverse(linear), (points - to_world[:, :3, 3])[:, None])
    a, b, c = shape.mesh.positions[corners].astype(float)
    normal = cross(b - a, c - a)
    v = dot(cross(local - a, c - a), normal) / dot(normal, normal)
    w = dot(cross(b - a, local - a), normal) / dot(normal, normal)
    at_a, at_b, at_c = shape.next_pose.vertex_offsets[corners]
    offsets = at_a + (at_b - at_a) * v[:, None] + (at_c - at_a) * w[:, None]
    return np.asarray(dot(linear, offsets[:, None]))
