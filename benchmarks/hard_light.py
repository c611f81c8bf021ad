"""Time to equal noise on real rooms and hard light, beside the last release and other renderers.

python benchmarks/hard_light.py [--scenes NAME ...] [--samples 256] [--set PATH=JSON ...]
    [--release [REV]] [--mitsuba PYTHON] [--bpy PYTHON] [--luxcore PYTHON] [--converged SAMPLES]

With no peer it measures only this tree. Each `--set` adds this tree with those settings as a peer.
Times are CPU seconds on one core, with all that is learnt or traced beforehand, but not loading or
compiling. Noise is the mean over pixels of (a - b)^2 / 2 / (m^2 + e^2) for two seeds' images a and
b, without the worst 0.1% of pixels; m is the mean of all the renderers' images, smoothed over 5 x 5
pixels, and e a tenth of its median. Error is the same for (a - converged)^2, with every pixel.
"""

import argparse
import contextlib
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from harness import published, workloads
from harness.hard_scenes import GENERATORS
from harness.measures import Json, Run, cpu_name, difference, print_header, print_row
from harness.remote import Peer, Unsupported
from harness.revisions import ROOT, extract_revision, last_release

US = "This tree"
BOUNCES = 12
KEPT_PIXELS = 0.999
SMOOTHING = 5


def write_scene(name: str, folder: Path, width: int) -> tuple[Json, Path]:
    """Return a scene at this width with default settings, and the folder of its files."""
    (folder := folder / name).mkdir()
    if name in GENERATORS:
        scene = GENERATORS[name](folder)
    elif name in published.NAMES:
        scene = published.write_published(name, folder)
    else:
        [path] = workloads.benchmark_scenes(folder, [name])
        scene, folder = json.loads(path.read_text()), path.parent
    height = round(width * scene["render"]["height"] / scene["render"]["width"])
    integrator = {"type": "path", "max_bounces": BOUNCES}
    render = {"width": width, "height": height, "filter": "box", "integrator": integrator}
    return scene | {"render": render}, folder


