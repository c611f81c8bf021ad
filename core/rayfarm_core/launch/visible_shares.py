"""How much of each object is seen, of the pixels that it would cover alone in a larger image.

This is the `visib_fract` of the BOP benchmark (Hodaň et al. 2018), whose image is also three times
as wide and high.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from rayfarm_core.assembly.projection import project
from rayfarm_core.assembly.report import ObjectPose, Report
from rayfarm_core.assembly.world import World
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.deterministic_math import matmul
from rayfarm_core.kernel.shapes.layout import MISS

from .first_hits import trace_pixel_centers

_MIN_RAYS_PER_OBJECT, _MAX_RAYS_PER_OBJECT = 1 << 10, 1 << 15
_RAYS_PER_FRAME = 1 << 18
_MAX_SURFACES = 256  # That one ray passes.
_STEP = 2.0**-18  # Past a surface, relative to the coordinates there.
_LATTICE = np.array(list(itertools.product(np.arange(5) / 4, repeat=3)))
_CORNERS = np.array(list(itertools.product((0.0, 1.0), repeat=3)))


def with_visible_shares(scene: CompiledScene, report: Report) -> Report:
    """Fill in the `visible_share` of each of a report's poses."""
    if not report.poses:
        return report
    ids, render = np.array(list(report.poses)), scene.world.render
    crop = render.crop
    start = np.array((crop.x, crop.y) if crop else (0, 0))
    end = start + np.array([(crop or render).width, (crop or render).height])
    low, high = _pixel_bounds(scene.world, list(report.poses.values()))
    in_view = np.flatnonzero(((low < end) & (high > start)).all(axis=1))
    share_of_rays = _RAYS_PER_FRAME // max(len(in_view), 1)
    budget = min(max(share_of_rays, _MIN_RAYS_PER_OBJECT), _MAX_RAYS_PER_OBJECT)
    grids = [_grid(low[index], high[index], budget) for index in in_view]
    pixels = np.concatenate([np.zeros((0, 2), int), *grids])
    owners = np.repeat(in_view, [len(grid) for grid in grids])
    is_first, is_met = _find_objects(scene, pixels, ids[owners])
    is_seen = is_first & ((start <= pixels) & (pixels < end)).all(axis=1)
    seen, met = (np.bincount(owners[mask], minlength=len(ids)) for mask in (is_seen, is_met))
    shares = zip(report.poses.items(), (seen / np.maximum(met, 1)).tolist(), strict=True)
    poses = {id: pose.model_copy(update={"visible_share": share}) for (id, pose), share in shares}
    return report.model_copy(update={"poses": poses})


def _pixel_bounds(world: World, poses: Sequence[ObjectPose]) -> tuple[Array, Array]:
    """Bound each object's box by a rectangle of the larger image, which ends before `high`."""
    camera, size = world.camera, np.array([world.render.width, world.render.height])
    first, last = np.array([(pose.box.min, pose.box.max) for pose in poses]).swapaxes(0, 1)
    local = first[:, None] + (last - first)[:, None] * (_CORNERS if camera.is_linear else _LATTICE)
    to_world = np.array([pose.to_world for pose in poses])[:, :3]
    points = matmul(local, to_world[..., :3].swapaxes(1, 2)) + to_world[:, None, :, 3]
    projected = project(camera, points.reshape(-1, 3)).reshape(len(poses), -1, 2)
    low, high = projected.min(axis=1), projected.max(axis=1)  # NaN if the lens misses a point.
    margin = 1 + (0 if camera.is_linear else (high - low) / 8)  # Edges bend between the points.
    low, high = np.floor(low - margin), np.ceil(high + margin)
    if camera.panorama:
        # A box that is so wide may hold a pole or the camera itself.
        low[high[:, 0] - low[:, 0] > size[0] / 4] = np.nan
    start, end = (0 * size, size) if camera.panorama else (-size, 2 * size)
    is_unbounded = np.isnan(low).any(axis=1, keepdims=True)
    low, high = np.where(is_unbounded, start, low), np.where(is_unbounded, end, high)
    if camera.is_linear:
        is_behind = np.isnan(projected).all(axis=(1, 2))
        high[is_behind] = low[is_behind]
    return low.clip(start, end).astype(int), high.clip(start, end).astype(int)


def _grid(low: Array, high: Array, budget: int) -> Array:
    """List every pixel of a rectangle, or evenly spaced ones if it has more than the budget."""
    width, height = (high - low).tolist()
    step = math.ceil(math.sqrt(width * height / budget))
    x = np.arange(low[0] + (width - 1) % step // 2, high[0], step)
    y = np.arange(low[1] + (height - 1) % step // 2, high[1], step)
    return np.stack(np.broadcast_arrays(x, y[:, None]), axis=-1).reshape(-1, 2)


def _find_objects(scene: CompiledScene, pixels: Array, wanted: Array) -> tuple[Array, Array]:
    """Test whether each pixel's ray meets an object id first, and whether it meets it at all."""
    is_first, is_met = np.zeros((2, len(pixels)), bool)
    active, skip = np.arange(len(pixels)), np.zeros(len(pixels), np.float32)
    for depth in range(_MAX_SURFACES):
        if not len(active):
            break
        rays, hits = trace_pixel_centers(scene, pixels[active, 0], pixels[active, 1], skip)
        is_found = scene.placements.object_ids[hits["placement"]] == wanted[active]
        is_met[active], is_first[active] = is_found, is_found & (depth == 0)
        goes_on = ~is_found & (hits["placement"] != MISS)
        active, skip = active[goes_on], skip[goes_on] + hits["t"][goes_on]
        skip += _STEP * (skip + abs(rays["origin"][goes_on]).max(axis=1))
    return is_first, is_met
