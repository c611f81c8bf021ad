"""What a small job costs the server, from submit to success, with a short and a long queue.

python benchmarks/queue_length.py [--queued 100 10000] [--jobs 80]

Jobs are submitted to a queue that stands still, and then as many are rendered. The figures are the
service's CPU time. On a busy computer they include more of its idle cost.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import ENDLESS, scene

DOCUMENT = scene(32, 32, samples=1)


def fill_queue(farm: Farm, worker: str, queued: int) -> list[str]:
    """Return once the scheduler has all the jobs, with the worker drained."""
    blocker = farm.submit(scene(samples=ENDLESS))
    wait_for(lambda: farm.job(blocker)["progress"], "progress")
    variants = [{"name": str(seed), "set": {"render.seed": seed}} for seed in range(queued)]
    answer = farm.http.post(
        "/v1/batches", json={"base": DOCUMENT, "variants": variants}, timeout=None
    )
    jobs = answer.raise_for_status().json()["jobs"]
    last_place = f"behind {queued} earlier"
    wait_for(lambda: last_place in farm.job(jobs[-1])["waiting"], "the queue", every=0.3)
    farm.http.post(f"/v1/workers/{worker}/drain").raise_for_status()
    farm.http.post(f"/v1/jobs/{blocker}/cancel").raise_for_status()
    return jobs


def milliseconds_per_job(farm: Farm, queued: int, jobs: int) -> tuple[float, float]:
    """Return the cost of submitting a job, and that of rendering and storing it."""
    (service,), (worker,) = farm.find("serve.service"), farm.machines()
    queue = fill_queue(farm, worker, queued)
    times = [sum(service.cpu_times()[:2])]
    queue += [farm.submit(DOCUMENT) for _ in range(jobs)]
    times.append(sum(service.cpu_times()[:2]))
    farm.http.post(f"/v1/workers/{worker}/resume").raise_for_status()
    farm.finish(queue[jobs - 1])
    times.append(sum(service.cpu_times()[:2]))
    return 1000 * (times[1] - times[0]) / jobs, 1000 * (times[2] - times[1]) / jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queued", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--jobs", type=int, default=80)
    arguments = parser.parse_args()
    for queued in arguments.queued:
        with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=1) as farm:
            farm.wait_for_worker()
            submit, run = milliseconds_per_job(farm, queued, arguments.jobs)
        parts = f"{submit:.1f} to submit it, {run:.1f} to run it"
        print(f"{queued:7,} queued: {submit + run:.1f} ms of CPU a job: {parts}", flush=True)


if __name__ == "__main__":
    main()
