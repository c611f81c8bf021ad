"""Pictures of the photons themselves: where they lie, and the paths of the first few hundred.

Each is drawn once, as a sorted list of pixels and their colours, which tiles then look up.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.accel.layout import ROOM
from rayfarm_core.kernel.integrators import task, wave

from .calls import run_kernel

PATHS_DRAWN = 200
PATHS_BACKDROP = 0.25  # The paths lie over the directly lit scene, at this share of its brightness.
_MEAN_DENSITY = 0.2  # The brightness of an average pixel among those with a photon.
EMITTED, DIFFUSE, GLOSSY, TRANSMITTED = (
    (1, 0.8, 0.2),
    (0.9, 0.1, 0.05),
    (0.1, 0.9, 0.2),
    (0.1, 0.4, 1),
)


def _to_camera(frame: CompiledScene, points: Array) -> Array:
    camera = frame.scene["camera"]
    axes = np.array([camera["right"], camera["down"], camera["forward"]], float)
    return deterministic_math.matmul(points.astype(float) - camera["position"], axes.T)


def _to_image(frame: CompiledScene, local: Array) -> Array:
    camera = frame.scene["camera"]
    flat = local[..., :2] if camera["orthographic"] else local[..., :2] / local[..., 2:]
    return flat * (camera["fx"], camera["fy"]) + (camera["cx"], camera["cy"])


def _pixel_numbers(frame: CompiledScene, places: Array) -> Array:
    """Of the places that lie in the image."""
    width, height = frame.world.render.width, frame.world.render.height
    x, y = places[((places >= 0) & (places < (width, height))).all(axis=1)].astype(np.int64).T
    return y * width + x


def _near(frame: CompiledScene) -> float:
    return max(float(frame.scene["camera"]["near"]), 1e-3)


def density_view(frame: CompiledScene, positions: Array) -> dict[str, Array]:
    local = _to_camera(frame, positions)
    local = local[(local[:, 2] > _near(frame)) & (local[:, 2] < frame.scene["camera"]["far"])]
    pixels, counts = np.unique(_pixel_numbers(frame, _to_image(frame, local)), return_counts=True)
    brightness = counts * (_MEAN_DENSITY * len(counts) / max(counts.sum(), 1))
    return {"view_pixels": pixels, "view_colors": np.repeat(brightness[:, None], 3, axis=1)}


def paths_view(frame: CompiledScene, has_light: bool) -> dict[str, Array]:
    options: Any = frame.world.render.integrator
    legs = np.zeros(ROOM * (options.max_bounces + 1), task.LEG)
    count = min(PATHS_DRAWN, options.photons) * has_light
    done = run_kernel(frame.scene, None, mode=task.PHOTON_LEGS, count=count, legs=legs, enough=1)
    legs = np.sort(legs[: done["stored"]], order=["bounces", "number"])[::-1]
    pixels, colors = [np.zeros(0, np.int64)], [np.zeros((0, 3))]
    for leg in legs:
        pixels.append(_line(frame, _to_camera(frame, np.array([leg["start"], leg["end"]]))))
        colors.append(np.tile(_color_of(leg), (len(pixels[-1]), 1)))
    drawn, firsts = np.unique(np.concatenate(pixels), return_index=True)
    return {"view_pixels": drawn, "view_colors": np.concatenate(colors)[firsts]}


def _color_of(leg: Array) -> tuple[float, float, float]:
    """By the bounce that the leg starts from."""
    if leg["bounces"] == 0:
        return EMITTED
    if leg["state"] & wave.JUST_CROSSED:
        return TRANSMITTED
    return DIFFUSE if leg["state"] & wave.JUST_BLURRED else GLOSSY


def _line(frame: CompiledScene, ends: Array) -> Array:
    """The pixels between two points of the camera's space."""
    behind, ahead = sorted(ends, key=lambda end: end[2])
    if ahead[2] <= (near := _near(frame)):
        return np.zeros(0, np.int64)
    if behind[2] < near:
        behind = behind + (ahead - behind) * (near - behind[2]) / (ahead[2] - behind[2])
    start, end = _to_image(frame, np.array([ahead, behind]))
    axis, render = int(abs(end - start).argmax()), frame.world.render
    low, high = np.sort([start[axis], end[axis]]).clip(0, (render.width, render.height)[axis])
    along = (np.arange(np.ceil(low - 0.5), high - 0.5) + 0.5 - start[axis]) / (
        (end - start)[axis] or 1
    )
    return _pixel_numbers(frame, start + along[:, None] * (end - start))


def draw_view(
    frame: CompiledScene, view: Mapping[str, Array], x: int, y: int, stride: int, pixels: Array
) -> None:
    options: Any = frame.world.render.integrator
    if options.view == "density":
        pixels["radiance"] = 0
    if len(listed := view["view_pixels"]):
        rows, columns = np.indices(pixels.shape) * stride
        numbers = (y + rows) * frame.world.render.width + x + columns
        places = np.searchsorted(listed, numbers).clip(0, len(listed) - 1)
        drawn = listed[places] == numbers
        pixels["radiance"][drawn] = (
            view["view_colors"][places[drawn]] * pixels["count"][drawn, None]
        )
