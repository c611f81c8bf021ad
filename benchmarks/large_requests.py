"""The longest wait of a poll during each request about a large scene or a large batch.

python benchmarks/large_requests.py [--triangles 1000000] [--variants 10000]
"""

import argparse
import http.client
import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import scene

T = TypeVar("T")


def large_scene(triangles: int) -> dict:
    vertices = np.random.default_rng(0).random((triangles + 2, 3)).round(5)
    faces = np.arange(triangles)[:, None] + np.arange(3)
    mesh = {"type": "mesh", "vertices": vertices.tolist(), "faces": faces.tolist()}
    return scene(8, 8, 1) | {"objects": [mesh]}


def send(farm: Farm, method: str, path: str, body: bytes | None = None) -> bytes:
    return farm.http.request(method, path, content=body, timeout=None).raise_for_status().content


def submit_and_start(farm: Farm, path: str, body: bytes) -> str:
    answer = json.loads(send(farm, "POST", path, body))
    job = answer.get("jobs", [answer["id"]])[0]
    wait_for(lambda: farm.job(job)["status"] != "queued", "the job to start", every=0.2)
    farm.http.post(f"/v1/jobs/{job}/cancel")
    return answer["id"]


def poll_during(farm: Farm, polled: str, title: str, action: Callable[[], T]) -> T:
    connection, waits = http.client.HTTPConnection("127.0.0.1", farm.port), []
    with ThreadPoolExecutor(1) as other:
        began, request = time.perf_counter(), other.submit(action)
        while not request.done():
            started = time.perf_counter()
            connection.request("GET", f"/v1/jobs/{polled}")
            connection.getresponse().read()
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.02)
    polls = f"median poll {np.median(waits):.0f} ms, worst {max(waits):.0f} ms"
    print(f"{title}: {time.perf_counter() - began:.1f} s; {polls}", flush=True)
    return request.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triangles", type=int, default=1_000_000)
    parser.add_argument("--variants", type=int, default=10_000)
    arguments = parser.parse_args()
    variants = [{"name": str(n), "set": {"render.seed": n}} for n in range(arguments.variants)]
    job_body = json.dumps(large_scene(arguments.triangles)).encode()
    batch_body = json.dumps({"base": scene(), "variants": variants}).encode()
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=1) as farm:
        measure = partial(poll_during, farm, farm.finish(farm.submit(scene()))["id"])
        title = f"Submitting a scene of {len(job_body) / 1e6:.0f} MB"
        job = measure(title, partial(submit_and_start, farm, "/v1/jobs", job_body))
        measure("Checking it", partial(send, farm, "POST", "/v1/checks", job_body))
        measure("Reading it back", partial(send, farm, "GET", f"/v1/jobs/{job}/scene"))
        measure("Rerunning it", partial(submit_and_start, farm, f"/v1/jobs/{job}/rerun", b""))
        title = f"Submitting a batch of {arguments.variants:,}"
        batch = measure(title, partial(submit_and_start, farm, "/v1/batches", batch_body))
        measure("Cancelling it", partial(send, farm, "POST", f"/v1/batches/{batch}/cancel"))
        measure("Deleting it", partial(send, farm, "DELETE", f"/v1/batches/{batch}"))


if __name__ == "__main__":
    main()
