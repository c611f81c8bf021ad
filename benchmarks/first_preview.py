"""How quickly the farm answers people: a first preview, an urgent job, and a cancel.

python benchmarks/first_preview.py [SCENE] [--runs 5]
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import scene, uploaded

MEASURES = "First whole 1080p preview", "Small urgent job, farm full", "Cores free after a cancel"


def one_round(farm: Farm, document: dict) -> tuple[float, float, float]:
    started = time.perf_counter()
    job = farm.submit(document)
    wait_for(lambda: farm.http.get(f"/v1/jobs/{job}/preview").status_code == 200, every=0.02)
    preview = time.perf_counter() - started
    time.sleep(4)  # Until its tasks have their full length.

    started = time.perf_counter()
    farm.finish(farm.submit(scene(160, 120, samples=16), priority=90))
    urgent = time.perf_counter() - started

    started = time.perf_counter()
    farm.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    wait_for(lambda: not any(machine["busy"] for machine in farm.machines().values()), every=0.02)
    return preview, urgent, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    demo = Path(__file__).parents[1] / "scenes" / "demo.json"
    parser.add_argument("scene", type=Path, nargs="?", default=demo)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder)) as farm:
        warming = uploaded(farm, arguments.scene, width=64, height=36, samples=1)
        farm.image(farm.finish(farm.submit(warming))["id"], "png")
        document = uploaded(farm, arguments.scene, width=1920, height=1080, samples=4096)
        rounds = [one_round(farm, document) for _ in range(arguments.runs)]
    for name, times in zip(MEASURES, zip(*rounds, strict=True), strict=True):
        figures = f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
        print(f"{name:30}{figures}")


if __name__ == "__main__":
    main()
