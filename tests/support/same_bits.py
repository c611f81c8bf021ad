"""Scenes that together use every material, light and integrator. Run it to print their digests."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from rayfarm_core.kernel.backend.lanes import WIDTH
from support import studio_lights
from support.derived_materials import DERIVED_MATERIALS
from support.ies_files import WALL_WASHER
from support.kernel_scenes import ROUGH_MATERIALS, ball, globe, room, smooth_ball
from support.media_scenes import puff, with_media
from support.rendering import render, write_exr
from support.textured_room import textured_room, write_tiles

NOISE = {"file": "noise.png"}
MATERIALS = [
    *ROUGH_MATERIALS,
    {"type": "mirror"},
    {"type": "glass"},
    {"type": "phong", "diffuse": 0.2, "transmission": 0.6},
]
PAINTED = [
    {"type": "principled", "base_color": NOISE, "normal": NOISE, "clearcoat": 1, "opacity": NOISE},
    {"type": "principled", "transmission": 1, "thin_walled": False, "absorption": 1},
    {"type": "unlit", "color": NOISE},
    {"type": "metal"},
]
PHOTON = {"type": "photon", "photons": 3000, "caustic_photons": 5000}
METHODS = {
    "path": {},
    "textures": {},
    "blind": {"direction_sampling": "uniform_rejection", "light_selection": "all", "mis": "none"},
    "cosine": {"direction_sampling": "cos", "light_selection": "power"}
    | {"roulette": {"type": "max_color"}},
    "materials": {},
    "light tracing": {"type": "light_tracing"},
    "neighbors": PHOTON,
    "radius": PHOTON | {"radius": 0.2, "final_gather": False},
}

GLASSWARE = [
    {"type": "glass", "thin": True},
    {"type": "principled", "transmission": NOISE, "roughness": 0, "opacity": NOISE},
    {"type": "glass", "transparent_shadows": True, "absorption": [0, 1, 2], "dispersion": 1},
    {"type": "glass", "ior": 1.33, "roughness": 0.3, "priority": 1},
]
GLASSWARE_SCENES = {f"glassware, {each}": each for each in ("path", "light tracing", "neighbors")}
STUDIO_SCENES = {f"studio lights, {each}": each for each in studio_lights.CAMERAS}
# The names of the files that `write_files` writes.
SCENES = [
    *METHODS,
    *GLASSWARE_SCENES,
    *STUDIO_SCENES,
    "media",
    "motion",
    "labels",
    "caustics",
    "guiding",
    "product",
]


def glassware(method):
    """`everything`, with overlapping solids, thin glass and hidden objects added."""
    scene = everything(method)
    for index, material in enumerate(GLASSWARE * 2):
        place = {"scale": 0.3, "translate": [index * 0.2 - 0.7, 1, 0.2]}
        shape = smooth_ball(4) if index % 3 else ball()
        scene["objects"].append(shape | {"material": material, "transform": place})
    for index, rays in enumerate(["camera", "shadow", "indirect"]):
        scene["objects"].append(ball([index * 0.5 - 0.5, 0.7, 0.8], 0.2, visible={rays: False}))
    return scene


def with_guiding():
    scene = everything("path")
    scene["render"]["integrator"] |= {"guiding": True, "max_bounces": 4}
    return scene


def with_caustics():
    """`glassware` with studio lights and a sky's sun, in which every light sends photons."""
    scene = studio_lights.with_studio_lights(glassware("path"), "path")
    scene["render"]["integrator"]["caustics"], scene["render"]["samples"] = True, 20
    return scene | {"environment": {"file": "sunny.exr"}}


def in_motion():
    """`glassware` with studio lights, in which one thing of every kind moves or deforms."""
    scene = studio_lights.with_studio_lights(glassware("path"), "path")
    scene["objects"].append({"type": "box", "min": [0, 0, 0], "max": [0.2] * 3, "emission": 2})
    scene["objects"].append(ball([-0.5, 1.2, 0], 0.1, emission=5))
    count = len(scene["objects"])

    def values(step):
        moved = {f"objects[{n}].transform.rotate": [0, 400 * step, n] for n in range(7, count, 2)}
        moved |= {
            f"objects[{n}].transform.translate": [step / 3, 0.7, n / 40] for n in range(6, count, 3)
        }
        moved |= {f"lights[{n}].direction": [step, -1, 0.1] for n in range(len(scene["lights"]))}
        moved |= {f"objects[{count - 2}].max": [0.2, 0.2 + step, 0.2], "camera.pose[0][3]": step}
        return moved | {f"objects[{count - 1}].center": [step - 0.5, 1.2, 0]}

    keyframes = [{"frame": 2 * step, "set": values(step)} for step in (0, 1)]
    scene["render"]["shutter"] = 0.7
    return scene | {"animation": {"frames": 1, "keyframes": keyframes}}


