"""Mitsuba's scenes here and in Mitsuba 3: the CPU time to load each, and the mean of its picture.

python benchmarks/converted_scenes.py SCENE.xml ... --mitsuba PYTHON [--samples 64] [--width 160]

Loading runs from the XML file to a scene that can be traced, with the libraries already imported.
It counts subprocesses, and is the least of three tries. The means are over four seeds, whose
spread gives the standard error. With `--samples 0`, only loading is measured.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np

import rayfarm
from harness.measures import print_header, print_row
from rayfarm._prepare import prepare_job
from rayfarm._scenes import read_source
from rayfarm_core import launch
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache

TRIES, SEEDS = 3, 4
MITSUBA = f"""
import json, sys, time
import mitsuba as mi, numpy as np
path, variant, width, height, samples = json.loads(sys.argv[1])
mi.set_variant(variant)
seconds = []
for _ in range({TRIES}):
    start = time.process_time()
    scene = mi.load_file(path)
    seconds.append(time.process_time() - start)
sensor = mi.traverse(scene.sensors()[0])
sensor["film.size"] = [width, height]
sensor.update()
seeds = range({SEEDS} if samples else 0)
images = (np.array(mi.render(scene, spp=samples, seed=seed)) for seed in seeds)
print(json.dumps([min(seconds), [float(image[..., :3].mean()) for image in images]]))
"""


def cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def load_seconds(path: Path) -> float:
    start, cache = cpu_seconds(), LruCache(1 << 32)
    prepared = prepare_job(read_source(path), for_farm=False)
    launch.compile_scene(assemble(prepared.base, 1, prepared.assets, cache)[0], cache)
    return cpu_seconds() - start


def compare(path: Path, options: argparse.Namespace) -> None:
    render = read_source(path).document["render"]
    size = options.width, round(options.width * render["height"] / render["width"])
    arguments = json.dumps([str(path), options.variant, *size, options.samples])
    output = subprocess.check_output([options.mitsuba, "-c", MITSUBA, arguments])
    their_seconds, their_means = json.loads(output.splitlines()[-1])
    seconds, difference = min(load_seconds(path) for _ in range(TRIES)), "-"
    if options.samples:
        values = {"render.width": size[0], "render.height": size[1]}
        values["render.samples"] = options.samples
        means = [
            rayfarm.render(path, set=values | {"render.seed": seed}, cpus=1).image()[..., :3].mean()
            for seed in range(SEEDS)
        ]
        error = np.sqrt((np.var(means, ddof=1) + np.var(their_means, ddof=1)) / SEEDS)
        scale = np.mean(their_means)
        difference = f"{np.mean(means) / scale - 1:+.1%} ± {error / scale:.1%}"
    times = (f"{each:.2f}" for each in (seconds, their_seconds, seconds / their_seconds))
    print_row(path.absolute().parent.name, *times, difference)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--mitsuba", type=Path, required=True, help="a Python with mitsuba")
    parser.add_argument("--variant", default="scalar_rgb", help="of Mitsuba")
    parser.add_argument("--samples", type=int, default=64, help="for each seed")
    parser.add_argument("--width", type=int, default=160)
    options = parser.parse_args()
    print_header("Scene", "Load, CPU s", "Mitsuba's", "Ratio", "The mean differs by")
    for path in options.scenes:
        compare(path, options)


if __name__ == "__main__":
    main()
