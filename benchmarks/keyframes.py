"""How the CPU time of an animation's first frame grows with the number of keyframed objects.

python benchmarks/keyframes.py [COUNT ...] [--frames 4]

Each figure is the median of five calls of `rayfarm.render`, less that for one object. With the
automatic camera, the objects are also placed at up to 48 frames, to frame the whole animation.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import rayfarm
from harness.measures import print_header, print_row


def write_scene(path: Path, count: int, frames: int, fixed_camera: bool) -> Path:
    objects = [{"type": "sphere", "name": f"ball {n}", "radius": 0.4} for n in range(count)]
    moves = {f"objects[ball {n}].transform.translate": [n % 100, 1, n // 100] for n in range(count)}
    scene = {
        "objects": objects,
        "environment": {"color": 1},
        "animation": {"frames": frames, "last": 1, "keyframes": [{"frame": 1, "set": moves}]},
        "render": {"width": 16, "height": 16, "samples": 1},
    }
    if fixed_camera:
        scene["camera"] = {"position": [50, 50, -50], "look_at": [50, 0, 50]}
    path.write_text(json.dumps(scene))
    return path


def cpu_seconds(scene: Path) -> float:
    times = []
    for _ in range(5):
        started = time.process_time()
        rayfarm.render(scene, cpus=1)
        times.append(time.process_time() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[2000, 20_000], metavar="COUNT")
    parser.add_argument("--frames", type=int, default=4)
    options = parser.parse_args()
    print_header("CPU seconds", *(f"{count:,}" for count in options.counts), "Last over first")
    with tempfile.TemporaryDirectory() as folder:
        for title, fixed_camera in ("A fixed camera", True), ("The automatic camera", False):
            runs = []
            for count in 1, *options.counts:
                scene = write_scene(Path(folder, "a.json"), count, options.frames, fixed_camera)
                runs.append(cpu_seconds(scene))
            seconds = [run - runs[0] for run in runs[1:]]
            print_row(title, *(f"{s:.2f}" for s in seconds), f"{seconds[-1] / seconds[0]:.1f}")


if __name__ == "__main__":
    main()
