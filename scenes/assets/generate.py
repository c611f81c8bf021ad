"""Writes the example scenes' model files, and lamps.json. Run it after changing a shape."""

import colorsys
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
Grid = NDArray[np.float64]  # (rows, columns, 3). Its front faces along rows x columns.


def unit(vectors: Grid) -> Grid:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def write_ply(name: str, grid: Grid, *, closed: tuple[bool, bool]) -> None:
    """Rows that shrink to a point, such as a lathed shape's poles, become one vertex."""
    index = np.arange(grid[..., 0].size).reshape(grid.shape[:2])
    for row in np.flatnonzero(np.ptp(grid, axis=1).max(axis=1) < 1e-9):
        index[row] = index[row, 0]
    index = np.pad(index, [(0, int(wraps)) for wraps in closed], mode="wrap")
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    corners = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
    used, corners = np.unique(corners, return_inverse=True)
    faces = np.zeros(corners.size // 3, [("count", "u1"), ("corners", "<u2", 3)])
    faces["count"], faces["corners"] = 3, corners.reshape(-1, 3)
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(used)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar ushort vertex_indices\nend_header\n"
    )
    vertices = grid.reshape(-1, 3)[used].astype("<f4")
    (HERE / name).write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())


def knot() -> Grid:
    """A tube along the (3, 5) torus knot, standing upright on y = 0."""
    t = np.linspace(0, 2 * np.pi, 480, endpoint=False)
    spoke = np.stack([np.sin(3 * t), np.cos(3 * t), 0 * t], axis=-1)
    outward = np.cos(5 * t)[:, None] * spoke + np.sin(5 * t)[:, None] * [0, 0, 1]
    spine = 0.67 * spoke + 0.235 * outward
    sideways = unit(np.cross(outward, np.roll(spine, -1, axis=0) - np.roll(spine, 1, axis=0)))
    around = np.linspace(0, 2 * np.pi, 20, endpoint=False)[:, None]
    ring = np.cos(around) * outward[:, None] + np.sin(around) * sideways[:, None]
    tube = spine[:, None] + 0.105 * ring
    return tube - [0, tube[..., 1].min(), 0]


def sweep() -> Grid:
    """A photographer's backdrop: the floor curves up into the wall."""
    bend = np.linspace(0, np.pi / 2, 33)
    curve = np.column_stack([3 - 3 * np.cos(bend), -3 - 3 * np.sin(bend)])
    profile = np.vstack([[0, 12], [0, -2.9], curve, [3.1, -6], [10, -6]])
    return np.array([[(x, y, z) for y, z in profile] for x in (-14, 14)])


def lathe(outline: list[tuple[float, float]], sides: int = 56) -> Grid:
    """Round off (radius, height) points, listed from the outside's bottom, and turn them."""
    points = np.array(outline, float)
    for _ in range(2):  # Chaikin's rule.
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], axis=1) / 4
        points = np.vstack([points[0], cuts.reshape(-1, 2), points[-1]])
    radius, height = points.T[..., None]
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    return np.stack(np.broadcast_arrays(radius * np.cos(angle), height, radius * np.sin(angle)), -1)


def rounded_cube() -> Grid:
    """A superellipsoid of side 1, standing on y = 0."""

    def squared_off(x: Grid) -> Grid:
        return np.sign(x) * np.abs(x.round(12)) ** 0.2

    def crowded(quarters: int) -> Grid:  # Toward the axes, where the sides are flat.
        even = np.linspace(0, quarters, 14 * quarters + 1)
        part = even % 1
        return (even - part + part**3 / (part**3 + (1 - part) ** 3)) * np.pi / 2

    up, around = crowded(2)[:, None] - np.pi / 2, crowded(4)[:-1]
    ring = squared_off(np.cos(up))
    x, z = ring * squared_off(np.cos(around)), ring * squared_off(np.sin(around))
    return np.stack(np.broadcast_arrays(x, squared_off(np.sin(up)) + 1, z), axis=-1) / 2


