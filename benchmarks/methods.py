"""What adaptive sampling, the light tree and the BVH gain, and what photon maps cost.

python benchmarks/methods.py [PART ...] [--models MODEL ...] [--rounds 3]

The parts are `adaptive`, `lights`, `photons` and `bvh`; all run by default, on one core.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import OpenEXR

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
)
from harness.ours import Ours, read_scene, render
from rayfarm_core import launch

# Published for a teaching renderer on these files, against a plain loop over the primitives.
MIN_SECONDS = 0.5  # Of a timed render.


def load(path: Path, options: argparse.Namespace) -> Ours:
    return Ours(read_scene(path, options.width), path.parent)


def adaptive(options: argparse.Namespace) -> None:
    ours, max_samples = load(options.cornell, options), options.max_samples
    run = ours.render(
        max_samples, 0, {"render.samples": max_samples, "render.adaptive": {"tolerance": 0.05}}
    )
    if options.reference:
        channels = OpenEXR.File(str(options.reference), separate_channels=True).channels()
        reference = np.stack([channels[name].pixels for name in "RGB"], axis=-1).astype(float)
    else:
        reference = ours.render(max_samples, 1).image
    share = run.paths / (max_samples * run.image[..., 0].size)
    print_row(f"Adaptive at 0.05: share of {max_samples:,} samples", f"{share:.1%}")
    gap = difference(run.image, reference)
    print_row("Its error: mean / median block / worst block", gap)


def lights(options: argparse.Namespace) -> None:
    ours = load(options.lamps, options)
    choices = [{"render.integrator.light_selection": name} for name in ("tree", "power")]
    seeds = range(max(options.rounds, 2))
    turns = [[ours.render(options.samples, seed, choice) for choice in choices] for seed in seeds]
    tree, power = zip(*turns, strict=True)
    ratio = efficiency(power) / efficiency(tree)
    print_row("Variance of `tree` over `power`, at equal time", f"{ratio:.3f}")


def photons(options: argparse.Namespace) -> None:
    """Each count is emitted for one map, which stores a photon at every diffuse bounce."""
    ours = load(options.caustic, options)

    def seconds(count: int) -> float:
        settings = {"type": "photon", "photons": count, "caustic_photons": 0}
        frame = ours.build({f"render.integrator.{key}": value for key, value in settings.items()})
        started = time.process_time()
        stored = launch.trace_photons(frame, False, 0, count)
        launch.index_photons(frame, stored, stored[:0])
        return time.process_time() - started

    turns = [[seconds(options.photons * n) for n in (1, 10)] for _ in range(options.rounds)]
    few, many = map(statistics.median, zip(*turns, strict=True))
    title = f"CPU seconds to trace and index {options.photons:,} photons"
    print_row(title, f"{few:.2f}")
    print_row("Cost of ten times as many", f"{many / few:.1f} times")


def long_enough(frame: launch.CompiledScene) -> Run:
    samples = 1
    while (run := render(frame, samples)).seconds < MIN_SECONDS:
        samples *= 4
    return run


def bvh(options: argparse.Namespace) -> None:
    """Each model is rendered alone, with its own camera and lights or else the default ones."""
    with tempfile.TemporaryDirectory() as folder:
        generated = Path(folder, "knot.ply")
        workloads.knot(6000)[0].export(generated)
        for path in options.models or [generated]:
            size = {"width": options.width // 2, "height": options.width // 2}
            document = {"objects": [{"type": "model", "file": path.name}], "render": size}
            ours = Ours(document, path.parent)
            frames = ours.build(), ours.build({"render.accelerator": {"type": "none"}})
            turns = [[long_enough(frame) for frame in frames] for _ in range(options.rounds)]
            tree, loop = map(path_rate, zip(*turns, strict=True))
            figures = f"{tree / loop:,.0f} ({1 / loop:,.0f} and {1 / tree:.2f} µs)"
            title = f"Time per path on {path.name}, `none` over the BVH"
            print_row(title, figures)


def main() -> None:
    parts = {part.__name__: part for part in (adaptive, lights, photons, bvh)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--cornell", type=Path, default=workloads.SCENES / "cornell.json")
    parser.add_argument("--reference", type=Path, help="its converged EXR; else one is rendered")
    parser.add_argument("--lamps", type=Path, default=workloads.SCENES / "lamps.json")
    parser.add_argument("--caustic", type=Path, default=workloads.SCENES / "cornell.json")
    parser.add_argument("--models", type=Path, nargs="+")
    parser.add_argument("--photons", type=int, default=2_000_000)
    parser.add_argument("--samples", type=int, default=256, help="for `lights`")
    parser.add_argument("--max-samples", type=int, default=2048, help="for `adaptive`")
    parser.add_argument("--width", type=int, default=128, help="wider scenes are shrunk to it")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    pin_to_one_core()
    print(f"On one core of {cpu_name()}; times are medians of {options.rounds} alternating rounds.")
    print_header("Measure", "Result")
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
