"""rayfarm beside Mitsuba 3 and Cycles on one core: paths per CPU second, and time to equal noise.

python benchmarks/peers.py [SCENE ...] [--scenes NAME ...] [--bpy PYTHON] [--plot OUT.png]

The renderers take turns, with a new seed in each round. Loading and compiling are not timed.
Relative variance is the mean over pixels and channels of (a - b)^2 / 2 / (m^2 + 0.01), for two
seeds' images a and b, with m their mean.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import rayfarm_core
from harness import workloads
from harness.measures import (
    Run,
    cpu_name,
    difference,
    efficiency,
    path_rate,
    pin_to_one_core,
    print_header,
    print_row,
    relative_variance,
)
from harness.ours import Ours, read_scene
from harness.remote import Peer, Unsupported

US, MITSUBA, CYCLES = "rayfarm", "Mitsuba", "Cycles"
COLORS = {US: "#d1495b", MITSUBA: "#00798c", CYCLES: "#edae49"}
VARIANTS = "llvm_ad_rgb", "scalar_rgb"
MAX_DIFFERENCE = 0.05  # In the mean or the median block. Beyond it, a peer draws another picture.
Curves = dict[str, list[list[Run]]]  # Each renderer's runs at each sample count, the full one last.


def note(text: str) -> None:
    print(f"- {text}", flush=True)


def load_scene(
    path: Path, options: argparse.Namespace, peers: dict[str, Peer]
) -> dict[str, Ours | Peer]:
    """Load a scene in every renderer. Of Mitsuba's variants, keep the one that wins a trial."""
    document = read_scene(path, options.width)
    loaded: dict[str, Ours | Peer] = {US: Ours(document, path.parent)}
    for name, peer in peers.items():
        try:
            peer.load(document, path.parent)
            loaded[name] = peer
        except Unsupported as reason:
            note(f"{path.stem}: {name} is left out, since it cannot take {reason}.")
    variants = {name: loaded.pop(name) for name in VARIANTS if name in loaded}
    # At the full sample count: `llvm` has a fixed cost for each call, which a short one would show.
    trials = {name: path_rate([peer.render(options.samples, 0)]) for name, peer in variants.items()}
    if trials:
        loaded[MITSUBA] = variants[max(trials, key=trials.__getitem__)]
        rates = ", ".join(f"{name} {rate:.2f}" for name, rate in trials.items())
        note(f"{path.stem}: Mitsuba's trial gave {rates} M paths/s.")
    return loaded


