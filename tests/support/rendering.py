"""Render a scene document straight through the kernel, with no plan, film or farm."""

import hashlib
from pathlib import Path

import numpy as np
import OpenEXR

from rayfarm_core import launch, scene
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.film.channels import pixel_dtype, resolve
from rayfarm_core.importers.dependencies import find_tiles
from rayfarm_core.resources import Asset
from rayfarm_core.scene.udim import files_among, is_udim, tile_names

CACHE = LruCache(1 << 28)


def build(document, folder=".", overrides=None, frame=1):
    """The scene's files lie in `folder`. Overrides go by path, as in {"render.samples": 4}."""
    parsed = scene.parse(scene.apply_overrides(document, overrides) if overrides else document)
    paths = {}
    for name in scene.named_files(parsed):
        tiles = is_udim(name) and find_tiles(name, tile_names(name).values(), Path(folder)).files
        numbered = (
            files_among(name, [each.name for each in Path(folder).iterdir()]) if "#" in name else ()
        )
        paths |= (
            tiles or {each: Path(folder) / each for each in numbered} or {name: Path(folder) / name}
        )
    assets = {
        name: Asset(hashlib.sha256(path.read_bytes()).hexdigest(), path)
        for name, path in paths.items()
    }
    return launch.compile_scene(assemble(parsed, frame, assets, CACHE)[0], CACHE)


def blank_film(frame):
    settings = frame.world.render
    catches = any(placement.shader.shadow_catcher for placement in frame.world.instance_sets)
    dtype = pixel_dtype(settings, shadow_catcher=catches, compositing=frame.world.compositing)
    return np.zeros((settings.height, settings.width), dtype)


def photon_maps(frame):
    """None unless the frame is photon mapped."""
    method = frame.world.render.integrator
    if method.type != "photon":
        return None
    overall = launch.trace_photons(frame, False, 0, method.photons)
    caustic = launch.trace_photons(frame, True, 0, method.caustic_photons)
    return launch.index_photons(frame, overall, caustic)


def prepass_results(frame):
    """Run each of the frame's prepasses in one piece."""
    results = []
    for prepass in launch.list_prepasses(frame):
        inputs = {each.kind: data for each, data in results if each.kind in prepass.reads}
        parts = launch.trace_prepass(frame, prepass, range(prepass.paths), inputs)
        results.append((prepass, launch.finish_prepass(frame, prepass, parts, inputs)))
    return [(prepass, data) for prepass, data in results if prepass.is_for_tiles]


def render_frame(frame):
    """Return the film's layers, and under `discarded` how many samples were not finite."""
    settings, pixels = frame.world.render, blank_film(frame)
    shared = {"photon_maps": photon_maps(frame), "prepasses": prepass_results(frame)}
    discarded = launch.render_tile(frame, 0, 0, pixels, settings.samples, **shared)
    if settings.integrator.type == "light_tracing":
        whole = 0, 0, settings.width, settings.height
        splats = launch.trace_light_paths(frame, 0, settings.samples * pixels.size, whole)
        pixels["radiance"] += splats * frame.splat_unit
    return resolve(pixels, frame.world.compositing) | {"discarded": discarded}


def render(document, folder=".", overrides=None):
    return render_frame(build(document, folder, overrides))


def picture(document, folder=".", overrides=None):
    """Linear radiance, of a render in which every sample was finite."""
    layers = render(document, folder, overrides)
    assert layers["discarded"] == 0
    assert np.isfinite(layers["color"]).all()
    return layers["color"].astype(float)


def write_exr(path, rgb):
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {"RGB": np.ascontiguousarray(rgb, np.float32)}).write(str(path))
