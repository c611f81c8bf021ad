"""How long a .blend takes to export, and what a second submission uploads.

python benchmarks/blender_export.py --bpy PYTHON
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from rayfarm_blender.exporter.options import Options, Result
from rayfarm_blender.exporter.process import ExportProcess

START = """
import bpy
bpy.ops.wm.read_factory_settings()
bpy.context.scene.render.engine = "CYCLES"
"""
CASES = {
    "the default cube": "",
    "1,000,000 triangles, smooth, with uvs": """
bpy.ops.mesh.primitive_torus_add(major_segments=250, minor_segments=125)
bpy.context.object.modifiers.new("Subdivide", "SUBSURF").levels = 2
bpy.ops.object.modifier_apply(modifier="Subdivide")
bpy.ops.object.shade_smooth()
""",
    "100,000 instances": """
bpy.ops.mesh.primitive_plane_add(size=500)
bpy.context.object.modifiers.new("Scatter", "PARTICLE_SYSTEM")
settings = bpy.context.object.particle_systems[0].settings
settings.type, settings.count, settings.render_type = "HAIR", 100_000, "OBJECT"
settings.instance_object = bpy.data.objects["Cube"]
""",
    "10,000 linked duplicates": """
for number in range(10_000):
    copy = bpy.data.objects.new(str(number), bpy.data.meshes["Cube"])
    copy.location = 3 * (number % 100), 3 * (number // 100), -3
    bpy.context.scene.collection.objects.link(copy)
""",
}
SAVE_TWICE = """
bpy.ops.wm.save_as_mainfile(filepath=FOLDER + "/before.blend")
bpy.data.objects["Light"].location.x += 1
bpy.ops.wm.save_as_mainfile(filepath=FOLDER + "/after.blend")
"""


def export(blender: str, blend: Path) -> tuple[Result, float, float]:
    """Return the result, and the wall and CPU seconds from Blender's start to its exit."""

    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, cpu = time.perf_counter(), cpu_seconds()
    result = ExportProcess(blender, blend, blend.with_suffix(""), Options()).wait()
    return result, time.perf_counter() - wall, cpu_seconds() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bpy", required=True, help="a Python that has bpy")
    blender = parser.parse_args().bpy
    print(f"{'':40}{'wall s':>8}{'CPU s':>8}{'MB':>8}  new bytes after moving a lamp")
    for name, source in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            script = f"FOLDER = {folder!r}{START}{source}{SAVE_TWICE}"
            subprocess.run([blender, "-c", script], check=True, capture_output=True)
            before, wall, cpu = export(blender, Path(folder, "before.blend"))
            after, _, _ = export(blender, Path(folder, "after.blend"))
            size = sum(Path(folder, "before", file).stat().st_size for file in before.files)
            known = set(before.files.values())
            new = [file for file, sha256 in after.files.items() if sha256 not in known]
            resent = sum(Path(folder, "after", file).stat().st_size for file in new)
            print(f"{name:40}{wall:8.2f}{cpu:8.2f}{size / 1e6:8.1f}  {resent}")


if __name__ == "__main__":
    main()