# fmt: off
LATHED = {
    "vase.ply": [(0, 0), (0.2, 0), (0.22, 0.03), (0.42, 0.45), (0.42, 0.8), (0.12, 1.08),
                 (0.1, 1.35), (0.19, 1.5), (0.16, 1.51), (0.07, 1.35), (0.07, 1.1), (0, 1.1)],
    "bowl.ply": [(0, 0), (0.28, 0), (0.3, 0.01), (0.3, 0.05), (0.58, 0.14), (0.74, 0.36),
                 (0.7, 0.37), (0.55, 0.17), (0.25, 0.08), (0, 0.08)],
    "pear.ply": [(0, 0.02), (0.07, -0.01), (0.2, 0.04), (0.24, 0.2), (0.13, 0.36), (0.1, 0.5),
                 (0.04, 0.56), (0.011, 0.54), (0.009, 0.57), (0.014, 0.67), (0, 0.67)],
    "goblet.ply": [(0, 0), (0.22, 0), (0.23, 0.015), (0.04, 0.04), (0.02, 0.12), (0.02, 0.42),
                   (0.2, 0.52), (0.28, 0.74), (0.21, 1.06), (0.2, 1.065), (0.195, 1.05),
                   (0.265, 0.74), (0.19, 0.535), (0.03, 0.48), (0, 0.48)],
    "tumbler.ply": [(0, 0), (0.36, 0), (0.41, 0), (0.415, 0.05), (0.47, 0.96), (0.472, 1),
                    (0.442, 1), (0.44, 0.96), (0.385, 0.22), (0.375, 0.15), (0.3, 0.14), (0, 0.14)],
    # It overlaps the tumbler's wall and base, and climbs the wall in a meniscus.
    "drink.ply": [(0, 0.13), (0.3, 0.13), (0.385, 0.14), (0.395, 0.22), (0.427, 0.66),
                  (0.428, 0.685), (0.418, 0.685), (0.405, 0.66), (0.37, 0.66), (0, 0.66)],
}
# fmt: on


def plume() -> np.ndarray:
    """Smoke that rises, widens and breaks into billows. Densities from 0 to 255, as [z, y, x]."""
    axes = np.linspace(-1, 1, 56), np.linspace(0, 3, 84), np.linspace(-1, 1, 56)
    z, y, x = np.meshgrid(*axes, indexing="ij")
    random, points = np.random.default_rng(3), np.stack([x, y, z], axis=-1)
    density = np.zeros(x.shape)
    for height in np.linspace(0, 1, 900) ** 0.8 * 2.5:
        width = 0.07 + 0.2 * height
        center = np.array([0.16 * np.sin(2.4 * height), height, 0.1 * np.cos(1.7 * height) - 0.1])
        offset = random.normal(size=3)
        center += offset / np.linalg.norm(offset) * width * random.uniform(0.5, 1)
        radius = width * random.uniform(0.15, 0.45) + 0.03
        puff = np.clip((radius - np.linalg.norm(points - center, axis=-1)) / 0.05, 0, 1)
        density = np.maximum(density, puff * random.uniform(0.6, 1) / (1 + 0.35 * height))
    return np.round(density * 255).astype(np.uint8)


def lamps() -> str:
    """Three hundred lanterns in a spiral, among pillars. One object to a line."""
    objects: list[dict[str, object]] = [
        {"type": "quad", "corner": [-40, 0, 40], "u": [80, 0, 0], "v": [0, 0, -80]}
        | {"material": "stone"}
    ]
    for n in range(1, 361):
        angle, radius = n * np.pi * (3 - 5**0.5), 0.55 * (n + 6) ** 0.5
        x, z = round(radius * np.cos(angle), 2), round(radius * np.sin(angle), 2)
        if n % 6 == 0:
            low = [round(x - 0.2, 2), 0, round(z - 0.2, 2)]
            high = [round(x + 0.2, 2), round(0.6 + n * 0.618 % 1, 2), round(z + 0.2, 2)]
            objects.append({"type": "box", "min": low, "max": high, "material": "stone"})
            continue
        color = colorsys.hsv_to_rgb((0.12 - n / 560) % 1, 0.85, 25 + 40 * (n * 0.414 % 1))
        lantern = {"type": "sphere", "center": [x, 0.2, z], "radius": 0.045}
        objects.append(lantern | {"emission": [round(channel, 1) for channel in color]})
    objects.append({"type": "sphere", "center": [0, 1, 0], "material": "steel"})
    scene = {
        "name": "Many lamps",
        "camera": {"position": [0, 5.5, 11], "look_at": [0, -0.2, 1], "fov": 36},
        "materials": {
            "stone": {"type": "diffuse", "color": 0.55},
            "steel": {"type": "metal", "roughness": 0.12},
        },
        "environment": {"color": [0.012, 0.016, 0.035]},
        "render": {"width": 800, "height": 500, "integrator": {"max_bounces": 4}},
    }
    fields = "".join(f"  {json.dumps(key)}: {json.dumps(part)},\n" for key, part in scene.items())
    rows = ",\n".join(f"    {json.dumps(item)}" for item in objects)
    return f'{{\n{fields}  "objects": [\n{rows}\n  ]\n}}\n'


if __name__ == "__main__":
    write_ply("knot.ply", knot(), closed=(True, True))
    write_ply("sweep.ply", sweep(), closed=(False, False))
    write_ply("cube.ply", rounded_cube(), closed=(False, True))
    for name, outline in LATHED.items():
        write_ply(name, lathe(outline), closed=(False, True))
    np.save(HERE / "plume.npy", plume())
    (HERE.parent / "lamps.json").write_text(lamps())
