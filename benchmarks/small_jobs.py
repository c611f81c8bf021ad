"""A stream of small, distinct jobs: what each costs, and whether memory, files and disk level off.

python benchmarks/small_jobs.py [--jobs 1000]

Each job is submitted, awaited, downloaded and deleted before the next. Overhead is the time from
submit to `succeeded`, less the kernels' own.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm
from support.farm_scenes import scene

ROWS = 10
MB = 1e6


def distinct_scene(generator: random.Random) -> dict:
    document = scene(32, 32, samples=1)
    vertices = [[generator.uniform(-1, 1) for _ in range(3)] for _ in range(60)]
    faces = [[first, first + 1, first + 2] for first in range(0, 60, 3)]
    material = {"type": "diffuse", "color": [generator.random() for _ in range(3)]}
    mesh = {"type": "mesh", "vertices": vertices, "faces": faces, "material": material}
    document["objects"].append(mesh)
    return document


def overhead(farm: Farm, document: dict) -> float:
    started = time.perf_counter()
    job = farm.finish(farm.submit(document))
    seconds = time.perf_counter() - started - job["stats"]["cpu_seconds"]
    farm.image(job["id"], "png")
    farm.http.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    return 1000 * seconds


def footprint(farm: Farm) -> str:
    (service,), (actor,) = farm.find("serve.service"), farm.find("ray::RayfarmActor")
    rays = [process for process in farm.process_tree() if process not in (service, actor)]
    memory = [sum(p.memory_info().rss for p in part) / MB for part in ([service], [actor], rays)]
    folders = (farm.data_dir, Path(actor.environ()["RAYFARM_NODE_FOLDER"]))
    disk = [sum(p.stat().st_size for p in f.rglob("*") if p.is_file()) / MB for f in folders]
    files = sum(process.num_fds() for process in farm.process_tree())
    return "".join(f"{megabytes:12.1f}" for megabytes in (*memory, *disk)) + f"{files:12}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    jobs, generator, every = parser.parse_args().jobs, random.Random(0), []
    headings = ["overhead ms", "service MB", "actor MB", "others MB", "data MB", "logs MB", "files"]
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder)) as farm:
        overhead(farm, distinct_scene(generator))
        print("  jobs" + "".join(f"{heading:>12}" for heading in headings))
        for _ in range(ROWS):
            times = [overhead(farm, distinct_scene(generator)) for _ in range(jobs // ROWS)]
            every += times
            print(f"{len(every):6}{statistics.median(times):12.1f}{footprint(farm)}", flush=True)
        started = time.perf_counter()
        for job in [farm.submit(distinct_scene(generator)) for _ in range(jobs // ROWS)]:
            farm.finish(job)
        queued = 1000 * (time.perf_counter() - started) / (jobs // ROWS)
    print(f"Overhead, one job at a time: {statistics.median(every):.1f} ms")
    print(f"Whole time per job, when they queue: {queued:.1f} ms")


if __name__ == "__main__":
    main()
