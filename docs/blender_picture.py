"""Renders docs/images/blender-still-life.webp: one .blend, by Cycles and by rayfarm.

RAYFARM_BLENDER=PYTHON python docs/blender_picture.py, where PYTHON has bpy.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import rayfarm

DOCS = Path(__file__).parent
SUPPORT = DOCS.parent / "tests/support"
# The size, the samples and the denoising are saved in the file, so both renderers take the same.
RENDER_WITH_CYCLES = """
import os
still_life()
assign(scene.render, resolution_x=800, resolution_y=450)
assign(scene.cycles, samples=96, use_denoising=True)
save("still_life.blend")
scene.render.filepath = str(Path("Cycles.png").absolute())
bpy.ops.render.render(write_still=True)
os._exit(0)
"""


def render_with_cycles(folder: Path) -> None:
    parts = "prelude", "nodes", "scenes"
    sources = [(SUPPORT / f"blender_{part}.py").read_text() for part in parts]
    script = "".join([*sources, RENDER_WITH_CYCLES])
    subprocess.run([os.environ["RAYFARM_BLENDER"], "-c", script], cwd=folder, check=True)


def labelled(path: Path) -> Image.Image:
    image = Image.open(path).convert("RGB")
    ImageDraw.Draw(image).text((20, 14), path.stem, fill="white", font_size=30)
    return image


def save_side_by_side(folder: Path) -> None:
    left, right = labelled(folder / "Cycles.png"), labelled(folder / "rayfarm.png")
    gap = Image.new("RGB", (6, left.height), "white")
    picture = Image.fromarray(np.hstack([left, gap, right]))
    picture.save(DOCS / "images/blender-still-life.webp", quality=92)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        render_with_cycles(folder)
        rayfarm.render(folder / "still_life.blend", frames=[1]).save(folder / "rayfarm.png")
        save_side_by_side(folder)
