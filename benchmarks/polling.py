"""How quickly a busy farm with 10,000 stored jobs answers 100 polling clients.

python benchmarks/polling.py [--jobs N] [--clients N] [--seconds S] [--cpus N]
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import ENDLESS, scene

TARGET_MS = 100


async def poll(port: int, paths: list[str], pause: float, until: float) -> list[float]:
    """One client, on a bare socket: an HTTP library would cost more than the server does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times = []
    await asyncio.sleep(random.uniform(0, pause))
    while (start := time.perf_counter()) < until:
        writer.write(f"GET {random.choice(paths)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head)
        assert head.startswith(b"HTTP/1.1 200") and length, head
        await reader.readexactly(int(length[1]))
        times.append(time.perf_counter() - start)
        await asyncio.sleep(pause - times[-1])
    writer.close()
    return times


async def measure(port: int, paths: list[str], clients: int, pause: float, seconds: float) -> str:
    until = time.perf_counter() + seconds
    each = await asyncio.gather(*(poll(port, paths, pause, until) for _ in range(clients)))
    ms = sorted(1000 * taken for times in each for taken in times)
    p99 = ms[int(0.99 * len(ms))]
    return (
        f"{len(ms) / seconds:6.0f} /s   median {statistics.median(ms):6.1f} ms   99% {p99:6.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {
        "jobs": 10_000,
        "clients": 100,
        "seconds": 10,
        "cpus": os.cpu_count(),
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=options.cpus) as farm:
        base = scene(640, 480, ENDLESS)
        variants = [{"name": f"item {n}", "set": {"render.seed": n}} for n in range(options.jobs)]
        start = time.perf_counter()
        answer = farm.http.post("/v1/batches", json={"base": base, "variants": variants})
        batch = answer.raise_for_status().json()
        print(f"Submitting {options.jobs:,} variants: {time.perf_counter() - start:.2f} s")
        farm.http.post(f"/v1/batches/{batch['id']}/cancel").raise_for_status()
        running = farm.submit(base)
        if options.cpus:
            wait_for(lambda: farm.job(running)["progress"], "the farm to be busy")

        stored = [f"/v1/jobs/{job}" for job in batch["jobs"]]
        mixed = stored + [f"/v1/jobs/{running}"] * len(stored)
        many, seconds = options.clients, options.seconds
        cases = {
            f"{many} clients, each twice a second": (mixed, many, 0.5, seconds),
            f"{many} clients, with no pause": (mixed, many, 0, seconds),
            "The first page of jobs": (["/v1/jobs"], 1, 0, 1),
            "A search that finds nothing": (["/v1/jobs?search=absent"], 1, 0, 1),
            "A filter by status": (["/v1/jobs?status=failed"], 1, 0, 1),
            "The list of batches": (["/v1/batches"], 1, 0, 1),
        }
        for name, case in cases.items():
            target = f"   (target: 99% under {TARGET_MS} ms)" if case[2] else ""
            print(f"{name:34}{asyncio.run(measure(farm.port, *case))}{target}")


if __name__ == "__main__":
    main()
