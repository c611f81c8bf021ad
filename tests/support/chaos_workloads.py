"""The jobs that run while faults are injected, each with the digests of an undisturbed render."""

import hashlib
import json
from typing import NamedTuple

from rayfarm_core.checksums import sha256_of
from rayfarm_core.resources import Asset
from support import blender, same_bits
from support.farm_scenes import TETRAHEDRON, rendered_here, scene

SIZE = {"width": 58, "height": 38, "samples": 128}  # Enough for rounds, and for later prepasses.
ANIMATION = """
    camera()
    light("AREA", energy=400)
    sky((0.2, 0.3, 0.5))
    primitive("plane", matte(0.6, 0.6, 0.6), size=8)
    monkey = primitive("monkey", matte(0.8, 0.3, 0.1), location=(0, 0, 1))
    animate(monkey, "rotation_euler", {1: (0, 0, 0), 6: (0, 0, 2)})
    assign(bpy.context.scene, frame_start=1, frame_end=6)
    assign(bpy.context.scene.render, use_motion_blur=True)
"""


class Workload(NamedTuple):
    name: str
    document: dict
    files: dict  # Paths, by their names in the scene.
    digests: dict  # Of each frame's EXR.


def digests_of(frames):
    return {str(number): hashlib.sha256(exr).hexdigest() for number, exr in frames.items()}


def workload(name, document, files, folder):
    """Render the document here, unless `folder` has its digests from an earlier run."""
    assets = {file: Asset(sha256_of(path), path) for file, path in files.items()}
    document = document | {"assets": {file: asset.sha256 for file, asset in assets.items()}}
    saved = folder / f"{hashlib.sha256(json.dumps(document).encode()).hexdigest()}.digests"
    if not saved.exists():
        saved.write_text(json.dumps(digests_of(rendered_here(document, assets))))
    return Workload(name, document, files, json.loads(saved.read_text()))


def plain_workloads(folder):
    """A still and a turntable, which need only the basic kernel."""
    (model := folder / "part.obj").write_bytes(TETRAHEDRON)
    documents = {
        "still": scene(256, 192, 48, model=sha256_of(model)),
        "turntable": scene(32, 24, 48, frames=12, model=sha256_of(model)),
    }
    return [workload(*each, {"part.obj": model}, folder) for each in documents.items()]


def every_workload(folder):
    """Add the same-bits scenes, which have every integrator and feature, and one from Blender."""
    (scenes := folder / "scenes").mkdir(exist_ok=True)
    same_bits.write_files(scenes)
    files = {path.name: path for path in sorted(scenes.iterdir()) if path.suffix != ".json"}
    workloads = plain_workloads(folder)
    for name in same_bits.SCENES:
        document = json.loads((scenes / f"{name}.json").read_text())
        workloads.append(workload(name, _resized(document), files, folder))
    return [*workloads, _blender_workload(folder)] if blender.BLENDER else workloads


def _blender_workload(folder):
    blend, saved = folder / "animation.blend", folder / "animation.json"
    if not saved.exists():
        exported = blender.export(blender.make_blend(blend, ANIMATION))
        saved.write_text(json.dumps([exported.document, sorted(exported.files)]))
    document, names = json.loads(saved.read_text())
    files = {name: folder / "animation" / name for name in names}
    return workload("Blender animation", _resized(document, samples=48), files, folder)


def _resized(document, **more):
    """The denoiser is off, since its output alone is exempt from the promise."""
    return document | {"render": document["render"] | SIZE | {"denoise": False} | more}
