"""A thin lens or an orthographic camera, and the pixel filter."""

import math
from typing import Any, NamedTuple

import numpy as np

from .backend.jit import inline
from .backend.lanes import Floats, Vec3
from .backend.memory import VEC3, Ptr
from .backend.simd import broadcast, copysign, fma, sqrt, where
from .math.functions import exp, log, sincos_turns
from .math.vec import dot, to_local, to_world, unit_z
from .shapes.ray import FROM_CAMERA, Ray

BOX_FILTER, TENT_FILTER, GAUSSIAN_FILTER = range(3)
_SIGMA, _RADIUS = 0.45, 1.5  # Of the Gaussian, in pixels.
_MASS = 0.99613408  # Its integral within that radius: 1 - exp(-(radius / sigma) ** 2 / 2).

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


class CameraSample(NamedTuple):
    """A point of the scene, as one point of the lens sees it."""

    x: Floats  # In the image.
    y: Floats
    direction: Vec3  # Toward the camera.
    target: Vec3  # Where the shadow ray ends.
    importance: Floats  # In pixels per area that faces the camera. 0 if the point is clipped.


@inline
def _sample_tent(u: Floats) -> Floats:
    return copysign(1 - sqrt(1 - abs(2 * u - 1)), u - 0.5)


@inline
def sample_filter(camera: Ptr, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Sample an offset from the pixel's center. Each sample then counts for its own pixel only."""
    if camera.filter == BOX_FILTER:
        return u - 0.5, v - 0.5
    if camera.filter == TENT_FILTER:
        return _sample_tent(u), _sample_tent(v)
    radius = _SIGMA * sqrt(max(-2 * log(1 - _MASS * u), 0))
    x, y = sincos_turns(v)
    return radius * x, radius * y


@inline
def filter_pdf(camera: Ptr, x: Floats, y: Floats) -> Floats:
    if camera.filter == BOX_FILTER:
        return where((x >= -0.5) & (x < 0.5) & (y >= -0.5) & (y < 0.5), 1.0, 0.0)
    if camera.filter == TENT_FILTER:
        return max(1 - abs(x), 0) * max(1 - abs(y), 0)
    radius2, variance = x * x + y * y, _SIGMA * _SIGMA
    gaussian = exp(radius2 * (-0.5 / variance)) * (0.5 / (math.pi * variance * _MASS))
    return where(radius2 < _RADIUS * _RADIUS, gaussian, 0)


@inline
def generate_ray(camera: Ptr, x: Floats, y: Floats, lens: tuple[Floats, Floats]) -> Any:
    """Make the ray through a point of the image and a point of the unit disk."""
    x, y, zero = (x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, broadcast(0.0)
    start = Vec3(lens[0], lens[1], zero) * camera.aperture_radius
    direction = unit_z() - start / camera.focus_distance
    if camera.orthographic:
        start += Vec3(x, y, zero)
    else:
        direction += Vec3(x, y, zero)
    axes, length = (camera.right, camera.down, camera.forward), sqrt(dot(direction, direction))
    return Ray(
        origin=to_world(axes, fma(direction, camera.near, start)) + camera.position,
        direction=to_world(axes, direction * (1 / length)),
        t_max=length * (camera.far - camera.near),
        self_primitive=broadcast(FROM_CAMERA),
    )


@inline
def sample_wi(camera: Ptr, point: Vec3, lens: tuple[Floats, Floats]) -> CameraSample:
    """Project a point through a point of the unit disk: the inverse of `generate_ray`."""
    axes = camera.right, camera.down, camera.forward
    local = to_local(axes, point - camera.position)
    start = Vec3(lens[0], lens[1], broadcast(0.0)) * camera.aperture_radius
    tilt, depth = start / camera.focus_distance, local.z
    if camera.orthographic:
        direction = unit_z() - tilt
        on_film, density = local - direction * depth - start, broadcast(1.0)
    else:
        direction = (local - start) / depth
        on_film, density = direction + tilt, 1 / (depth * depth)
    length, toward_camera = sqrt(dot(direction, direction)), to_world(axes, -direction)
    importance = where((depth > camera.near) & (depth < camera.far), density * length, 0)
    return CameraSample(
        x=fma(on_film.x, camera.fx, camera.cx),
        y=fma(on_film.y, camera.fy, camera.cy),
        direction=toward_camera * (1 / length),
        target=fma(toward_camera, depth - camera.near, point),
        importance=importance * camera.fx * camera.fy,
    )
