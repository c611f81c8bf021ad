"""A scene's objects in the terms that both peers need. It shares no code with rayfarm."""

import copy
import functools
import json
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from .measures import Json
from .remote import Unsupported

BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
DEFAULT_MATERIAL = {"type": "diffuse", "color": 0.5}
# The keys of a `principled` material for which each peer has a close model of its own.
PLAIN_PRINCIPLED = {"type", "base_color", "metallic", "roughness"}


def vec3(value: Any) -> list[float]:
    return np.broadcast_to(np.array(value, float), 3).tolist()


def matrix(transform: Json) -> np.ndarray:
    if "matrix" in transform:
        return np.array(transform["matrix"], float)
    return trimesh.transformations.compose_matrix(
        scale=vec3(transform.get("scale", 1)),
        angles=np.radians(transform.get("rotate", [0, 0, 0])),
        translate=transform.get("translate"),
    )


def _placed(objects: list[Json], outer: np.ndarray) -> Iterator[tuple[Json, np.ndarray]]:
    for spec in objects:
        to_world = outer @ matrix(spec.get("transform", {}))
        if spec["type"] == "group":
            yield from _placed(spec["objects"], to_world)
        else:
            yield {key: spec[key] for key in spec.keys() - {"transform", "name"}}, to_world


def distinct_shapes(scene: Json) -> list[tuple[Json, list[np.ndarray]]]:
    """Each shape, with its material written out, and the matrices of its instances."""
    shapes: dict[str, tuple[Json, list[np.ndarray]]] = {}
    for spec, to_world in _placed(scene["objects"], np.eye(4)):
        if spec["type"] == "sphere":
            spec = {"center": [0, 0, 0], "radius": 1} | spec
        if isinstance(name := spec.get("material"), str):
            spec["material"] = scene["materials"][name]
        shapes.setdefault(json.dumps(spec, sort_keys=True), (spec, []))[1].append(to_world)
    return list(shapes.values())


def at_frame(scene: Json, frame: float) -> Json:
    """Apply two linear keyframes, whose paths have only dots."""
    if "animation" not in scene:
        return scene
    posed, (first, last) = copy.deepcopy(scene), scene["animation"]["keyframes"]
    weight = (frame - first["frame"]) / (last["frame"] - first["frame"])
    for path, start in first["set"].items():
        *steps, field = (int(step) if step.isdigit() else step for step in path.split("."))
        value = start + weight * np.subtract(last["set"][path], start)
        functools.reduce(operator.getitem, steps, posed)[field] = value.tolist()
    return posed


def triangles(shape: Json, folder: Path) -> Json:
    """Any shape but a sphere, in the fields of a `mesh`."""
    match shape["type"]:
        case "quad":
            uvs = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
            vertices = shape["corner"] + uvs @ np.array([shape["u"], shape["v"]])
            return {"vertices": vertices, "faces": [(0, 1, 2), (0, 2, 3)], "uvs": uvs}
        case "box":
            xs, ys, zs = zip(shape["min"], shape["max"], strict=True)
            faces = [face for a, b, c, d in BOX_FACES for face in ((a, b, c), (a, c, d))]
            return {"vertices": [(x, y, z) for x in xs for y in ys for z in zs], "faces": faces}
        case "model" if "material" in shape:
            model = trimesh.load(folder / shape["file"], force="mesh", process=False)
            data = {"vertices": model.vertices, "faces": model.faces}
            in_file = model.metadata.get("_ply_raw", {}).get("vertex", {}).get("properties", ())
            if shape.get("smooth", "nx" in in_file):
                data["normals"] = model.vertex_normals
            return data | ({"uvs": model.visual.uv} if "s" in in_file else {})
        case "mesh":
            return shape
    raise Unsupported("a model's own materials")


def is_all_subsurface(material: Json) -> bool:
    return material.get("subsurface") == 1 and material.get("specular") == 0


def grid_of(shape: Json, folder: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """The densities inside a box, and the matrix that takes the unit cube to the box."""
    density = shape.get("interior", {}).get("density")
    if not isinstance(density, dict):
        return None
    to_box = matrix({"scale": np.subtract(shape["max"], shape["min"]), "translate": shape["min"]})
    return np.load(folder / density["file"]).astype(np.float32), to_box


def focus_distance(camera: Json) -> float:
    to_target = np.linalg.norm(np.subtract(camera["position"], camera["look_at"]))
    return camera.get("focus_distance", float(to_target))
