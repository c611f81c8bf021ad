"""Pictures of the photons themselves: where they lie, and the paths of the first few hundred.

Each is drawn once, as a sorted list of pixels and their colors, which tiles then look up.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.projection import project_nonlinear
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.accel.layout import QUEUE_CAPACITY
from rayfarm_core.kernel.integrators.photon.tracing import PATH_SEGMENTS, SEGMENT
from rayfarm_core.kernel.integrators.state import LAST_DIFFUSE, LAST_TRANSMISSION

from .kernels import PHOTON_MAPPING, run_kernel

_PATHS_DRAWN = 200
_PATHS_EXPOSURE = (
    0.25  # The paths lie over the directly lit scene, at this share of its brightness.
)
_POINTS_PER_PIXEL, _MAX_POINTS = 4, 200_000  # Along a path that the camera bends.
_MEAN_DENSITY = 0.2  # The brightness of an average pixel among those with a photon.
_EMITTED, _DIFFUSE, _GLOSSY, _TRANSMITTED = (
    (1, 0.8, 0.2),
    (0.9, 0.1, 0.05),
    (0.1, 0.9, 0.2),
    (0.1, 0.4, 1),
)


def _to_camera(scene: CompiledScene, points: Array) -> Array:
    camera = scene.struct["camera"]
    axes = np.array([camera["right"], camera["down"], camera["forward"]], float)
    return deterministic_math.matmul(points.astype(float) - camera["position"], axes.T)


def _to_image(scene: CompiledScene, local: Array) -> Array:
    camera = scene.struct["camera"]
    flat = local[..., :2] if camera["orthographic"] else local[..., :2] / local[..., 2:]
    return flat * (camera["fx"], camera["fy"]) + (camera["cx"], camera["cy"])


def _pixel_numbers(scene: CompiledScene, points: Array) -> Array:
    """Number the pixels under those of the points that lie in the image."""
    width, height = scene.world.render.width, scene.world.render.height
    x, y = points[((points >= 0) & (points < (width, height))).all(axis=1)].astype(np.int64).T
    return y * width + x


def _near(scene: CompiledScene) -> float:
    return max(float(scene.struct["camera"]["near"]), 1e-3)


def _pixels_of(scene: CompiledScene, local: Array) -> Array:
    """Number the pixels that show points of the camera's space."""
    camera = scene.world.camera
    depths = deterministic_math.length(local) if camera.panorama else local[:, 2]
    local = local[(depths > _near(scene)) & (depths < scene.struct["camera"]["far"])]
    points = _to_image(scene, local) if camera.is_linear else project_nonlinear(camera, local)
    return _pixel_numbers(scene, points)


def density_view(scene: CompiledScene, positions: Array) -> dict[str, Array]:
    pixels, counts = np.unique(_pixels_of(scene, _to_camera(scene, positions)), return_counts=True)
    brightness = counts * (_MEAN_DENSITY * len(counts) / max(counts.sum(), 1))
    return {"view_pixels": pixels, "view_colors": np.repeat(brightness[:, None], 3, axis=1)}


def paths_view(scene: CompiledScene, has_light: bool) -> dict[str, Array]:
    options: Any = scene.world.render.integrator
    segments = np.zeros(QUEUE_CAPACITY * (options.max_bounces + 1), SEGMENT)
    count = min(_PATHS_DRAWN, options.photons) * has_light
    done = run_kernel(
        PHOTON_MAPPING,
        scene.struct,
        None,
        mode=PATH_SEGMENTS,
        count=count,
        segments=segments,
        max_stored=1,
    )
    segments = np.sort(segments[: done["stored"]], order=["bounces", "path_id"])[::-1]
    pixels, colors = [np.zeros(0, np.int64)], [np.zeros((0, 3))]
    for segment in segments:
        pixels.append(_line(scene, _to_camera(scene, np.array([segment["start"], segment["end"]]))))
        colors.append(np.tile(_color_of(segment), (len(pixels[-1]), 1)))
    drawn, firsts = np.unique(np.concatenate(pixels), return_index=True)
    return {"view_pixels": drawn, "view_colors": np.concatenate(colors)[firsts]}


def _color_of(segment: Array) -> tuple[float, float, float]:
    """Color a segment by the bounce that it starts from."""
    if segment["bounces"] == 0:
        return _EMITTED
    if segment["flags"] & LAST_TRANSMISSION:
        return _TRANSMITTED
    return _DIFFUSE if segment["flags"] & LAST_DIFFUSE else _GLOSSY


def _line(scene: CompiledScene, ends: Array) -> Array:
    """The pixels between two points of the camera's space."""
    if not scene.world.camera.is_linear:
        return np.unique(_pixels_of(scene, _points_between(scene, *ends)))
    behind, ahead = sorted(ends, key=lambda end: end[2])
    if ahead[2] <= (near := _near(scene)):
        return np.zeros(0, np.int64)
    if behind[2] < near:
        behind = behind + (ahead - behind) * (near - behind[2]) / (ahead[2] - behind[2])
    start, end = _to_image(scene, np.array([ahead, behind]))
    axis, render = int(abs(end - start).argmax()), scene.world.render
    low, high = np.sort([start[axis], end[axis]]).clip(0, (render.width, render.height)[axis])
    along = (np.arange(np.ceil(low - 0.5), high - 0.5) + 0.5 - start[axis]) / (
        (end - start)[axis] or 1
    )
    return _pixel_numbers(scene, start + along[:, None] * (end - start))


def _points_between(scene: CompiledScene, start: Array, end: Array) -> Array:
    """Points of a segment, so close as seen from the camera that their curve has no gaps."""
    camera, lengths = scene.world.camera, deterministic_math.length([start, end])
    angle = deterministic_math.acos(deterministic_math.dot(*deterministic_math.unit([start, end])))
    count = int(min(_POINTS_PER_PIXEL * angle * max(camera.fx, camera.fy), _MAX_POINTS)) + 2
    shares = np.arange(count)[:, None] / (count - 1)
    shares = (
        shares * lengths[0] / np.maximum(shares * lengths[0] + (1 - shares) * lengths[1], 1e-30)
    )
    return start + (end - start) * shares


def is_view(photon_maps: Mapping[str, Array]) -> bool:
    return "view_pixels" in photon_maps


def view_settings(scene: CompiledScene) -> dict[str, Any]:
    """The SETTINGS with which the path tracer renders what lies under the view."""
    options: Any = scene.world.render.integrator
    if options.view == "paths":
        return {"max_bounces": 1, "exposure": _PATHS_EXPOSURE}
    return {"max_bounces": 0}


def draw_view(
    scene: CompiledScene, view: Mapping[str, Array], x: int, y: int, stride: int, pixels: Array
) -> None:
    options: Any = scene.world.render.integrator
    if options.view == "density":
        pixels["radiance"] = 0
    if len(listed := view["view_pixels"]):
        rows, columns = np.indices(pixels.shape) * stride
        numbers = (y + rows) * scene.world.render.width + x + columns
        entries = np.searchsorted(listed, numbers).clip(0, len(listed) - 1)
        drawn = listed[entries] == numbers
        pixels["radiance"][drawn] = (
            view["view_colors"][entries[drawn]] * pixels["count"][drawn, None]
        )
