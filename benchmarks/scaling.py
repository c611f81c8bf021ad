"""How time and memory grow with triangles and lights, and how long compiling takes. Linux only.

python benchmarks/scaling.py [PART ...] [--triangles N ...] [--lights N ...] [--rounds 3]

The parts are `triangles`, `lights` and `compile`; all run by default. Each scene is loaded once, in
a new process. Loading is hashing, parsing (in a child process) and building. Memory is resident
memory beyond what the process held before: kept, with the caches, and at its peak.
"""

import argparse
import gc
import multiprocessing
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from harness import workloads
from harness.measures import (
    cpu_name,
    path_rate,
    pin_to_one_core,
    print_header,
    print_row,
    relative_variance,
)
from harness.ours import Ours, read_scene
from rayfarm_core import launch

PARTS = "triangles", "lights", "compile"


class Figures(NamedTuple):
    load_seconds: float
    scene_bytes: int  # Of what the kernel reads.
    kept_bytes: int
    peak_bytes: int
    parser_bytes: int  # A bound on the parsing child's peak: Linux starts it at its parent's.
    path_rate: float
    variance: float


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def load_and_render(path: Path, samples: int, rounds: int) -> Figures:
    launch.warm_up()
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before, started = resident("VmRSS"), time.perf_counter()
    ours = Ours(read_scene(path, 128), path.parent)
    frame = ours.build()
    seconds = time.perf_counter() - started
    gc.collect()
    memory = frame.nbytes, resident("VmRSS") - before, resident("VmHWM") - before
    parser = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    runs = [ours.render(samples, seed) for seed in range(max(rounds, 2))]
    return Figures(seconds, *memory, parser, path_rate(runs), relative_variance(runs))


def measure(path: Path, options: argparse.Namespace) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(load_and_render, path, options.samples, options.rounds).result()


def triangles(folder: Path, options: argparse.Namespace) -> None:
    memory = "Scene, bytes a triangle", "Kept", "Peak", "Parser, MB at most"
    print_header("Triangles", "Load, s", *memory, "M paths/s")
    for count in options.triangles:
        got = measure(workloads.knot_in_a_room(folder, count), options)
        sizes = (
            f"{size / count:.0f}" for size in (got.scene_bytes, got.kept_bytes, got.peak_bytes)
        )
        parser = f"{got.parser_bytes / 1e6:.0f}"
        print_row(f"{count:,}", f"{got.load_seconds:.2f}", *sizes, parser, f"{got.path_rate:.2f}")
    print()


def lights(folder: Path, options: argparse.Namespace) -> None:
    variance = f"Relative variance at {options.samples} samples"
    print_header("Lights", "Load, s", "Scene, MB", "Kept", "Peak", "M paths/s", variance)
    for count in options.lights:
        got = measure(workloads.field_of_lamps(folder, count), options)
        sizes = (f"{size / 1e6:.1f}" for size in (got.scene_bytes, got.kept_bytes, got.peak_bytes))
        speed = f"{got.path_rate:.2f}", f"{got.variance:.2e}"
        print_row(f"{count:,}", f"{got.load_seconds:.2f}", *sizes, *speed)


def compile_and_start(folder: Path) -> None:
    command = [sys.executable, "-m", "rayfarm", "render", workloads.field_of_lamps(folder, 1)]
    command += ["-o", folder / "image.png", "--samples", "1", "--cpus", "1"]
    environment = os.environ | {"RAYFARM_CACHE_DIR": str(folder / "cache")}
    print_header("`rayfarm render`, one sample", "Seconds")
    for title in "Cold: it compiles the kernels", "Warm":
        started = time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        print_row(title, f"{time.perf_counter() - started:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--triangles", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    parser.add_argument("--lights", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    parser.add_argument("--samples", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    pin_to_one_core()
    print(f"On one core of {cpu_name()}.")
    with tempfile.TemporaryDirectory() as name:
        if "triangles" in options.parts:
            triangles(Path(name), options)
        if "lights" in options.parts:
            lights(Path(name), options)
        if "compile" in options.parts:
            compile_and_start(Path(name))


if __name__ == "__main__":
    main()
