"""Scenes of our own whose light is hard to find. The last release and every peer can load them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh

from .measures import Json
from .workloads import GOLD, diffuse, floor

SIZE = {"width": 1280, "height": 800}
GLASS = {"type": "glass", "ior": 1.5}


def _box(low: list[float], high: list[float], color: float | list[float] = 0.7) -> Json:
    return {"type": "box", "min": low, "max": high, "material": diffuse(color)}


def _bulb(center: list[float], radius: float, emission: list[float]) -> Json:
    sphere = {"type": "sphere", "center": center, "radius": radius}
    return sphere | {"material": diffuse(0), "emission": emission}


def _surface(path: Path, points: np.ndarray, material: Json) -> Json:
    """A smooth mesh over a grid of points."""
    index = np.arange(points[..., 0].size).reshape(points.shape[:2])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.array([np.dstack([a, b, c]), np.dstack([a, c, d])]).reshape(-1, 3)
    trimesh.Trimesh(points.reshape(-1, 3), faces).export(path, vertex_normal=True)
    return {"type": "model", "file": path.name, "material": material}


def _revolved(path: Path, profile: np.ndarray, center: list[float], material: Json) -> Json:
    """Turn a profile, of radii and heights, about the vertical."""
    angles, (radii, heights) = np.linspace(0, 2 * np.pi, 129)[:, None], np.transpose(profile)
    points = np.broadcast_arrays(radii * np.cos(angles), heights, radii * np.sin(angles))
    return _surface(path, np.dstack(points) + center, material)


def _scene(position: list[float], look_at: list[float], fov: float, **parts: object) -> Json:
    camera = {"position": position, "look_at": look_at, "fov": fov}
    return {"camera": camera, **parts, "render": SIZE}


def pool(folder: Path) -> Json:
    """The sun's caustics on the bottom of a pool, seen through its waves."""
    x, z = np.meshgrid(np.linspace(-3.1, 3.1, 200), np.linspace(-2.1, 2.1, 140), indexing="ij")
    waves = np.random.default_rng(1).uniform([-8, -8, 0], [8, 8, 6], (10, 3))
    height = sum(0.008 * np.sin(a * x + b * z + phase) for a, b, phase in waves) - 0.15
    water = _surface(folder / "water.ply", np.dstack([x, height, z]), GLASS | {"ior": 1.33})
    tiles = [0.35, 0.65, 0.75]
    objects = [
        water,
        _box([-3, -1.5, -2], [3, -1.3, 2], tiles),
        _box([-9, -1.5, -9], [9, 0, -2]),
        _box([-9, -1.5, 2], [9, 0, 9]),
        _box([-9, -1.5, -2], [-3, 0, 2]),
        _box([3, -1.5, -2], [9, 0, 2]),
        _box([-3, -1.3, -2], [-2.3, -0.5, 2], tiles),
        _box([-9, 0, -3.4], [9, 2.5, -3.2], [0.75, 0.6, 0.45]),
    ]
    sun = {"type": "directional", "direction": [0.4, -1, -0.5], "irradiance": [3, 2.8, 2.5]}
    sky = {"color": [0.15, 0.22, 0.35]}
    return _scene([2.5, 3, 4.5], [0, -0.6, 0], 42, objects=objects, lights=[sun], environment=sky)


def shaded_lamp(folder: Path) -> Json:
    """A room whose only light is a filament in a glass bulb, inside an opaque shade."""
    shade = _revolved(
        folder / "shade.ply", np.array([(0.3, -0.2), (0.16, 0.2)]), [-1.2, 1.35, -1.3], diffuse(0.8)
    )
    objects = [
        _box([-2, 0, -2], [2, 2.6, 3], [0.7, 0.66, 0.6]),
        _box([-1.7, 0.01, -1.8], [-0.5, 0.7, -0.8], [0.4, 0.25, 0.12]),
        _box([-1.22, 0.7, -1.32], [-1.18, 1.25, -1.28], 0.2),
        _box([0, 0.01, -1.9], [1.8, 0.5, -1], [0.15, 0.25, 0.4]),
        shade,
        {"type": "sphere", "center": [-1.2, 1.35, -1.3], "radius": 0.06, "material": GLASS},
        _bulb([-1.2, 1.35, -1.3], 0.02, [5000, 3600, 2200]),
        {"type": "sphere", "center": [-0.8, 0.82, -1], "radius": 0.12, "material": GOLD},
    ]
    return _scene([1.2, 1.4, 2.6], [-0.6, 1.2, -1.5], 45, objects=objects)


