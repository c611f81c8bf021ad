"""A job through HTTP on two cores, submit to download, against half of one core's local render.

python benchmarks/efficiency.py [SCENE] [--seconds 10] [--runs 3]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import RAYFARM, Farm
from support.farm_scenes import uploaded

CORES = 2
SIZE = {"width": 640, "height": 480}


def local_seconds(scene: Path, samples: int, folder: str) -> float:
    options = [f"--{name}={value}" for name, value in (SIZE | {"samples": samples}).items()]
    command = [
        *RAYFARM,
        "render",
        scene,
        "-o",
        f"{folder}/here.png",
        "--cpus=1",
        "--json",
        *options,
    ]
    return json.loads(subprocess.check_output(command))["stats"]["render_seconds"]


def farm_seconds(farm: Farm, scene: Path, samples: int) -> float:
    document = uploaded(farm, scene, samples=samples, **SIZE)
    started = time.perf_counter()
    farm.image(farm.finish(farm.submit(document))["id"], "png")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cornell = Path(__file__).parents[1] / "scenes" / "cornell.json"
    parser.add_argument("scene", type=Path, nargs="?", default=cornell)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    here, there = [], []
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=CORES) as farm:
        farm_seconds(farm, arguments.scene, 1)
        samples = round(16 * CORES * arguments.seconds / local_seconds(arguments.scene, 16, folder))
        for _ in range(arguments.runs):
            here.append(local_seconds(arguments.scene, samples, folder))
            there.append(farm_seconds(farm, arguments.scene, samples))
    one_core, farm_time = statistics.median(here), statistics.median(there)
    print(f"{samples} samples: {one_core:.2f} s on one core, {farm_time:.2f} s through the farm")
    print(f"Efficiency {one_core / CORES / farm_time:.3f}")


if __name__ == "__main__":
    main()