def squared_scale(images: list[np.ndarray]) -> np.ndarray:
    """m^2 + e^2, for each pixel and channel."""
    padded = np.pad(np.mean(images, axis=0), [(SMOOTHING // 2,) * 2] * 2 + [(0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (SMOOTHING, SMOOTHING), (0, 1))
    smoothed = windows.mean(axis=(-2, -1))
    return smoothed**2 + (0.1 * np.median(smoothed)) ** 2 + 1e-30


def noise(runs: list[Run], scale: np.ndarray) -> float:
    def of_pair(a: Run, b: Run) -> float:
        pixels = np.sort(((a.image - b.image) ** 2 / 2 / scale).mean(axis=-1), axis=None)
        return pixels[: round(KEPT_PIXELS * len(pixels))].mean()

    return float(np.mean(list(map(of_pair, runs[::2], runs[1::2]))))


def loaded_peers(name: str, scene: Json, folder: Path, peers: dict[str, Peer]) -> Iterator[str]:
    for label, peer in peers.items():
        try:
            peer.load(scene, folder)
            yield label
        except Unsupported as reason:
            print_row(name, label, f"cannot take {reason}", "", "", "")


def compare_noise(name: str, runs: dict[str, list[Run]]) -> dict[str, float]:
    """Print a scene's rows, and return how much sooner this tree reaches each peer's noise."""
    images = {label: np.mean([run.image for run in each], axis=0) for label, each in runs.items()}
    scale, costs = squared_scale(list(images.values())), {}
    for label, each in runs.items():
        seconds, variance = statistics.mean(run.seconds for run in each), noise(each, scale)
        costs[label] = seconds * max(variance, 1e-30)
        versus = f"{costs[label] / costs[US]:.2f}", difference(images[label], images[US])
        print_row(
            name, label, f"{seconds:.2f}", f"{variance:.3g}", *(versus if label != US else "--")
        )
    return {label: cost / costs[US] for label, cost in costs.items() if label != US}


def error_rows(
    name: str, peers: dict[str, Peer], options: argparse.Namespace
) -> Iterator[list[str]]:
    converged = peers[US].render(options.converged, seed=1000).image
    scale = squared_scale([converged])
    for label, peer in peers.items():
        runs = (peer.render(samples, seed=0) for samples in error_samples(options))
        errors = ((np.mean((run.image - converged) ** 2 / scale), run.seconds) for run in runs)
        yield [name, label, *(f"{error:.3g} in {seconds:.2f} s" for error, seconds in errors)]


def error_samples(options: argparse.Namespace) -> list[int]:
    return [options.samples // part for part in (64, 16, 4, 1) if options.samples >= 2 * part]


def save_pictures(path: Path, runs: dict[str, list[Run]]) -> None:
    """Put each renderer's first image side by side."""
    row = np.hstack([each[0].image for each in runs.values()])
    row = row.clip(0) / (3 * runs[US][0].image.mean())
    Image.fromarray(((row / (1 + row)) ** (1 / 2.2) * 255).astype(np.uint8)).save(path)


def peer_commands(options: argparse.Namespace, folder: Path) -> dict[str, tuple]:
    commands = {US: (sys.executable, "rayfarm_peer", str(ROOT))}
    for settings in options.set:
        overrides = {
            path: json.loads(value) for path, value in (each.split("=", 1) for each in settings)
        }
        commands[" ".join(settings).replace("render.integrator.", "")] = (
            *commands[US],
            json.dumps(overrides),
        )
    if options.release is not None:
        revision = options.release or last_release()
        tree = extract_revision(revision, folder / "release")
        commands[revision] = sys.executable, "rayfarm_peer", str(tree)
    if options.mitsuba:
        commands["Mitsuba"] = options.mitsuba, "mitsuba_peer", options.variant
    if options.bpy:
        commands["Cycles"] = options.bpy, "cycles_peer", "guiding"
    if options.luxcore:
        commands["LuxCore"] = options.luxcore, "luxcore_peer"
    return commands


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    present = [name for name in published.NAMES if published.source_folder(name)]
    names = [*present, *GENERATORS]
    parser.add_argument("--scenes", nargs="+", choices=[*names, *workloads.NAMES], default=names)
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("--width", type=int, default=160)
    parser.add_argument("--pairs", type=int, default=1, help="of seeds")
    parser.add_argument("--set", nargs="+", action="append", default=[], metavar="PATH=JSON")
    parser.add_argument("--release", nargs="?", const="", metavar="REV", help="by default the last")
    parser.add_argument("--mitsuba", type=Path, help="a Python with mitsuba")
    parser.add_argument("--variant", default="llvm_ad_rgb", help="of Mitsuba")
    parser.add_argument(
        "--bpy", type=Path, help="a Python with bpy, for Cycles with its guiding on"
    )
    parser.add_argument("--luxcore", type=Path, help="a Python with pyluxcore")
    parser.add_argument("--converged", type=int, metavar="SAMPLES", help="also measure the error")
    parser.add_argument("--pictures", type=Path, help="a folder for each scene's images")
    return parser.parse_args()


def main() -> None:
    options, gains, errors = parse_options(), defaultdict(list), []
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        commands = peer_commands(options, folder)
        peers = {n: stack.enter_context(contextlib.closing(Peer(*c))) for n, c in commands.items()}
        print(
            f"{options.samples} samples, {options.width} pixels wide, on one core of {cpu_name()}."
        )
        print("; ".join(f"{label}: {peer.version}" for label, peer in peers.items()))
        print_header(
            "Scene",
            "Renderer",
            "CPU s",
            "Noise",
            "This tree is sooner by",
            "Mean / median / worst block differs",
        )
        for name in options.scenes:
            scene, files = write_scene(name, folder, options.width)
            loaded = {label: peers[label] for label in loaded_peers(name, scene, files, peers)}
            runs: dict[str, list[Run]] = {label: [] for label in loaded}
            for seed in range(2 * options.pairs):
                for label, peer in loaded.items():
                    runs[label].append(peer.render(options.samples, seed))
            for label, gain in compare_noise(name, runs).items():
                gains[label].append(gain)
            if options.pictures:
                save_pictures(options.pictures / f"{name}.png", runs)
            if options.converged:
                errors += error_rows(name, loaded, options)
    for label, each in gains.items():
        print_row("Geometric mean", label, "", "", f"**{statistics.geometric_mean(each):.2f}**", "")
    if errors:
        print_header("Scene", "Renderer", *(f"Error at {n}" for n in error_samples(options)))
        for row in errors:
            print_row(*row)


if __name__ == "__main__":
    main()
