"""Converts and renders other renderers' scenes, as `rayfarm render` does, but with no plan."""

from pathlib import Path

import numpy as np

from rayfarm._prepare import prepare_job
from rayfarm._scenes import read_source
from rayfarm_core import launch
from rayfarm_core.assembly.assemble_frame import assemble
from support.rendering import CACHE, render_frame


def converted(name, content=None, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_source(name, **options)


def picture_of(source, **settings):
    values = {f"render.{name}": value for name, value in settings.items()}
    prepared = prepare_job(source, values, for_farm=False)
    world, _ = assemble(prepared.base, 1, prepared.assets, CACHE)
    layers = render_frame(launch.compile_scene(world, CACHE))
    assert layers["discarded"] == 0
    return layers["color"].astype(float)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def pixel_centers(width, height):
    """Return x to the right and y up, each from -1 to 1."""
    rows, columns = np.indices((height, width)) + 0.5
    return 2 * columns / width - 1, 1 - 2 * rows / height
