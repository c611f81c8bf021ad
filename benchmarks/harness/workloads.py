"""The benchmarks' scenes: the test suite's reference scenes, and generated ones."""

import json
import math
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import OpenEXR
import trimesh
from PIL import Image

from rayfarm_core.importers.grids import read_grid

from .measures import Json

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support import reference_scenes  # noqa: E402

SCENES = ROOT / "scenes"
NAMES = [*reference_scenes.NAMES, "gltf", "instanced"]
EXTRA_NAMES = ["fog", "smoke", "wax", "motion"]  # Measured only on request.
GOLD = {"type": "metal", "eta": [0.143, 0.375, 1.442], "k": [3.983, 2.386, 1.603], "roughness": 0.3}


def benchmark_scenes(
    folder: Path,
    names: Sequence[str],
    model: Path | None = None,
    sky: Path | None = None,
    grid: Path | None = None,
) -> list[Path]:
    """Write the scenes of these `NAMES` under `folder`, and return their paths."""
    references = reference_scenes.write_reference_scenes(folder / "reference")
    generators = {
        "gltf": lambda: gltf_under_a_sky(folder, model, sky),
        "fog": lambda: references / "media/fog.json",
        "smoke": lambda: smoke(references / "media/smoke.json", grid),
        "wax": lambda: wax(folder),
        "motion": lambda: motion(folder, sky),
        "instanced": lambda: instanced(folder, sky),
    }
    return [generators[n]() if n in generators else references / f"{n}.json" for n in names]


def scene_paths(arguments: list[Path]) -> list[Path]:
    """Replace each folder by the scene files in it."""
    return [p for a in arguments for p in (sorted(a.glob("*.json")) if a.is_dir() else [a])]


def diffuse(color: float | list[float]) -> Json:
    return {"type": "diffuse", "color": color}


def quad(corner: list[float], u: list[float], v: list[float], color: float | list[float]) -> Json:
    return {"type": "quad", "corner": corner, "u": u, "v": v, "material": diffuse(color)}


def floor(half_width: float) -> Json:
    return quad([-half_width, 0, half_width], [2 * half_width, 0, 0], [0, 0, -2 * half_width], 0.5)


def _write(path: Path, bounces: int, shutter: float = 0, **parts: object) -> Path:
    render = {"width": 128, "height": 128, "integrator": {"type": "path", "max_bounces": bounces}}
    render["shutter"] = shutter
    path.write_text(json.dumps({**parts, "render": render}))
    return path


