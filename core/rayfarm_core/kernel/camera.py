"""The cameras: a thin lens, orthographic, a distorting lens and a panorama. The pixel filter."""

import math
from typing import Any, NamedTuple

import numpy as np

from .backend.jit import inline, noinline
from .backend.lanes import Floats, Vec3
from .backend.memory import VEC3, Ptr, pointer_to
from .backend.simd import any_true, broadcast, copysign, floor, fma, sqrt, where
from .backend.structs import gather, lanes_struct
from .math.functions import atan2, exp, log, sincos_turns
from .math.vec import cross, dot, normalize, to_local, to_world, unit_z
from .shapes.motion import blend, key_before
from .shapes.ray import FROM_CAMERA, Ray

BOX_FILTER, TENT_FILTER, GAUSSIAN_FILTER = range(3)
_SIGMA, _RADIUS = 0.45, 1.5  # Of the Gaussian, in pixels.
_MASS = 0.99613408  # Its integral within that radius: 1 - exp(-(radius / sigma) ** 2 / 2).
_MAX_NEWTON_STEPS = 24

_VIEW_FIELDS: list[tuple[Any, ...]] = [
    *((name, VEC3) for name in ("position", "right", "down", "forward")),
    *((name, "f4") for name in ("fx", "fy", "cx", "cy", "aperture_radius", "focus_distance")),
]
VIEW = np.dtype(_VIEW_FIELDS)  # What may change while the shutter is open.
_View = lanes_struct(VIEW)
CAMERA = np.dtype(
    [
        *_VIEW_FIELDS,
        ("keys", pointer_to(VIEW)),
        ("steps", "i4"),  # Between those keys; 0 if it is still.
        *((name, "f4") for name in ("near", "far")),
        *((name, "f4") for name in ("k1", "k2", "p1", "p2", "k3")),  # OpenCV's distortion,
        ("max_radius", "f4"),  # which is one to one up to this distance from the axis, at depth 1.
        *((name, "i4") for name in ("orthographic", "panorama", "filter", "width", "height")),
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
def wrap_pixel(camera: Ptr, x: int, y: int) -> tuple[int, int]:
    """A panorama's filter goes on across the seam, and is mirrored at the poles."""
    if camera.panorama:
        return x % camera.width, min(max(y, -1 - y), 2 * camera.height - 1 - y)
    return x, y


@inline
def _distort(camera: Ptr, x: Floats, y: Floats) -> Any:
    """Return the distorted point, and its symmetric Jacobian as xx, xy and yy."""
    r2, p1, p2 = x * x + y * y, broadcast(camera.p1), broadcast(camera.p2)
    radial = 1 + r2 * (camera.k1 + r2 * (camera.k2 + r2 * camera.k3))
    slope = 2 * (camera.k1 + 2 * r2 * camera.k2 + 3 * r2 * r2 * camera.k3)
    scale = radial + 2 * (p1 * y + p2 * x)
    xx, yy = scale + x * (slope * x + 4 * p2), scale + y * (slope * y + 4 * p1)
    return x * scale + p2 * r2, y * scale + p1 * r2, xx, slope * x * y + 2 * (p1 * x + p2 * y), yy


@inline
def _within(x: Floats, y: Floats, radius: Floats) -> tuple[Floats, Floats]:
    scale = min(radius / sqrt(x * x + y * y), 1)
    return x * scale, y * scale


@inline
def _undistort(camera: Ptr, target_x: Floats, target_y: Floats) -> Any:
    """Invert the distortion by Newton's method. Return the point, and where there is none."""
    limit, unsolved = broadcast(camera.max_radius), broadcast(True)
    x, y = _within(target_x, target_y, 0.9 * limit)
    tolerance = 1e-5 * (abs(target_x) + abs(target_y))
    for _ in range(_MAX_NEWTON_STEPS):
        at_x, at_y, xx, xy, yy = _distort(camera, x, y)
        dx, dy, inverse = target_x - at_x, target_y - at_y, 1 / (xx * yy - xy * xy)
        step = _within((yy * dx - xy * dy) * inverse, (xx * dy - xy * dx) * inverse, 0.2 * limit)
        x, y = where(unsolved, _within(x + step[0], y + step[1], limit), (x, y))
        unsolved &= ~(abs(dx) + abs(dy) <= tolerance)
        if not any_true(unsolved):
            break
    return x, y, unsolved


@noinline
def _nonlinear_ray(camera: Ptr, view: Any, x: Floats, y: Floats) -> Any:
    length, t_max = broadcast(1.0), broadcast(camera.far - camera.near)
    if camera.panorama:
        turns, down = x / camera.width, abs(y / camera.height)
        forward, right = sincos_turns(turns - floor(turns))
        level, height = sincos_turns(0.25 + 0.5 * abs(min(down, 2 - down)))
        local = Vec3(level * right, height, level * forward)
    else:
        x, y, unsolved = _undistort(camera, (x - view.cx) / view.fx, (y - view.cy) / view.fy)
        local = Vec3(x, y, broadcast(1.0))
        length = sqrt(dot(local, local))
        t_max = where(unsolved, 0, length * t_max)
    direction = to_world((view.right, view.down, view.forward), local)
    return Ray(
        origin=direction * camera.near + view.position,
        direction=direction * (1 / length),
        t_max=t_max,
        self_primitive=broadcast(FROM_CAMERA),
    )


@noinline
def _sample_nonlinear_wi(camera: Ptr, point: Vec3) -> CameraSample:
    span = camera.position - point
    local = to_local((camera.right, camera.down, camera.forward), -span)
    distance = sqrt(dot(span, span))
    if camera.panorama:
        level, depth = sqrt(local.x * local.x + local.z * local.z), distance
        x, y, density = atan2(local.x, local.z), atan2(local.y, level), 1 / (level * distance)
    else:
        depth, flat = local.z, local / local.z
        x, y, xx, xy, yy = _distort(camera, flat.x, flat.y)
        is_seen = sqrt(flat.x * flat.x + flat.y * flat.y) < camera.max_radius
        density = where(is_seen, (xx * yy - xy * xy) * distance / (depth * depth * depth), 0)
    density = where((depth > camera.near) & (depth < camera.far), density, 0)
    return CameraSample(
        x=fma(x, camera.fx, camera.cx),
        y=fma(y, camera.fy, camera.cy),
        direction=span * (1 / distance),
        target=fma(span, 1 - camera.near / depth, point),
        importance=density * camera.fx * camera.fy,
    )


@inline
def _ray_from(scene: Ptr, view: Any, x: Floats, y: Floats, lens: tuple[Floats, Floats]) -> Any:
    """`view` is the CAMERA itself, or VIEWs in lanes."""
    camera = scene.camera
    if scene.has_nonlinear_camera:
        return _nonlinear_ray(camera, view, x, y)
    x, y, zero = (x - view.cx) / view.fx, (y - view.cy) / view.fy, broadcast(0.0)
    start = Vec3(lens[0], lens[1], zero) * view.aperture_radius
    direction = unit_z() - start / view.focus_distance
    if camera.orthographic:
        start += Vec3(x, y, zero)
    else:
        direction += Vec3(x, y, zero)
    axes, length = (view.right, view.down, view.forward), sqrt(dot(direction, direction))
    return Ray(
        origin=to_world(axes, fma(direction, camera.near, start)) + view.position,
        direction=to_world(axes, direction * (1 / length)),
        t_max=length * (camera.far - camera.near),
        self_primitive=broadcast(FROM_CAMERA),
    )


@inline
def generate_ray(scene: Ptr, x: Floats, y: Floats, lens: tuple[Floats, Floats]) -> Any:
    """Make the ray through a point of the image and a point of the unit disk."""
    return _ray_from(scene, scene.camera, x, y, lens)


@inline
def generate_ray_at(scene: Ptr, x: Floats, y: Floats, lens: Any, time: Floats) -> Any:
    """As `generate_ray`, for a camera that moves."""
    key, weight = key_before(time, broadcast(scene.camera.steps))
    start, end = gather(scene.camera.keys, key), gather(scene.camera.keys, key + 1)
    forward = normalize(blend(start.forward, end.forward, weight))
    right = normalize(cross(blend(start.down, end.down, weight), forward))
    view = _View(
        position=blend(start.position, end.position, weight),
        right=right,
        down=cross(forward, right),
        forward=forward,
        fx=blend(start.fx, end.fx, weight),
        fy=blend(start.fy, end.fy, weight),
        cx=blend(start.cx, end.cx, weight),
        cy=blend(start.cy, end.cy, weight),
        aperture_radius=blend(start.aperture_radius, end.aperture_radius, weight),
        focus_distance=blend(start.focus_distance, end.focus_distance, weight),
    )
    return _ray_from(scene, view, x, y, lens)


@inline
def sample_wi(scene: Ptr, point: Vec3, lens: tuple[Floats, Floats]) -> CameraSample:
    """Project a point through a point of the unit disk: the inverse of `generate_ray`."""
    camera = scene.camera
    if scene.has_nonlinear_camera:
        return _sample_nonlinear_wi(camera, point)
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
