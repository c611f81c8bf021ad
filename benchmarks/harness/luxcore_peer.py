"""LuxCore's bidirectional tracer as a peer: `python -m harness.luxcore_peer`, with pyluxcore.

It takes scenes without textures. Spheres become smooth meshes of 20,480 triangles.
"""

import contextlib
import io
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from .measures import Json
from .remote import Renderer, Unsupported, serve
from .shapes import DEFAULT_MATERIAL, distinct_shapes, triangles, vec3

with contextlib.redirect_stdout(io.StringIO()):  # It lists its libraries there.
    import pyluxcore

POLL_SECONDS = 0.02


def properties(prefix: str, values: Json) -> Any:
    made = pyluxcore.Properties()
    for name, value in values.items():
        made.Set(pyluxcore.Property(prefix + name, value if isinstance(value, list) else [value]))
    return made


def color(value: Any) -> list[float]:
    if isinstance(value, dict):
        raise Unsupported("textures")
    return vec3(value)


def material(spec: Json) -> Json:
    alpha = spec.get("roughness", 0) ** 2
    rough = {"uroughness": max(alpha, 1e-3), "vroughness": max(alpha, 1e-3)}
    match spec["type"]:
        case "diffuse":
            return {"type": "matte", "kd": color(spec["color"])}
        case "mirror":
            return {"type": "mirror", "kr": color(spec["color"])}
        case "glass":
            indices = {"interiorior": spec.get("ior", 1.5), "exteriorior": 1.0}
            return (
                {"type": "roughglass", **indices, **rough}
                if alpha
                else {"type": "glass", **indices}
            )
        case "metal":
            return {"type": "metal2", "n": vec3(spec["eta"]), "k": vec3(spec["k"]), **rough}
        case "principled":
            fields = {name: float(spec[name]) for name in ("metallic", "roughness")}
            return {
                "type": "disney",
                "basecolor": color(spec["base_color"]),
                "specular": 0.5,
                **fields,
            }
    raise Unsupported(f"this {spec['type']} material")


def add_shape(scene: Any, name: str, spec: Json, to_world: np.ndarray, folder: Path) -> None:
    if spec["type"] == "sphere":
        sphere = trimesh.creation.icosphere(5)
        data = {"vertices": sphere.vertices * spec["radius"] + spec["center"]}
        data |= {"faces": sphere.faces, "normals": sphere.vertices}
    else:
        data = triangles(spec, folder)
    points = trimesh.transform_points(data["vertices"], to_world).astype(np.float32)
    arrays = {"points": points, "triangles": np.array(data["faces"], np.uint32)}
    if "normals" in data:
        arrays["normals"] = np.array(data["normals"] @ np.linalg.inv(to_world[:3, :3]), np.float32)
    scene.DefineMeshExt(name=name, **arrays)
    fields = material(spec.get("material", DEFAULT_MATERIAL))
    if "emission" in spec:
        fields["emission"] = color(spec["emission"])
    scene.Parse(properties(f"scene.materials.{name}.", fields))
    scene.Parse(properties(f"scene.objects.{name}.", {"shape": name, "material": name}))


def light(spec: Json) -> Json:
    if spec["type"] == "directional":
        direction = vec3(spec["direction"])
        return {"type": "sharpdistant", "direction": direction, "color": vec3(spec["irradiance"])}
    if spec["type"] == "point":  # Its color is a power.
        power = np.multiply(vec3(spec["intensity"]), 4 * math.pi).tolist()
        return {"type": "point", "position": vec3(spec["position"]), "color": power}
    raise Unsupported(f"this {spec['type']} light")


def camera(spec: Json, render: Json) -> Json:
    aspect = render["width"] / render["height"]
    return {
        "lookat.orig": vec3(spec["position"]),
        "lookat.target": vec3(spec["look_at"]),
        "up": vec3(spec.get("up", [0, 1, 0])),
        "fieldofview": float(spec["fov"]),
        "screenwindow": [-aspect, aspect, -1.0, 1.0],
    }


def load(document: Json, folder: Path) -> Renderer:
    scene, settings = pyluxcore.Scene(), document["render"]
    scene.Parse(properties("scene.camera.", camera(document["camera"], settings)))
    for number, (spec, matrices) in enumerate(distinct_shapes(document)):
        for copy, to_world in enumerate(matrices):
            add_shape(scene, f"shape{number}_{copy}", spec, to_world, folder)
    lights = [light(spec) for spec in document.get("lights", [])]
    if "environment" in document:
        if "color" not in document["environment"]:
            raise Unsupported("an environment map")
        lights.append({"type": "constantinfinite", "color": vec3(document["environment"]["color"])})
    for number, fields in enumerate(lights):
        scene.Parse(properties(f"scene.lights.light{number}.", fields))
    depth = settings["integrator"]["max_bounces"] + 1
    options = {
        "renderengine.type": "BIDIRCPU",
        "sampler.type": "SOBOL",
        "sampler.sobol.adaptive.strength": 0.0,
        "native.threads.count": 1,
        "path.maxdepth": depth,
        "light.maxdepth": depth,
        "film.width": settings["width"],
        "film.height": settings["height"],
        "film.filter.type": "NONE",
        "film.opencl.enable": False,
    }

    def render(samples: int, seed: int) -> tuple[np.ndarray, float]:
        """It stops a little after the sample count, which the time includes."""
        run = {"renderengine.seed": seed + 1, "batch.haltspp": samples}
        config = pyluxcore.RenderConfig(properties("", options | run), scene)
        session = pyluxcore.RenderSession(config)
        session.Start()
        started = time.process_time() - time.thread_time()  # This thread only waits.
        while not session.HasDone():
            time.sleep(POLL_SECONDS)
            session.UpdateStats()
        seconds = time.process_time() - time.thread_time() - started
        session.Stop()
        image = np.zeros((settings["height"], settings["width"], 3), np.float32)
        session.GetFilm().GetOutputFloat(pyluxcore.FilmOutputType.RGB, image)
        return image[::-1], seconds

    return render


if __name__ == "__main__":
    pyluxcore.Init(lambda message: None)
    serve(pyluxcore.Version(), load)
