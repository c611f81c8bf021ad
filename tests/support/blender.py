"""Makes .blend files with real Blender, and renders them with Cycles and with rayfarm."""

import os
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

from rayfarm_blender.exporter.options import Options
from rayfarm_blender.exporter.process import ExportProcess

BLENDER = os.environ.get("RAYFARM_TEST_BLENDER", "")
needs_blender = pytest.mark.skipif(not BLENDER, reason="RAYFARM_TEST_BLENDER names no bpy")
_PRELUDE = Path(__file__).with_name("blender_prelude.py")
# bpy 4.2 can crash while Python shuts down.
_EXIT = "\nimport os, sys\nsys.stdout.flush()\nos._exit(0)"


def run_script(source, folder):
    """Run Python in Blender, in `folder`, after blender_prelude.py. Return what it printed."""
    script = _PRELUDE.read_text() + textwrap.dedent(source) + _EXIT
    done = subprocess.run([BLENDER, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def make_blend(path, source, cycles_frames=()):
    """Save the scene that `source` builds, and then have Cycles render some frames of it."""
    ending = f"\nsave({path.name!r})\nrender_with_cycles({path.stem!r}, {list(cycles_frames)})"
    run_script(textwrap.dedent(source) + ending, path.parent)
    return path


def cycles_image(blend, frame=1):
    """Return the linear RGBA picture that `make_blend` had Cycles render."""
    return np.load(blend.with_name(f"{blend.stem}-{frame}.npy"))


def export(blend, folder=None, **options):
    """Export into `folder`, by default one named as the file, and return the Result."""
    return ExportProcess(BLENDER, blend, folder or blend.with_suffix(""), Options(**options)).wait()


def blocks(image, size):
    height, width = (side // size for side in image.shape[:2])
    cut = image[: height * size, : width * size]
    return cut.reshape(height, size, width, size, -1).mean(axis=(1, 3))
