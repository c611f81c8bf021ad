"""Estimates beside the renders that they predict, and the size of stored films.

python benchmarks/estimates.py [CASE ...] [--scale 1]

Each render is a process of its own, on one core. `--scale` multiplies the samples. The estimate's
own cost is its CPU time with the libraries imported, loading included. It is measured for the same
case at enough pixels to take a minute, and is given as a share of that job's estimate.
"""

import argparse
import math
import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import rayfarm
from harness.measures import print_header, print_row
from rayfarm._prepare import prepare_job
from rayfarm._scenes import read_source
from rayfarm_core.examples import example_files
from rayfarm_core.film.storage import kept_part, write_compressed
from rayfarm_core.plan.execution.local import render_frames

STORAGES = "full", "images", "half"
PRODUCT = {"transparent_background": True, "denoise": True, "passes": ["depth"]}
ZOOM = [
    {"frame": 1, "set": {"objects.knot.transform.scale": 0.2}},
    {"frame": 24, "set": {"objects.knot.transform.scale": 1}},
]
# An example, its `render` values, and any others.
CASES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "cornell": ("cornell", {"samples": 64}, {}),
    "product": ("turntable", {"samples": 64, **PRODUCT}, {"animation": None}),
    "adaptive": ("still_life", {"samples": 128, "adaptive": {"tolerance": 0.1}}, {}),
    "glass": ("drink", {"samples": 24}, {}),
    "caustics": ("jello", {"samples": 64, "integrator": {"type": "path", "caustics": True}}, {}),
    "guiding": (
        "sunlit_room",
        {"samples": 32, "integrator": {"type": "path", "guiding": True}},
        {},
    ),
    "photon": ("cornell", {"samples": 8, "integrator": {"type": "photon"}}, {}),
    "light_tracing": ("cornell", {"samples": 48, "integrator": {"type": "light_tracing"}}, {}),
    "animation": ("turntable", {"samples": 8}, {"animation": {"frames": 24, "keyframes": ZOOM}}),
}


def values_of(case: str, scale: float) -> dict[str, Any]:
    _, render, others = CASES[case]
    render = {
        "width": 320,
        "height": 240,
        **render,
        "samples": math.ceil(render["samples"] * scale),
    }
    return others | {f"render.{name}": value for name, value in render.items()}


def render(path: Path, values: dict[str, Any]) -> tuple[float, int, dict[str, int]]:
    """Return the CPU seconds, the peak memory, and the films' bytes under each storage."""
    prepared = prepare_job(read_source(path), values, for_farm=False)
    run, sizes = (
        render_frames(prepared.base, prepared.assets),
        dict.fromkeys(["plain", *STORAGES], 0),
    )
    with tempfile.TemporaryDirectory() as folder:
        for _, film in run:
            pixel = (
                buffer.read(film.rect._replace(width=1, height=1))
                for buffer in film.buffers.values()
            )
            sizes["plain"] += film.rect.area * sum(each.nbytes for each in pixel)
            for storage in STORAGES:
                write_compressed(kept_part(film, storage), file := Path(folder, "film"))
                sizes[storage] += file.stat().st_size
    # Unlike `ru_maxrss`, this does not start at the parent's peak.
    [peak] = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return run.stats.cpu_seconds, int(peak) * 1024, sizes


def share_of_a_minute(path: Path, values: dict[str, Any], cpu_seconds: float) -> float:
    factor = math.sqrt(60 / cpu_seconds)
    size = {side: math.ceil(values[side] * factor) for side in ("render.width", "render.height")}
    start = time.process_time() + sum(os.times()[2:4])
    estimate = rayfarm.estimate(path, set=values | size)
    return (time.process_time() + sum(os.times()[2:4]) - start) / estimate.cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1)
    options, context = parser.parse_args(), multiprocessing.get_context("spawn")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    errors = (f"{name} error" for name in ("CPU", "Memory", "Disk"))
    print_header("Case", "CPU s", *errors, "Own cost", "Uncompressed MB", *STORAGES)
    for case in options.cases:
        path, values = example_files()[CASES[case][0]], values_of(case, options.scale)
        estimate = rayfarm.estimate(path, set=values)
        share = share_of_a_minute(path, values, estimate.cpu_seconds)
        with ProcessPoolExecutor(1, context) as pool:
            seconds, memory, sizes = pool.submit(render, path, values).result()
        ratios = (
            estimate.cpu_seconds / seconds,
            estimate.memory_bytes / memory,
            estimate.stored_bytes / sizes["full"],
        )
        print_row(
            case,
            f"{seconds:.1f}",
            *(f"{ratio - 1:+.0%}" for ratio in ratios),
            f"{share:.1%}",
            f"{sizes['plain'] / 1e6:.1f}",
            *(f"{sizes[storage] / sizes['plain']:.0%}" for storage in STORAGES),
        )


if __name__ == "__main__":
    main()