def measure(path: Path, options: argparse.Namespace, peers: dict[str, Peer]) -> Curves:
    renderers = load_scene(path, options, peers)
    curves: Curves = {name: [] for name in renderers}
    previews = [(max(options.samples // part, 2), 2) for part in (32, 8) if options.plot]
    for samples, rounds in [*previews, (options.samples, options.rounds)]:
        turns = [[r.render(samples, seed) for r in renderers.values()] for seed in range(rounds)]
        for name, runs in zip(renderers, zip(*turns, strict=True), strict=True):
            curves[name].append(list(runs))
    images = {name: np.mean([r.image for r in curves[name][-1]], axis=0) for name in curves}
    for name in [name for name in curves if name != US]:
        gap = difference(images[name], images[US])
        agrees = max(gap.mean, gap.median_block) <= MAX_DIFFERENCE
        verdict = "" if agrees else ", so it is left out"
        note(f"{path.stem}: {name}'s image differs from ours by {gap}{verdict}.")
        if not agrees:
            del curves[name]
    return curves


def print_table(results: dict[str, Curves]) -> None:
    print_header(
        "Scene",
        *(f"{name}, M paths/s" for name in COLORS),
        "Paths over Mitsuba's",
        *(f"{name}, relative variance" for name in COLORS),
        "Speed to equal noise, over the better peer",
    )
    speeds, noises = [], []
    for scene, curves in results.items():
        runs = {name: curve[-1] for name, curve in curves.items()}
        speed = noise = "-"
        if MITSUBA in runs:
            speeds.append(path_rate(runs[US]) / path_rate(runs[MITSUBA]))
            speed = f"{speeds[-1]:.2f}"
        if rivals := [(efficiency(runs[name]), name) for name in runs if name != US]:
            best, rival = max(rivals)
            noises.append(efficiency(runs[US]) / best)
            noise = f"{noises[-1]:.2f} ({rival})"
        rates = (f"{path_rate(runs[name]):.2f}" if name in runs else "-" for name in COLORS)
        variances = (f"{relative_variance(runs[n]):.2e}" if n in runs else "-" for n in COLORS)
        print_row(scene, *rates, speed, *variances, noise)
    summaries = {
        "Lowest": min,
        "Median": statistics.median,
        "Geometric mean": statistics.geometric_mean,
    }
    for title, summary in summaries.items():
        speed, noise = (f"**{summary(each):.2f}**" if each else "-" for each in (speeds, noises))
        print_row(title, "", "", "", speed, "", "", "", noise)


def plot(results: dict[str, Curves], path: Path) -> None:
    columns = min(len(results), 3)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(3.2 * columns + 0.4, 2.4 * rows + 0.6), layout="constrained")
    lines = {}
    for index, (scene, curves) in enumerate(results.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        for name, curve in curves.items():
            errors = np.sqrt([relative_variance(runs) for runs in curve])
            # At the full runs' rate: short runs would mostly time each peer's set-up.
            times = [runs[0].paths / 1e6 / path_rate(curve[-1]) for runs in curve]
            (lines[name],) = axes.loglog(times, errors, "o-", color=COLORS[name], markersize=4)
        axes.set_title(scene, fontsize=11)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
        axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    figure.supxlabel("CPU seconds", fontsize=11)
    figure.supylabel("Relative RMS noise", fontsize=11)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", metavar="SCENE", help="files or folders")
    parser.add_argument("--bpy", type=Path, help="a Python with bpy; without it, no Cycles")
    parser.add_argument(
        "--scenes",
        nargs="*",
        choices=[*workloads.NAMES, *workloads.EXTRA_NAMES],
        help="all that have no media or motion, unless given files",
    )
    parser.add_argument("--model", type=Path, help="a GLB file for the generated `gltf` scene")
    parser.add_argument("--sky", type=Path, help="an environment map for the generated scenes")
    parser.add_argument("--grid", type=Path, help="a .vol or .npy file for the `smoke` scene")
    parser.add_argument("--plot", type=Path, help="where to draw noise against time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("--width", type=int, default=160, help="wider scenes are shrunk to it")
    options = parser.parse_args()
    if min(options.rounds, options.samples) < 2:
        parser.error("measuring noise takes at least two rounds and two samples")
    return options


def main() -> None:
    options = parse_options()
    pin_to_one_core()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        names = options.scenes or ([] if options.paths else workloads.NAMES)
        paths = workloads.scene_paths(options.paths)
        paths += workloads.benchmark_scenes(folder, names, options.model, options.sky, options.grid)
        commands = {name: (sys.executable, "mitsuba_peer", name) for name in VARIANTS}
        if options.bpy:
            commands[CYCLES] = options.bpy, "cycles_peer"
        peers = {n: stack.enter_context(contextlib.closing(Peer(*c))) for n, c in commands.items()}
        cycles = f", Cycles {peers[CYCLES].version}" if options.bpy else ""
        print(
            f"rayfarm {rayfarm_core.__version__} (numba {version('numba')}), Mitsuba "
            f"{peers[VARIANTS[0]].version}{cycles}, on one core of {cpu_name()}. Medians of "
            f"{options.rounds} rounds at {options.samples} samples. Differences between images "
            "are in the mean / the median 16 x 16 block / the worst block.\n"
        )
        results = {path.stem: measure(path, options, peers) for path in paths}
    print_table(results)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
