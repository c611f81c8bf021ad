"""What a small job costs the server, from submit to success, with a short and a long queue.

python benchmarks/queue_length.py [--queued 100 10000] [--jobs 200]

A job is submitted whenever the oldest has ended, so the queue keeps its length. The figure is the
service's CPU time, which a busy computer hardly changes.
"""

import argparse
import sys
import tempfile
from collections import deque
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import scene

DOCUMENT = scene(32, 32, samples=1)


def milliseconds_per_job(farm: Farm, queued: int, jobs: int) -> float:
    (service,), (worker,) = farm.find("serve.service"), farm.machines()
    farm.http.post(f"/v1/workers/{worker}/drain").raise_for_status()
    variants = [{"name": str(seed), "set": {"render.seed": seed}} for seed in range(queued)]
    answer = farm.http.post("/v1/batches", json={"base": DOCUMENT, "variants": variants})
    queue = deque(answer.raise_for_status().json()["jobs"])
    wait_for(lambda: farm.job(queue[-1])["waiting"] == "Every worker is drained.")
    farm.http.post(f"/v1/workers/{worker}/resume").raise_for_status()
    before = sum(service.cpu_times()[:2])
    for _ in range(jobs):
        farm.finish(queue.popleft())
        queue.append(farm.submit(DOCUMENT))
    seconds = sum(service.cpu_times()[:2]) - before
    return 1000 * seconds / farm.get("/v1/jobs", counts=True, limit=1)["counts"]["succeeded"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queued", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--jobs", type=int, default=200)
    arguments = parser.parse_args()
    for queued in arguments.queued:
        with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=1) as farm:
            farm.wait_for_worker()
            cost = milliseconds_per_job(farm, queued, arguments.jobs)
        print(f"{queued:7,} queued: {cost:.1f} ms of the server's CPU for each job", flush=True)


if __name__ == "__main__":
    main()