def knot(triangles: int) -> tuple[trimesh.Trimesh, np.ndarray]:
    """A tube around a trefoil, within 1 of the origin, and its texture coordinates."""
    around = max(math.isqrt(triangles // 20), 3)
    along = -(-triangles // (2 * around))
    t = np.linspace(0, 2 * np.pi, along + 1)[:, None]
    radius = 2 + np.cos(3 * t)
    spine = np.hstack([radius * np.cos(2 * t), radius * np.sin(2 * t), np.sin(3 * t)])
    tangent = np.roll(spine[:-1], -1, axis=0) - np.roll(spine[:-1], 1, axis=0)
    tangent = trimesh.util.unitize(np.vstack([tangent, tangent[:1]]))
    side = trimesh.util.unitize(np.cross(tangent, [0, 0, 1]))
    s = np.linspace(0, 2 * np.pi, around + 1)[:, None]
    normals = np.cos(s) * side[:, None] + np.sin(s) * np.cross(tangent, side)[:, None]
    positions = (spine[:, None] + 0.45 * normals).reshape(-1, 3) / 3.45
    row = around + 1
    corners = (np.arange(along)[:, None] * row + np.arange(around)).reshape(-1, 1)
    faces = (corners + np.array([0, 1, row, 1, row + 1, row])).reshape(-1, 3)
    uvs = np.stack(np.broadcast_arrays(8 * t, s.T), axis=-1).reshape(-1, 2) / (2 * np.pi)
    return trimesh.Trimesh(positions, faces, process=False), uvs


def knot_in_a_room(folder: Path, triangles: int) -> Path:
    """One mesh, as a binary PLY, in a Cornell box."""
    name = f"knot-{triangles}"
    knot(triangles)[0].export(folder / f"{name}.ply")
    placed = {"scale": 0.8, "rotate": [0, 30, 0], "translate": [0, 0.9, 0]}
    objects = [
        floor(1),
        quad([-1, 2, -1], [2, 0, 0], [0, 0, 2], 0.75),
        quad([-1, 0, -1], [2, 0, 0], [0, 2, 0], 0.75),
        quad([-1, 0, 1], [0, 0, -2], [0, 2, 0], [0.57, 0.04, 0.04]),
        quad([1, 0, -1], [0, 0, 2], [0, 2, 0], [0.11, 0.38, 0.08]),
        quad([-0.25, 1.99, -0.2], [0.5, 0, 0], [0, 0, 0.4], 0) | {"emission": 15},
        {"type": "model", "file": f"{name}.ply", "material": diffuse(0.75), "transform": placed},
    ]
    camera = {"position": [0, 1, 3.9], "look_at": [0, 1, 0], "fov": 39.3}
    return _write(folder / f"{name}.json", 8, camera=camera, objects=objects)


def field_of_lamps(folder: Path, count: int) -> Path:
    """Small lamps among boxes. Their total power does not depend on their number."""
    random = np.random.default_rng(0)
    objects = [floor(12)]
    for x, z, height in random.uniform([-10, -10, 0.3], [10, 10, 1.2], (100, 3)).tolist():
        objects.append({"type": "box", "min": [x, 0, z], "max": [x + 0.6, height, z + 0.6]})
    for corner in random.uniform([-10, 0.4, -10], [10, 1.5, 10], (count, 3)).tolist():
        emission = (random.uniform(0.3, 1, 3) * 1e5 / count).tolist()
        objects.append(quad(corner, [0.05, 0, 0], [0, 0, 0.05], 0) | {"emission": emission})
    camera = {"position": [0, 9, 13], "look_at": [0, 0, 1], "fov": 40}
    return _write(folder / f"lamps-{count}.json", 3, camera=camera, objects=objects)


def smoke(path: Path, grid: Path | None) -> Path:
    """The reference scene, with another grid if one is given, at the same mean density."""
    if grid:
        own, given = np.load(path.with_name("plume.npy")), read_grid(grid)
        np.save(path.with_name("plume.npy"), given * np.float32(own.mean() / given.mean()))
    return path


def wax(folder: Path) -> Path:
    """A knot of wax, lit from behind and by the sky."""
    shutil.copy(SCENES / "assets/knot.ply", folder / "figure.ply")
    material = {"type": "principled", "base_color": [0.8, 0.55, 0.3], "specular": 0}
    material |= {"subsurface": 1, "subsurface_radius": [0.06, 0.03, 0.015]}
    figure = {"type": "model", "file": "figure.ply", "smooth": True, "material": material}
    lamp = quad([-1.5, 2.2, -2], [1, 0, 0], [0, 0.7, 0.7], 0) | {"emission": 30}
    objects = [floor(6), figure, lamp]
    camera = {"position": [0.5, 1.6, 4.2], "look_at": [0, 1, 0], "fov": 30}
    parts = {"camera": camera, "objects": objects, "environment": {"color": 0.2}}
    return _write(folder / "wax.json", 12, **parts)


def motion(folder: Path, sky: Path | None, side: int = 7) -> Path:
    """Knots of 20,000 triangles that spin and fly, before a camera that moves."""
    knot(20_000)[0].export(folder / "instance.ply")
    random, objects = np.random.default_rng(0), [floor(3 * side)]
    keys: list[Json] = [{"camera.position": [x, 4.5, side + 1]} for x in (0.8, 1.2)]
    for x, z in np.ndindex(side, side):
        turn, place = random.uniform(0, 360, 3), np.array([1.5 * x - side / 1.5, 1, 1.5 * z - side])
        spin, speed = random.uniform(-90, 90), random.uniform([-1, -0.3, -1], [1, 0.3, 1])
        for values, frames in zip(keys, (-1, 1), strict=True):
            path = f"objects.{len(objects)}.transform"
            values[f"{path}.rotate"] = (turn + np.array([0, 0, spin * frames])).tolist()
            values[f"{path}.translate"] = (place + speed * frames).tolist()
        material = GOLD if random.random() < 0.25 else diffuse([0.7, 0.6, 0.5])
        copy = {"type": "model", "file": "instance.ply", "smooth": True, "material": material}
        objects.append(copy | {"transform": {"scale": 0.7}})
    keyframes = [{"frame": 2 * index, "set": values} for index, values in enumerate(keys)]
    camera = {"position": [1, 4.5, side + 1], "look_at": [0, 0.5, -1], "fov": 33}
    parts = {"camera": camera, "objects": objects, "environment": _sky(folder, sky)}
    animation = {"frames": 1, "keyframes": keyframes}
    return _write(folder / "motion.json", 8, 0.5, animation=animation, **parts)


def _sky(folder: Path, given: Path | None) -> Json:
    if given:
        return {"file": Path(shutil.copy(given, folder / f"given{given.suffix}")).name}
    v, u = (np.indices((256, 512))[..., None] + 0.5) / 256
    sky = np.where(v < 0.5, np.array([0.15, 0.3, 0.7]) + v * np.array([1, 0.8, 0.3]), 0.15)
    sun = np.exp(-((v - 0.27) ** 2 + (u - 1.75) ** 2) / 0.015**2) * np.array([500, 450, 350])
    OpenEXR.File({}, {"RGB": (sky + sun).astype(np.float32)}).write(str(folder / "sky.exr"))
    return {"file": "sky.exr"}


def _textured_knot(path: Path) -> None:
    mesh, uvs = knot(50_000)
    v, u = np.indices((1024, 1024)) / 1024
    is_metal = (np.sin(2 * np.pi * (3 * u + 2 * v)) > 0.4)[..., None]
    grain = np.random.default_rng(0).uniform(0.8, 1, (1024, 1024, 1))
    color = np.where(is_metal, [250, 200, 110], [40, 110, 150]) * grain
    metallic_roughness = np.where(is_metal, [0, 90, 255], [0, 140, 0]) * grain ** np.array(
        [0, 1, 0]
    )
    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=Image.fromarray(color.astype(np.uint8)),
        metallicRoughnessTexture=Image.fromarray(metallic_roughness.astype(np.uint8)),
    )
    mesh.visual = trimesh.visual.TextureVisuals(uv=uvs, material=material)
    mesh.export(path, include_normals=True)


def gltf_under_a_sky(folder: Path, model: Path | None, sky: Path | None) -> Path:
    """A GLB file, scaled to stand on a floor. The default has color and roughness maps."""
    path = folder / "model.glb"
    if model:
        shutil.copy(model, path)
    else:
        _textured_knot(path)
    low, high = trimesh.load(path).bounds
    scale, middle = 2 / (high - low).max(), (low + high) / 2
    placed = {"scale": scale, "translate": (-scale * np.r_[middle[0], low[1], middle[2]]).tolist()}
    objects = [floor(5), {"type": "model", "file": path.name, "transform": placed}]
    target = [0, scale * (middle - low)[1], 0]
    camera = {"position": [1.5, 1.8, 3.6], "look_at": target, "fov": 33}
    parts = {"camera": camera, "objects": objects, "environment": _sky(folder, sky)}
    return _write(folder / "gltf.json", 8, **parts)


def instanced(folder: Path, sky: Path | None, side: int = 50) -> Path:
    """2,500 instances of a mesh of 20,000 triangles."""
    knot(20_000)[0].export(folder / "instance.ply")
    random, objects = np.random.default_rng(0), [floor(side)]
    for x, z in np.ndindex(side, side):
        placed = {
            "scale": random.uniform(0.5, 0.8),
            "rotate": random.uniform(0, 360, 3).tolist(),
            "translate": [x - side / 2, 0.7, z - side / 2],
        }
        material = GOLD if random.random() < 0.25 else diffuse([0.7, 0.6, 0.5])
        copy = {"type": "model", "file": "instance.ply", "smooth": True}
        objects.append(copy | {"material": material, "transform": placed})
    camera = {"position": [0, 6, side / 2 + 2], "look_at": [0, 0, side / 4], "fov": 40}
    parts = {"camera": camera, "objects": objects, "environment": _sky(folder, sky)}
    return _write(folder / "instanced.json", 8, **parts)
