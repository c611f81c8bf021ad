"""Build and render scenes on the calling thread, with no farm or film around the kernel."""

import hashlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm_core import launch, scene
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.film.channels import pixel_dtype, resolve
from rayfarm_core.importers import find_files
from rayfarm_core.resources import Asset

from .measures import Json, Run

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support.rendering import prepass_results

CACHE_BYTES = 2**34


def read_scene(path: Path, max_width: int) -> Json:
    """The scene with a box filter, no wider than this, and with its defaults for peers to see."""
    document = json.loads(path.read_text(encoding="utf-8-sig"))
    render = scene.parse(document).render
    shrink = min(1, max_width / render.width)
    document["render"] = {
        "width": round(render.width * shrink),
        "height": round(render.height * shrink),
        "filter": "box",
        "shutter": render.shutter,
        "integrator": {"type": "path", "max_bounces": render.integrator.max_bounces},
    }
    return document


def _assets(parsed: scene.Scene, folder: Path) -> dict[str, Asset]:
    paths = {name: folder / name for name in scene.named_files(parsed)}
    for name, path in list(paths.items()):
        if path.suffix.lower() in (".gltf", ".obj", ".dae", ".scn"):
            files = find_files(path).files
            paths |= {(Path(name).parent / part).as_posix(): files[part] for part in files}
    return {name: Asset(_sha256(path), path) for name, path in paths.items()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ours:
    """One scene, whose meshes and trees are loaded once."""

    def __init__(self, document: Json, folder: Path) -> None:
        launch.warm_up()
        self.document, self.cache = document, LruCache(CACHE_BYTES)
        self.assets = _assets(scene.parse(document), folder)

    def build(self, overrides: dict[str, Any] | None = None) -> launch.CompiledScene:
        parsed = scene.parse(scene.apply_overrides(self.document, overrides or {}))
        world, _ = assemble(parsed, 1, self.assets, self.cache)
        return launch.compile_scene(world, self.cache)

    def render(self, samples: int, seed: int = 0, overrides: dict[str, Any] | None = None) -> Run:
        settings = {"render.seed": seed, "render.samples": samples, **(overrides or {})}
        return render(self.build(settings), samples)


def render(frame: launch.CompiledScene, samples: int) -> Run:
    settings = frame.world.render
    pixels = np.zeros(
        (settings.height, settings.width), pixel_dtype(settings, shadow_catcher=False)
    )
    started = time.process_time()
    launch.render_tile(frame, 0, 0, pixels, samples, prepasses=prepass_results(frame))
    seconds = time.process_time() - started
    return Run(resolve(pixels)["color"].astype(float), seconds, int(pixels["count"].sum()))
