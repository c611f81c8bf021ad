"""This working tree beside a git revision: paths per CPU second, and the time to compile.

python benchmarks/releases.py [--revision REV] [--scenes NAME ...] [--no-compile] [--rounds 5]

Each side runs in its own process, on one pinned core, through the public `rayfarm` package and
command, with this environment's libraries. The sides take turns, with a new seed in each round.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import workloads
from harness.measures import Json, cpu_name, pin_to_one_core, print_header, print_row
from harness.revisions import ROOT, extract_revision, last_release

SOURCE_FOLDERS = "client", "core", "service", "worker"
SIZE = {"render.width": 128, "render.height": 128}
TRIAL_SAMPLES = 16
RENDER_LOOP = """
import json, sys, rayfarm
print(json.dumps(rayfarm.__file__), flush=True)
for scene, overrides in map(json.loads, sys.stdin):
    print(json.dumps(rayfarm.render(scene, set=overrides, cpus=1).stats), flush=True)
"""


class Side:
    """One source tree, and a process that renders with it."""

    def __init__(self, tree: Path, cache: Path | None) -> None:
        search_path = os.pathsep.join(str(tree / name) for name in SOURCE_FOLDERS)
        self._environment = os.environ | {"PYTHONPATH": search_path}
        if cache:
            self._environment["RAYFARM_CACHE_DIR"] = str(cache)
        self._process = subprocess.Popen(
            [sys.executable, "-c", RENDER_LOOP],
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        if not Path(loaded := self._reply()).is_relative_to(tree):
            raise SystemExit(f"{loaded} was imported in place of {tree}")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def render(self, scene: Path, samples: int, seed: int) -> Json:
        """Render a scene, and return the job's `stats`."""
        overrides = SIZE | {"render.samples": samples, "render.seed": seed}
        print(json.dumps([str(scene), overrides]), file=self._process.stdin, flush=True)
        return self._reply()

    def demo_cpu_seconds(self) -> float:
        """Time a tiny `rayfarm render` of the demo, with every process that it waits for."""
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "rayfarm", "render", ROOT / "scenes/demo.json"]
            command += ["-o", f"{folder}/demo.png", "--width=32", "--height=20", "--samples=1"]
            process = subprocess.Popen(command, env=self._environment, stdout=subprocess.DEVNULL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise SystemExit("the demo did not render")
        return usage.ru_utime + usage.ru_stime

    def _reply(self) -> Json:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise SystemExit("a side's process has ended")
        return json.loads(line)


def compare_compiling(old: Side, new: Side, revision: str) -> None:
    """Both sides compile at once on the one core, so that the machine's drift hits both alike."""
    with ThreadPoolExecutor(2) as pool:
        cold = list(pool.map(Side.demo_cpu_seconds, (old, new)))
    warm = [side.demo_cpu_seconds() for side in (old, new)]
    print_header("A tiny render of the demo, CPU s", revision, "This tree", "Ratio")
    rows = {
        "With an empty cache": cold,
        "With a full cache": warm,
        "Compiling: the difference": [a - b for a, b in zip(cold, warm, strict=True)],
    }
    for title, (before, after) in rows.items():
        print_row(title, f"{before:.1f}", f"{after:.1f}", f"{after / before:.2f}")


def compare_speed(old: Side, new: Side, scene: Path, options: argparse.Namespace) -> float:
    """Print a scene's row, and return the median of the rounds' ratios."""
    new.render(scene, 1, 0)  # Compiles whatever else this scene needs.
    trial = old.render(scene, TRIAL_SAMPLES, 0)
    samples = max(1, round(TRIAL_SAMPLES * options.seconds / trial["cpu_seconds"]))
    rates: dict[Side, list[float]] = {old: [], new: []}
    for seed in range(options.rounds):
        for side in (new, old) if seed % 2 else (old, new):
            stats = side.render(scene, samples, seed)
            rates[side].append(stats["paths"] / stats["cpu_seconds"] / 1e6)
    ratios = [after / before for before, after in zip(rates[old], rates[new], strict=True)]
    ratio = statistics.median(ratios)
    medians = (f"{statistics.median(rates[side]):.2f}" for side in (old, new))
    print_row(
        scene.stem, samples, *medians, f"{ratio:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"
    )
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--revision", help="by default, the last release")
    parser.add_argument("--scenes", nargs="*", choices=workloads.NAMES, default=workloads.NAMES)
    parser.add_argument("--no-compile", action="store_true", help="use the usual kernel cache")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of CPU time for each render")
    options = parser.parse_args()
    revision = options.revision or last_release()
    pin_to_one_core()
    print(f"On one core of {cpu_name()}. Ratios are this tree's figure over that of {revision}.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(tree: Path, cache_name: str) -> Side:
            cache = None if options.no_compile else folder / cache_name
            return stack.enter_context(contextlib.closing(Side(tree, cache)))

        old = start(extract_revision(revision, folder / "source"), "old-cache")
        new = start(ROOT, "new-cache")
        if not options.no_compile:
            compare_compiling(old, new, revision)
        if scenes := workloads.benchmark_scenes(folder, options.scenes):
            rates = (f"{name}, M paths/s" for name in (revision, "This tree"))
            print_header("Scene", "Samples", *rates, "Ratio", "In single rounds")
            mean = statistics.geometric_mean(compare_speed(old, new, s, options) for s in scenes)
            print_row("Geometric mean", "", "", "", f"**{mean:.2f}**", "")


if __name__ == "__main__":
    main()
