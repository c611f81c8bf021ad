"""The share of the kernel's time in each stage, sampled with Linux `perf`.

python benchmarks/stages.py [SCENE or FOLDER ...] [--functions] [--samples 256]

It needs `perf` and `nm`. A sample belongs to the `@noinline` function that it falls in, and so
includes all that is inlined there.
"""

import argparse
import bisect
import gc
import os
import re
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness import workloads
from harness.measures import Run, cpu_name, pin_to_one_core, print_header, print_row
from harness.ours import Ours, read_scene, render
from rayfarm_core import launch
from rayfarm_core.kernel.backend import cache
from rayfarm_core.kernel.backend.entry import Kernel

OUTSIDE = "Outside the kernel"
STAGES = {  # The first pattern that matches a function's name decides.
    "Closest hits": r"accel\.queries\._intersect",
    "Shadow rays": r"accel\.queries\.occluded",
    "Unindexed primitives, ray set-up, entering instances": r"accel\.",
    "Guiding": r"guiding\.|integrators\.training\.",
    "Caustics": r"caustics\.",
    "Camera rays": r"camera_loop\.start_paths",
    "Sorting hits": r"integrators\.wavefront\.",
    "Selecting lights": r"lights\.tree\.",
    "Environment": r"lights\.environment\.|\._shade_background",
    "Textures": r"textures\.",
    "BSDFs other than diffuse": r"bsdfs\.",
    "Adding to the film": r"integrators\.film\.|integrators\.shadows\.",
    "Shading, light samples and roulette": r"lights\.|integrators\.(?!path\.path_tracing)",
    "Other kernel code": r"\.",
    OUTSIDE: r"",
}


def readable(symbol: str) -> str:
    """Such as `accel.queries.occluded`, from a name that numba has mangled."""
    names, rest = [], symbol.removeprefix("_ZN")
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    return ".".join(names[2:]) or symbol


def loaded_functions(folder: Path) -> list[tuple[int, int, str]]:
    """The start, end and name of each function of the loaded kernels, in order."""
    loaded = [each for each in gc.get_objects() if type(each) is Kernel and each._code]
    return sorted(span for kernel in loaded for span in kernel_functions(kernel, folder))


def kernel_functions(kernel: Kernel, folder: Path) -> list[tuple[int, int, str]]:
    code = kernel._code
    (folder / "kernel.o").write_bytes(cache.restore(kernel.name)[0][2][0])
    listing = subprocess.check_output(["nm", "-S", folder / "kernel.o"], text=True)
    rows = re.findall(r"^(\w+) (\w+) [TtWw] (\S+)$", listing, re.MULTILINE)
    spans = {name: (int(start, 16), int(size, 16)) for start, size, name in rows}
    entry = code.fndesc.mangled_name
    base = code.library.get_pointer_to_function(entry) - spans[entry][0]
    return [(base + at, base + at + size, readable(n)) for n, (at, size) in spans.items()]


def sampled_addresses(
    frame: launch.CompiledScene, samples: int, folder: Path
) -> tuple[Run, list[int]]:
    data, (commands, to_perf), (from_perf, replies) = folder / "perf.data", os.pipe(), os.pipe()
    command = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "3000", "-o", data, "-D", "-1"]
    command += ["-p", str(os.getpid()), "--control", f"fd:{commands},{replies}", "--no-buildid"]
    with subprocess.Popen(command, pass_fds=(commands, replies)) as perf:
        os.close(replies)
        os.write(to_perf, b"enable\n")
        if not os.read(from_perf, 16):
            raise SystemExit("perf could not sample this process")
        try:
            result = render(frame, samples)
        finally:
            perf.send_signal(signal.SIGINT)
    for end in commands, to_perf, from_perf:
        os.close(end)
    listing = subprocess.check_output(["perf", "script", "-i", data, "-F", "ip"], text=True)
    return result, [int(address, 16) for address in listing.split()]


def function_at(functions: list[tuple[int, int, str]], address: int) -> str:
    start, end, name = functions[bisect.bisect(functions, address, key=lambda f: f[0]) - 1]
    return name if start <= address < end else OUTSIDE


def stage_of(function: str) -> str:
    return next(stage for stage, pattern in STAGES.items() if re.search(pattern, function))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="*", default=[workloads.SCENES / "cornell.json"])
    parser.add_argument("--functions", action="store_true", help="list functions, not stages")
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("--width", type=int, default=160, help="wider scenes are shrunk to it")
    options = parser.parse_args()
    pin_to_one_core()
    paths, columns, costs = workloads.scene_paths(options.scenes), [], []
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            frame = Ours(read_scene(path, options.width), path.parent).build()
            render(frame, options.samples)  # Loads every kernel that the frame comes to use.
            result, addresses = sampled_addresses(frame, options.samples, Path(folder))
            functions = loaded_functions(Path(folder))
            names = (function_at(functions, address) for address in addresses)
            columns.append(Counter(names if options.functions else map(stage_of, names)))
            costs.append(f"{result.seconds / result.paths * 1e9:.0f}")
    print(f"Shares of CPU time, on one core of {cpu_name()}.")
    print_header("Function" if options.functions else "Stage", *(path.stem for path in paths))
    for name, _ in sum(columns, Counter()).most_common():
        print_row(name, *(f"{counts[name] / counts.total():.1%}" for counts in columns))
    print_row("Nanoseconds a path", *costs)


if __name__ == "__main__":
    main()
