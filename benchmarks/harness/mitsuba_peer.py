"""Mitsuba 3 as a peer: `python -m harness.mitsuba_peer VARIANT`.

It takes the part of the scene format that Mitsuba models exactly, and plain `principled` materials.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from .measures import Json
from .remote import Renderer, Unsupported, serve
from .shapes import (
    DEFAULT_MATERIAL,
    PLAIN_PRINCIPLED,
    distinct_shapes,
    focus_distance,
    grid_of,
    is_all_subsurface,
    triangles,
    vec3,
)

for library in sorted(Path("/usr/lib").glob("*/libLLVM.so.19*")):
    os.environ.setdefault("DRJIT_LIBLLVM_PATH", str(library))

import drjit as dr  # noqa: E402
import mitsuba as mi  # noqa: E402

MAX_FLATTENED = 4096  # Triangles that copies may add before instancing, which is slower.
MAX_LLVM_INSTANCES = 500  # Dr.Jit traces code for each: 2,500 did not finish in a CPU minute.


def rgb(value: Any) -> Json:
    return {"type": "rgb", "value": vec3(value)}


def color(value: Any, folder: Path) -> Json:
    if not isinstance(value, dict):
        return rgb(value)
    flip_v = mi.ScalarTransform3f().translate([0, 1]).scale([1, -1])
    return {"type": "bitmap", "filename": str(folder / value["file"]), "to_uv": flip_v}


def bsdf(material: Json, folder: Path) -> Json:
    alpha = material.get("roughness", 0) ** 2
    rough, lobe = ("rough", {"distribution": "ggx", "alpha": alpha}) if alpha else ("", {})
    match material["type"]:
        case "glass" if "absorption" not in material:
            ior = material.get("ior", 1.5)
            return {"type": f"{rough}dielectric", "int_ior": ior, "ext_ior": 1.0, **lobe}
        case "invisible":
            return {"type": "null"}
        case "principled" if is_all_subsurface(material):  # A white diffuse transmitter.
            return {"type": "principledthin", "base_color": 1.0, "diff_trans": 2.0, "eta": 1.0001}
        case "diffuse":
            side = {"type": "diffuse", "reflectance": color(material["color"], folder)}
        case "mirror":
            side = {"type": "conductor", "specular_reflectance": color(material["color"], folder)}
        case "metal" if "eta" in material:
            fresnel = {"eta": rgb(material["eta"]), "k": rgb(material["k"])}
            side = {"type": f"{rough}conductor", **fresnel, **lobe}
        case "principled" if material.keys() == PLAIN_PRINCIPLED:
            side = material | {"base_color": color(material["base_color"], folder)}
            side |= {name: float(material[name]) for name in ("metallic", "roughness")}
        case _:
            raise Unsupported(f"this {material['type']} material")
    return {"type": "twosided", "side": side}


def medium(spec: Json) -> Json:
    scattering = np.array(vec3(spec.get("scattering", 0)))
    extinction = scattering + vec3(spec.get("absorption", 0))
    phase = {"type": "hg", "g": g} if (g := spec.get("anisotropy")) else {"type": "isotropic"}
    colors = {"sigma_t": rgb(extinction / extinction.max()), "albedo": rgb(scattering / extinction)}
    return {"type": "homogeneous", "phase": phase, "scale": extinction.max(), **colors}


def interior(spec: Json, to_world: np.ndarray, folder: Path) -> Json | None:
    """Mitsuba has no subsurface model, so wax is the medium that our random walk stands for."""
    if is_all_subsurface(wax := spec.get("material", {})):
        color, radius = np.array(vec3(wax["base_color"])), np.array(vec3(wax["subsurface_radius"]))
        b = 1.139 + 1.17 * color
        absorbed = ((b - np.sqrt(b * b - 0.556 * (1 - color))) / 0.278) ** 2
        return medium({"scattering": (1 - absorbed) / radius, "absorption": absorbed / radius})
    if "interior" not in spec:
        return None
    made = medium(spec["interior"])
    if grid := grid_of(spec, folder):
        data = mi.TensorXf(grid[0][..., None] * np.array(made["sigma_t"]["value"], np.float32))
        place = mi.ScalarTransform4f((to_world @ grid[1]).tolist())
        sigma_t = {"type": "gridvolume", "data": data, "raw": True, "to_world": place}
        made |= {"type": "heterogeneous", "sigma_t": sigma_t}
    return made


def mesh(data: Json, parts: Json, to_world: np.ndarray) -> Any:
    linear, faces = to_world[:3, :3], np.array(data["faces"], np.uint32)
    buffers = {
        "vertex_positions": np.array(data["vertices"]) @ linear.T + to_world[:3, 3],
        "faces": faces if np.linalg.det(linear) > 0 else faces[:, ::-1],
    }
    if "uvs" in data:
        buffers["vertex_texcoords"] = np.array(data["uvs"])
    properties = mi.Properties()
    for key, part in parts.items():
        properties[key] = mi.load_dict(part) if isinstance(part, dict) else part
    counts = len(data["vertices"]), len(faces)
    made = mi.Mesh("mesh", *counts, properties, "normals" in data, "uvs" in data)
    parameters = mi.traverse(made)
    for key, values in buffers.items():
        parameters[key] = values.ravel().astype(np.uint32 if key == "faces" else np.float32)
    parameters.update()
    if "normals" in data:  # After the positions, whose update recomputes them.
        normals = np.array(data["normals"]) @ np.linalg.inv(linear)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        parameters["vertex_normals"] = normals.ravel().astype(np.float32)
        parameters.update()
    return made


def shapes(spec: Json, matrices: list[np.ndarray], folder: Path, air: Any = None) -> list[Any]:
    parts = {"bsdf": bsdf(spec.get("material", DEFAULT_MATERIAL), folder)}
    if air:
        parts["exterior"] = air
    if "emission" in spec:
        parts["emitter"] = {"type": "area", "radiance": rgb(spec["emission"])}
    if inside := interior(spec, matrices[0], folder):
        parts["interior"] = inside
    places = [{"to_world": mi.ScalarTransform4f(to_world.tolist())} for to_world in matrices]
    if spec["type"] == "sphere":
        sphere = {key: spec[key] for key in ("type", "center", "radius")}
        return [sphere | parts | place for place in places]
    data = triangles(spec, folder)
    if "emission" in spec or len(data["faces"]) * (len(matrices) - 1) <= MAX_FLATTENED:
        return [mesh(data, parts, to_world) for to_world in matrices]
    if len(matrices) > MAX_LLVM_INSTANCES and "llvm" in mi.variant():
        raise Unsupported("so many instances in a reasonable time")
    group = mi.load_dict({"type": "shapegroup", "mesh": mesh(data, parts, np.eye(4))})
    return [group, *({"type": "instance", "group": group} | place for place in places)]


def light(spec: Json) -> Json:
    match spec["type"]:
        case "point":
            return {**spec, "intensity": rgb(spec["intensity"])}
        case "directional" if "angular_diameter" not in spec:
            return {**spec, "irradiance": rgb(spec["irradiance"])}
        case "spot" if spec["outer_angle"] - spec["inner_angle"] <= 0.5:  # The falloffs differ.
            target = np.add(spec["position"], spec["direction"]).tolist()
            return {
                "type": "spot",
                "to_world": mi.ScalarTransform4f().look_at(spec["position"], target, [1, 0, 0]),
                "intensity": rgb(spec["intensity"]),
                "beam_width": spec["inner_angle"],
                "cutoff_angle": spec["outer_angle"],
            }
    raise Unsupported(f"this {spec['type']} light")


def environment(spec: Json, folder: Path) -> Json:
    if "color" in spec:
        return {"type": "constant", "radiance": rgb(spec["color"])}
    return {
        "type": "envmap",
        "filename": str(folder / spec["file"]),
        "scale": spec.get("scale", 1.0),
        "to_world": mi.ScalarTransform4f().rotate([0, 1, 0], 180 + spec.get("rotation", 0)),
    }


def sensor(camera: Json, render: Json) -> Json:
    eye, target = camera["position"], camera["look_at"]
    film = {"width": render["width"], "height": render["height"], "rfilter": {"type": "box"}}
    lens: Json = {"type": "perspective"}
    if radius := camera.get("aperture_radius"):
        focus = focus_distance(camera)
        lens = {"type": "thinlens", "aperture_radius": radius, "focus_distance": focus}
    return {
        **lens,
        "fov": camera["fov"],
        "fov_axis": "y",
        "to_world": mi.ScalarTransform4f().look_at(eye, target, camera.get("up", [0, 1, 0])),
        "film": {"type": "hdrfilm", "pixel_format": "rgb", "component_format": "float32", **film},
    }


def load(scene: Json, folder: Path) -> Renderer:
    if "animation" in scene:
        raise Unsupported("motion")
    depth = scene["render"]["integrator"]["max_bounces"] + 1
    parts = [{"type": "path", "max_depth": depth}, sensor(scene["camera"], scene["render"])]
    # An atmosphere has no bounds here, so it suits only a closed room.
    if air := "atmosphere" in scene and mi.load_dict(medium(scene["atmosphere"])):
        parts[0]["type"], parts[1]["medium"] = "volpath", air
    for spec, matrices in distinct_shapes(scene):
        parts += shapes(spec, matrices, folder, air)
        if "interior" in spec:
            parts[0]["type"] = "volpath"
        if is_all_subsurface(spec.get("material", {})):  # Each step of a walk is a bounce here.
            parts[0] = {"type": "volpath", "max_depth": -1}
    parts += map(light, scene.get("lights", []))
    if "environment" in scene:
        parts.append(environment(scene["environment"], folder))
    loaded = mi.load_dict({"type": "scene"} | {f"part{n}": part for n, part in enumerate(parts)})

    def trace(samples: int, seed: int) -> tuple[np.ndarray, float]:
        started = time.process_time()
        image = np.array(mi.render(loaded, spp=samples, seed=seed))
        return image, time.process_time() - started

    def render(samples: int, seed: int) -> tuple[np.ndarray, float]:
        """A run in which Dr.Jit had to compile a kernel does not count."""
        dr.kernel_history_clear()
        with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
            result = trace(samples, seed)
        launched = [entry for entry in dr.kernel_history() if "cache_hit" in entry]
        return result if all(entry["cache_hit"] for entry in launched) else trace(samples, seed)

    return render


if __name__ == "__main__":
    mi.set_variant(sys.argv[1])
    dr.set_thread_count(2)  # With 1, Dr.Jit can hang. They share the one core.
    serve(mi.__version__, load)
