"""The scenes of `tests/reference`, with the one mesh that is too large to commit."""

import shutil
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "reference"
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))


def write_reference_scenes(folder):
    """Copy the scenes and Mitsuba's images into `folder`, and generate the large mesh there."""
    shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
    shutil.copy(FOLDER.parents[1] / "scenes/assets/plume.npy", folder / "media")
    write_bumpy_knot(folder / "knot-500k.ply")
    return folder


def write_bumpy_knot(path, rings=2500, sides=100):
    """Write a tube around a trefoil as a binary PLY: the mesh that `knots.exr` shows."""
    t = np.linspace(0, 2 * np.pi, rings, endpoint=False)[:, None]
    s = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    distance = 2 + np.cos(3 * t)
    spine = np.hstack([distance * np.cos(2 * t), distance * np.sin(2 * t), np.sin(3 * t)]) / 3.5
    tangent = _normalized(np.roll(spine, -1, axis=0) - np.roll(spine, 1, axis=0))
    normal = _normalized(np.cross(tangent, [0, 0, 1]))
    outward = np.cos(s) * normal[:, None] + np.sin(s) * np.cross(tangent, normal)[:, None]
    radius = 0.13 * (1 + 0.12 * np.sin(90 * t)[:, None] * np.sin(8 * s))
    vertices = (spine[:, None] + radius * outward).astype("<f4")

    index = np.pad(np.arange(rings * sides).reshape(rings, sides), (0, 1), mode="wrap")
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.zeros(2 * rings * sides, [("count", "u1"), ("indices", "<i4", 3)])
    faces["count"] = 3
    faces["indices"] = np.array([np.dstack([a, b, c]), np.dstack([a, c, d])]).reshape(-1, 3)
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {rings * sides}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    path.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())


def _normalized(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
