"""How long a poll takes while the farm is busy, many jobs are stored and many clients poll.

python benchmarks/polling.py [--jobs 10000] [--clients 100] [--seconds 30] [--interval 0.25]
"""

import argparse
import http.client
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import ENDLESS, scene


def store_jobs(farm: Farm, count: int, *, cancel: bool) -> list[str]:
    variants = [{"name": f"v{seed}", "set": {"render.seed": seed}} for seed in range(count)]
    answer = farm.http.post("/v1/batches", json={"base": scene(), "variants": variants})
    batch = answer.raise_for_status().json()
    if cancel:
        farm.http.post(f"/v1/batches/{batch['id']}/cancel").raise_for_status()
    return batch["jobs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000, help="half queued, half ended")
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--interval", type=float, default=0.25, help="between a client's polls")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder)) as farm:
        running = farm.submit(scene(1920, 1080, ENDLESS))
        wait_for(lambda: farm.job(running)["progress"], "the farm to be busy")
        stored = store_jobs(farm, arguments.jobs // 2, cancel=True)
        stored += store_jobs(farm, arguments.jobs // 2, cancel=False)
        end = time.monotonic() + arguments.seconds

        def poll(client: int) -> list[float]:
            generator, waits = random.Random(client), []
            connection = http.client.HTTPConnection("127.0.0.1", farm.port)
            while time.monotonic() < end:
                time.sleep(generator.uniform(0, 2 * arguments.interval))
                job = running if client % 2 else generator.choice(stored)
                started = time.perf_counter()
                connection.request("GET", f"/v1/jobs/{job}")
                answer = connection.getresponse()
                answer.read()
                waits.append(1000 * (time.perf_counter() - started))
                if answer.status != 200:
                    raise RuntimeError(f"A poll was answered with {answer.status}")
            return waits

        with ThreadPoolExecutor(arguments.clients) as clients:
            waits = [wait for each in clients.map(poll, range(arguments.clients)) for wait in each]
    percentiles = statistics.quantiles(waits, n=100)
    print(f"{len(waits):,} polls by {arguments.clients} clients, with {len(stored):,} jobs stored")
    print(f"median {percentiles[49]:.1f} ms, 99th {percentiles[98]:.1f} ms")


if __name__ == "__main__":
    main()