def product():
    """Glass on a ground, see-through in alpha, under three light groups."""
    glass = [ball([n * 0.5 - 0.75, 0.3, 0], 0.3, material=each) for n, each in enumerate(GLASSWARE)]
    render = {"width": 29, "height": 19, "samples": 12, "passes": ["light_groups"]}
    return {
        "objects": [*glass, ball([0, 0.8, 0], 0.1, emission=9, light_group="glow")],
        "lights": [{"type": "area", "position": [0, 2, 1], "light_group": "key"}],
        "environment": {"file": "sky.exr"},
        "ground": True,
        "render": render | {"transparent_background": True, "transparent_glass": True},
    }


def write_files(folder):
    random, (vertices, faces) = np.random.default_rng(0), globe(16)
    Image.fromarray(random.integers(60, 256, (8, 8, 4), "u1")).save(folder / "noise.png")
    write_tiles(folder)
    write_exr(folder / "sky.exr", random.random((4, 8, 3)))
    lines = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in vertices]
    lines += [f"f {a} {b} {c}" for a, b, c in faces + 1]
    (folder / "globe.obj").write_text("\n".join(lines))
    for name in METHODS:
        (folder / f"{name}.json").write_text(json.dumps(everything(name)))
    for name, method in GLASSWARE_SCENES.items():
        (folder / f"{name}.json").write_text(json.dumps(glassware(method)))
    np.save(folder / "puff.npy", puff())
    (folder / "media.json").write_text(json.dumps(with_media(glassware("path"))))
    (folder / "motion.json").write_text(json.dumps(in_motion()))
    labelled = in_motion()
    labelled["render"] |= {"shutter": 0, "passes": ["flow", "cryptomatte"]}
    (folder / "labels.json").write_text(json.dumps(labelled))
    write_exr(
        folder / "sunny.exr", np.where(np.arange(512).reshape(16, 32, 1) == 99, 500, [0.3] * 3)
    )
    (folder / "guiding.json").write_text(json.dumps(with_guiding()))
    (folder / "caustics.json").write_text(json.dumps(with_caustics()))
    (folder / "product.json").write_text(json.dumps(product()))
    (folder / "washer.ies").write_text(WALL_WASHER)
    for name, method in STUDIO_SCENES.items():
        scene = studio_lights.with_studio_lights(everything(method), method)
        (folder / f"{name}.json").write_text(json.dumps(scene))


def everything(method):
    if method == "textures":
        return textured_room()
    scene = room(materials=MATERIALS, samples=12, **METHODS[method])
    if "type" not in METHODS[method]:
        scene["render"]["integrator"]["caustics"] = False
    if method == "materials":
        scene["objects"] = room(materials=[])["objects"] + [
            ball([index % 5 * 0.4 - 0.9, 0.2, index // 5 * 0.4 - 0.9], 0.19, material=material)
            for index, material in enumerate(DERIVED_MATERIALS)
        ]
    scene["camera"]["aperture_radius"] = 0.05
    scene["render"] |= {"width": 29, "height": 19, "filter": "gaussian"}
    scene["render"]["passes"] = ["depth", "normal", "albedo", "object_id"]
    if method == "cosine":
        scene["render"]["adaptive"] = {"batch_size": 4, "min_samples": 4, "tolerance": 0.5}
    if method == "radius":
        return scene  # So few primitives need no tree.
    for index, material in enumerate(PAINTED * 2):
        place = {"scale": 0.15, "translate": [index * 0.3 - 1, 0.8, -0.3]}
        shape = {"type": "model", "file": "globe.obj", "smooth": True} if index > 1 else ball()
        scene["objects"].append(shape | {"material": material, "transform": place})
    glow = {"emission": NOISE, "transform": {"scale": 0.1, "translate": [0.9, 0.5, 0.6]}}
    scene["objects"].append(smooth_ball(4, **glow))
    return scene | {"environment": {"file": "sky.exr", "rotation": 20}}


def digests(folder):
    """Of the scenes that `write_files` left there."""
    return {
        f"{method}: {name}": hashlib.sha256(np.asarray(layer).tobytes()).hexdigest()
        for method in SCENES
        for name, layer in render(
            json.loads((folder / f"{method}.json").read_text()), folder
        ).items()
    }


if __name__ == "__main__":
    print(json.dumps({"lanes": WIDTH, "digests": digests(Path(sys.argv[1]))}))
