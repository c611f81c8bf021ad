"""Scenes made in Blender, each beside Cycles' picture, and the still life's time to equal noise.

python benchmarks/blender_cycles.py --bpy PYTHON [--scenes NAME ...] [--pictures FOLDER]
"""

import argparse
import json
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import rayfarm
from harness.measures import (
    Run,
    cpu_name,
    difference,
    efficiency,
    median_seconds,
    print_header,
    print_row,
    relative_variance,
)
from rayfarm_blender.exporter.options import Options
from rayfarm_blender.exporter.process import ExportProcess

SUPPORT = Path(__file__).parents[1] / "tests/support"
SCENES = [
    *("still_life", "principled_layers", "glass", "mixed_shaders", "image_chains"),
    *("procedural_textures", "bumps", "bumps_without_correction", "stretched_objects"),
    *("large_floor", "subsurface", "shader_volumes", "openvdb_clouds", "sun_and_sky"),
    *("environment_image", "graded_environment", "gradient_world"),
]
SEEDS = 4
# The first timed render has one sample. Taking its time off the others' removes their set-up.
CYCLES = """
import os, time
{name}()
save("scene.blend")
scene.cycles.samples = 1
render_with_cycles("warm-up", [1])
seconds = []
for scene.cycles.seed, scene.cycles.samples in enumerate([1] + [{samples}] * {seeds}):
    start = time.process_time()
    render_with_cycles(f"seed{{scene.cycles.seed}}", [1])
    seconds.append(time.process_time() - start)
np.save("seconds.npy", seconds)
scene.render.image_settings.file_format, scene.render.dither_intensity = "PNG", 0
mean = np.mean([np.load(f"seed{{seed + 1}}-1.npy") for seed in range({seeds})], axis=0)
image = bpy.data.images.new("Mean", *mean.shape[1::-1], float_buffer=True)
image.pixels.foreach_set(mean[::-1].ravel())
image.save_render(str(Path("cycles.png").absolute()), scene=scene)
os._exit(0)
"""


def cpu_seconds() -> float:
    kinds = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(sum(resource.getrusage(kind)[:2]) for kind in kinds)


def net_runs(images: list[np.ndarray], seconds: list[float], samples: int) -> list[Run]:
    paths, net = images[0][..., 0].size * samples, samples / (samples - 1)
    pairs = zip(images[1:], seconds[1:], strict=True)
    return [Run(image[..., :3], (time - seconds[0]) * net, paths) for image, time in pairs]


def cycles_runs(blender: str, name: str, folder: Path, samples: int) -> list[Run]:
    parts = "prelude", "nodes", "scenes"
    sources = [(SUPPORT / f"blender_{part}.py").read_text() for part in parts]
    script = "".join([*sources, CYCLES.format(name=name, samples=samples, seeds=SEEDS)])
    subprocess.run([blender, "-c", script], cwd=folder, check=True, capture_output=True)
    images = [np.load(folder / f"seed{seed}-1.npy") for seed in range(SEEDS + 1)]
    return net_runs(images, np.load(folder / "seconds.npy").tolist(), samples)


def our_runs(scene: Path, samples: int) -> list[Run]:
    rayfarm.render(scene, set={"render.samples": 1}, cpus=1)  # Loads the kernel.
    images, seconds = [], []
    for seed, count in enumerate([1] + [samples] * SEEDS):
        start, settings = cpu_seconds(), {"render.samples": count, "render.seed": seed}
        images.append(rayfarm.render(scene, set=settings, cpus=1).image())
        seconds.append(cpu_seconds() - start)
    return net_runs(images, seconds, samples)


def save_side_by_side(scene: Path, samples: int, path: Path) -> None:
    ours = scene.with_name("ours.png")
    rayfarm.render(scene, set={"render.samples": samples}, cpus=1).save(ours)
    halves = [Image.open(each).convert("RGB") for each in (scene.with_name("cycles.png"), ours)]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.hstack(halves)).save(path, quality=92)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bpy", required=True, help="a Python that has bpy")
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    parser.add_argument("--samples", type=int, default=256, help=f"in all, over {SEEDS} seeds")
    parser.add_argument("--pictures", type=Path, help="a folder for NAME.webp: Cycles, then ours")
    arguments = parser.parse_args()
    samples = arguments.samples // SEEDS
    print(f"{cpu_name()}. CPU seconds and relative variance are those of {samples} samples.")
    print_header(
        *("Scene", "Mean / median block / worst block", "Export s", "Cycles s", "Our s"),
        *("Cycles' variance", "Our variance", "Cycles' time to equal noise, over ours"),
    )
    for name in arguments.scenes:
        with tempfile.TemporaryDirectory() as scratch:
            folder, scene = Path(scratch), Path(scratch, "scene.json")
            theirs = cycles_runs(arguments.bpy, name, folder, samples)
            start = cpu_seconds()
            process = ExportProcess(arguments.bpy, folder / "scene.blend", folder, Options([1]))
            scene.write_text(json.dumps(process.wait().document))
            export_seconds = cpu_seconds() - start
            ours = our_runs(scene, samples)
            if arguments.pictures:
                save_side_by_side(scene, samples * SEEDS, arguments.pictures / f"{name}.webp")
        print_row(
            name,
            difference(*(np.mean([run.image for run in runs], axis=0) for runs in (ours, theirs))),
            *(f"{s:.1f}" for s in (export_seconds, median_seconds(theirs), median_seconds(ours))),
            *(f"{relative_variance(runs):.4f}" for runs in (theirs, ours)),
            f"{efficiency(ours) / efficiency(theirs):.1f}",
        )


if __name__ == "__main__":
    main()
