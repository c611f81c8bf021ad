"""The longest wait of a poll while the server takes in a large scene, and then a large batch.

python benchmarks/large_requests.py [--triangles 1000000] [--variants 10000]
"""

import argparse
import http.client
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm, wait_for
from support.farm_scenes import scene


def large_scene(triangles: int) -> dict:
    vertices = np.random.default_rng(0).random((triangles + 2, 3)).round(5)
    faces = np.arange(triangles)[:, None] + np.arange(3)
    mesh = {"type": "mesh", "vertices": vertices.tolist(), "faces": faces.tolist()}
    return scene(8, 8, 1) | {"objects": [mesh]}


def submit_and_start(farm: Farm, path: str, body: bytes) -> None:
    answer = farm.http.post(path, content=body, timeout=None).raise_for_status().json()
    job = answer.get("jobs", [answer["id"]])[0]
    wait_for(lambda: farm.job(job)["status"] != "queued", "the job to start", every=0.2)
    farm.http.post(f"/v1/jobs/{job}/cancel")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triangles", type=int, default=1_000_000)
    parser.add_argument("--variants", type=int, default=10_000)
    arguments = parser.parse_args()
    variants = [{"name": str(n), "set": {"render.seed": n}} for n in range(arguments.variants)]
    bodies = {
        "/v1/jobs": json.dumps(large_scene(arguments.triangles)).encode(),
        "/v1/batches": json.dumps({"base": scene(), "variants": variants}).encode(),
    }
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=1) as farm:
        polled = farm.finish(farm.submit(scene()))["id"]
        connection = http.client.HTTPConnection("127.0.0.1", farm.port)
        for path, body in bodies.items():
            with ThreadPoolExecutor(1) as other:
                request, waits = other.submit(submit_and_start, farm, path, body), []
                while not request.done():
                    started = time.perf_counter()
                    connection.request("GET", f"/v1/jobs/{polled}")
                    connection.getresponse().read()
                    waits.append(1000 * (time.perf_counter() - started))
                    time.sleep(0.02)
                request.result()
            median, worst = np.median(waits), max(waits)
            print(
                f"{len(body) / 1e6:.1f} MB to {path}: {len(waits)} polls, "
                f"median {median:.0f} ms, worst {worst:.0f} ms"
            )


if __name__ == "__main__":
    main()