def glass_ring(folder: Path) -> Json:
    """A glass ring and a mirroring band on a table, under a small lamp."""
    angles = np.linspace(0, 2 * np.pi, 49)
    tube = np.transpose([0.6 + 0.17 * np.cos(angles), 0.17 * np.sin(angles)])
    band, mirror = np.array([(0.55, 0), (0.55, 0.3)]), {"type": "mirror", "color": [0.95, 0.8, 0.5]}
    objects = [
        floor(20),
        _revolved(folder / "ring.ply", tube, [-0.8, 0.172, 0], GLASS),
        _revolved(folder / "band.ply", band, [0.85, 0, 0], mirror),
        _bulb([-2, 2.5, -4], 0.08, [4000, 3800, 3400]),
    ]
    return _scene([0, 2.6, 3], [0, 0, 0.2], 32, objects=objects, environment={"color": 0.02})


def courtyard(folder: Path) -> Json:
    """An arcade around a deep courtyard, lit by the sun's patch on the upper wall opposite."""
    stone = [0.7, 0.62, 0.5]
    objects = [floor(9)]
    for turn in range(0, 360, 90):
        side = [_box([-7, 0, -7.2], [7, 3, -7], stone), _box([-7, 3, -7.2], [7, 11, -3], stone)]
        side += [_box([x - 0.2, 0, -3.4], [x + 0.2, 3, -3], stone) for x in (-3.2, -1.1, 1.1)]
        objects += [part | {"transform": {"rotate": [0, turn, 0]}} for part in side]
    objects.append({"type": "sphere", "center": [0, 0.7, 0], "radius": 0.7, "material": GOLD})
    sun = {"type": "directional", "direction": [0.8, -0.7, -0.3], "irradiance": [60, 54, 45]}
    sky = {"color": [1, 1.5, 2.5]}
    return _scene([5.5, 1.6, 6], [-1, 1.4, 0], 50, objects=objects, lights=[sun], environment=sky)


def window_room(folder: Path) -> Json:
    """The sun through a pane of solid glass, and a point light in a glass globe."""
    wood = {"type": "principled", "base_color": [0.35, 0.2, 0.1], "metallic": 0, "roughness": 0.3}
    walls = [
        ([-2.6, 2.6, -2.6], [2.6, 2.7, 2.6]),
        ([-2.6, 0, -2.6], [2.6, 2.6, -2.5]),
        ([-2.6, 0, 2.5], [2.6, 2.6, 2.6]),
        ([2.5, 0, -2.5], [2.6, 2.6, 2.5]),
        ([-2.6, 0, -2.5], [-2.5, 0.8, 2.5]),
        ([-2.6, 2.2, -2.5], [-2.5, 2.6, 2.5]),
        ([-2.6, 0.8, -2.5], [-2.5, 2.2, -1.6]),
        ([-2.6, 0.8, 0.2], [-2.5, 2.2, 2.5]),
        ([-2.58, 0.8, -0.73], [-2.52, 2.2, -0.67]),
    ]
    objects = [
        *(_box(low, high, 0.75) for low, high in walls),
        _box([-2.6, -0.1, -2.6], [2.6, 0, 2.6]) | {"material": wood},
        _box([-2.555, 0.8, -1.6], [-2.549, 2.2, 0.2]) | {"material": GLASS},
        _box([-0.8, 0, -2.4], [1.2, 0.45, -1.6], [0.05, 0.15, 0.3]),
        {"type": "sphere", "center": [-0.6, 0.3, -0.3], "radius": 0.3, "material": GOLD},
        {"type": "sphere", "center": [1.8, 1.58, -2], "radius": 0.18, "material": GLASS},
    ]
    lights = [
        {"type": "directional", "direction": [1, -0.7, -0.15], "irradiance": [20, 18, 15]},
        {"type": "point", "position": [1.8, 1.58, -2], "intensity": [3, 2, 1]},
    ]
    parts = {"objects": objects, "lights": lights, "environment": {"color": [2, 2.8, 4]}}
    return _scene([1.6, 1.3, 2.3], [-0.4, 1.1, -2], 55, **parts)


GENERATORS: dict[str, Callable[[Path], Json]] = {
    "pool": pool,
    "shaded-lamp": shaded_lamp,
    "glass-ring": glass_ring,
    "courtyard": courtyard,
    "window-room": window_room,
}
