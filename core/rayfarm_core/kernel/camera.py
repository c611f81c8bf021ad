"""A thin lens or an orthographic camera, and the pixel filter."""

import math
from typing import Any

import numpy as np

from .accel.layout import NO_PRIMITIVE
from .compiler.jit import inline
from .math.functions import exp, log, on_circle
from .math.lanes import Floats, Vec3
from .math.memory import VEC3, Ptr
from .math.simd import copysign, fma, spread, sqrt, where
from .math.vec import combine, dot, to_local

BOX, TENT, GAUSSIAN = range(3)
DEVIATION, REACH = 0.45, 1.5  # Of the Gaussian, in pixels.
WITHIN_REACH = 0.99613408  # The share of it that is kept: 1 - exp(-(REACH / DEVIATION) ** 2 / 2).

CAMERA = np.dtype(
    [
        ("position", VEC3),
        ("right", VEC3),
        ("down", VEC3),
        ("forward", VEC3),
        *((name, "f4") for name in ("fx", "fy", "cx", "cy", "aperture_radius", "focus_distance")),
        *((name, "f4") for name in ("near", "far")),
        *((name, "i4") for name in ("orthographic", "filter", "width", "height")),
    ]
)


@inline
def _tent(u: Floats) -> Floats:
    return copysign(1 - sqrt(1 - abs(2 * u - 1)), u - 0.5)


@inline
def filter_offset(camera: Ptr, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """From a pixel's centre. Sampling the filter keeps every sample within its own pixel."""
    if camera.filter == BOX:
        return u - 0.5, v - 0.5
    if camera.filter == TENT:
        return _tent(u), _tent(v)
    radius = DEVIATION * sqrt(max(-2 * log(1 - WITHIN_REACH * u), 0))
    x, y = on_circle(v)
    return radius * x, radius * y


@inline
def filter_weight(camera: Ptr, x: Floats, y: Floats) -> Floats:
    """The density of `filter_offset`."""
    if camera.filter == BOX:
        return where((x >= -0.5) & (x < 0.5) & (y >= -0.5) & (y < 0.5), 1.0, 0.0)
    if camera.filter == TENT:
        return max(1 - abs(x), 0) * max(1 - abs(y), 0)
    radius2, variance = x * x + y * y, DEVIATION * DEVIATION
    bell = exp(radius2 * (-0.5 / variance)) * (0.5 / (math.pi * variance * WITHIN_REACH))
    return where(radius2 < REACH * REACH, bell, 0)


@inline
def camera_ray(camera: Ptr, x: Floats, y: Floats, lens: tuple[Floats, Floats]) -> Any:
    """The RAY through a point of the image and a point of the unit disk."""
    x, y, zero = (x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, spread(0.0)
    start = Vec3(lens[0], lens[1], zero) * camera.aperture_radius
    way = Vec3(zero, zero, spread(1.0)) - start / camera.focus_distance
    if camera.orthographic:
        start += Vec3(x, y, zero)
    else:
        way += Vec3(x, y, zero)
    axes, length = (camera.right, camera.down, camera.forward), sqrt(dot(way, way))
    origin = combine(axes, fma(way, camera.near, start)) + camera.position
    direction = combine(axes, way * (1 / length))
    return origin, direction, length * (camera.far - camera.near), spread(NO_PRIMITIVE)


@inline
def project(camera: Ptr, point: Vec3, lens: tuple[Floats, Floats]) -> Any:
    """Undo `camera_ray`: return x and y in the image, the way to the camera and where it ends.

    Last comes the importance, in pixels per area facing that way; 0 if the point is clipped.
    """
    axes = camera.right, camera.down, camera.forward
    local, zero = to_local(axes, point - camera.position), spread(0.0)
    start = Vec3(lens[0], lens[1], zero) * camera.aperture_radius
    tilt, depth = start / camera.focus_distance, local.z
    if camera.orthographic:
        way = Vec3(zero, zero, spread(1.0)) - tilt
        on_film, density = local - way * depth - start, spread(1.0)
    else:
        way = (local - start) / depth
        on_film, density = way + tilt, 1 / (depth * depth)
    length = sqrt(dot(way, way))
    importance = where((depth > camera.near) & (depth < camera.far), density * length, 0)
    x, y = fma(on_film.x, camera.fx, camera.cx), fma(on_film.y, camera.fy, camera.cy)
    back = combine(axes, -way)
    end = fma(back, depth - camera.near, point)
    return x, y, back * (1 / length), end, importance * camera.fx * camera.fy
