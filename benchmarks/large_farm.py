"""How busy one server keeps 80 machines of 64 cores, and what that costs it.

python benchmarks/large_farm.py [frame] [animation] [control] [--guided] [--caustics]

Real: HTTP, the engine, the scheduler, plans, checkpoints, the database, the blob store, and Ray
with every message and pixel that it carries. Simulated: the machines (harness/pretend_workers.py).
They need about half a core, and whenever they or the server wait for one, simulated cores go idle.
So run this on a quiet computer. The animation needs 5 GB of disk.
"""

import argparse
import gc
import os
import secrets
import statistics
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rayfarm_core.interpreter import tune_interpreter
from rayfarm_service.api import create_app
from rayfarm_service.engine import Engine
from rayfarm_service.logs import configure_logging
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store
from rayfarm_worker.node import Node, NodeSpec
from rayfarm_worker.ray_env import ray_variables
from support.api import served
from support.farm import FarmRequests, wait_for
from support.farm_scenes import ENDLESS, scene

WARM_UP_SECONDS = 10  # Of the animation, before it is measured.


class Reading(NamedTuple):
    time: float
    server_seconds: float
    ray_seconds: float
    network_bytes: int
    counts: Counter[str]


class PretendFarm(FarmRequests):
    def __init__(self, http: Any, pool: Any, cores: int) -> None:
        self.http, self._pool, self.cores = http, pool, cores
        children = psutil.Process().children(recursive=True)
        self._ray = [each for each in children if each.name() in ("gcs_server", "raylet")]

    def read(self) -> Reading:
        counts = self._pool.actor.counts.remote().future().result()
        ray_seconds = sum(sum(process.cpu_times()[:2]) for process in self._ray)
        network = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        return Reading(time.time(), time.process_time(), ray_seconds, network, counts)

    def tasks(self, since: float) -> np.ndarray:
        """Rows of each task's start, end and cores."""
        tasks = np.array(self._pool.actor.busy.remote().future().result())
        return tasks[tasks[:, 1] > since]

    def busy(self, tasks: np.ndarray, start: float, end: float) -> float:
        starts, ends, cores = tasks.T
        overlaps = np.minimum(ends, end) - np.maximum(starts, start)
        return float(overlaps.clip(0) @ cores) / (end - start) / self.cores

    def print_costs(self, first: Reading, last: Reading) -> None:
        seconds, server, ray, network, counts = (b - a for a, b in zip(first, last, strict=True))
        up, down = (counts[f"bytes {way} the server"] / seconds / 1e6 for way in ("to", "from"))
        tasks, starts = self.tasks(first.time), np.arange(first.time, last.time)
        shares = (f"{100 * self.busy(tasks, start, start + 1):.0f}" for start in starts)
        print("  % busy in each second:", *shares)
        print(f"  The server: {server / seconds:.2f} cores, and Ray's head {ray / seconds:.2f}")
        print(f"  {counts['calls'] / seconds:.0f} calls/s, {counts['tasks'] / seconds:.0f} tasks/s")
        print(
            f"  Network: {network / seconds / 1e6:.1f} MB/s both ways; "
            f"pixels: {up:.1f} MB/s in, {down:.1f} MB/s out"
        )


def integrator(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"guiding": arguments.guided or "auto", "caustics": arguments.caustics or "auto"}


def frame(farm: PretendFarm, arguments: argparse.Namespace) -> None:
    from harness.pretend_workers import PATH_SECONDS

    samples = round(arguments.seconds * farm.cores / (3840 * 2160 * PATH_SECONDS))
    print(f"A 3840 x 2160 frame of {samples:,} samples")
    first = farm.read()
    farm.finish(farm.submit(scene(3840, 2160, samples, integrator=integrator(arguments))))
    last, tasks = farm.read(), farm.tasks(first.time)
    for what, start, end in (
        ("the first task to the last", tasks[:, 0].min(), tasks[:, 1].max()),
        ("submitted to stored", first.time, last.time),
    ):
        print(f"  {farm.busy(tasks, start, end):.1%} busy over the {end - start:.1f} s from {what}")
    farm.print_costs(first, last)


def animation(farm: PretendFarm, arguments: argparse.Namespace) -> None:
    width, height, samples = arguments.animation
    print(f"1,000 frames of {width} x {height} and {samples:,} samples")
    job = farm.submit(scene(width, height, samples, frames=1000, integrator=integrator(arguments)))
    time.sleep(WARM_UP_SECONDS)
    first, before = farm.read(), farm.job(job)["frames_done"]
    stored = farm.get(f"/v1/jobs/{job}", wait=arguments.seconds)["frames_done"] - before
    last = farm.read()
    busy = farm.busy(farm.tasks(first.time), first.time, last.time)
    seconds = last.time - first.time
    print(f"  {busy:.1%} busy over {seconds:.0f} s, in which {stored} frames were stored")
    farm.print_costs(first, last)
    farm.http.delete(f"/v1/jobs/{job}").raise_for_status()


def control(farm: PretendFarm, _: argparse.Namespace) -> None:
    print("While a 3840 x 2160 frame fills the farm (median and worst of 3)")
    urgent, cancel = [], []
    for _round in range(3):
        job = farm.submit(scene(3840, 2160, ENDLESS))
        time.sleep(5)
        started = time.perf_counter()
        farm.finish(farm.submit(scene(160, 120, samples=16), priority=90))
        urgent.append(time.perf_counter() - started)
        started = time.perf_counter()
        farm.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
        wait_for(lambda: not any(each["busy"] for each in farm.machines().values()))
        cancel.append(time.perf_counter() - started)
    for what, times in (("A small urgent job", urgent), ("Cores free after a cancel", cancel)):
        print(f"  {what}: {statistics.median(times):.2f} s, {max(times):.2f} s")


@contextmanager
def pretend_farm(arguments: argparse.Namespace) -> Iterator[PretendFarm]:
    """The server is this process, so the few requests of the benchmark count against it."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=arguments.folder))
        os.environ["PYTHONPATH"] = str(Path(__file__).absolute().parent)  # For Ray's actor.
        node = Node(NodeSpec("head", 0, "127.0.0.1"), secrets.token_hex())
        stack.callback(node.stop)
        stack.callback(lambda: node.alive or print(f"Ray's head has ended: {node.failure}"))
        os.environ.update(ray_variables(node.token_file))
        from harness.pretend_workers import PretendPool  # Ray reads its variables on import.

        cluster = wait_for(lambda: node.cluster, "Ray's head")
        pool = PretendPool(cluster, arguments.machines, arguments.cores, arguments.load_seconds)
        stack.callback(pool.disconnect)
        settings = Settings(data_dir=Path(folder), log_level="warning")
        configure_logging(settings)
        store = Store(settings)
        stack.callback(store.close)
        engine = Engine(settings, store, on_crash=traceback.print_exc)
        stack.callback(engine.stop)
        engine.connect(pool, {})
        http = stack.enter_context(served(create_app(settings, store, engine)))
        wait_for(lambda: all(worker.status == "ready" for worker in engine.workers()), "workers")
        farm = PretendFarm(http, pool, arguments.machines * arguments.cores)
        farm.finish(farm.submit(scene()))
        tune_interpreter()
        stack.callback(gc.unfreeze)  # Or OpenImageIO reports leaks at the exit.
        yield farm


def main() -> None:
    cases = {case.__name__: case for case in (frame, animation, control)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), metavar="CASE")
    parser.add_argument("--seconds", type=float, default=30, help="of rendering, in each case")
    parser.add_argument("--guided", action="store_true", help="as for a scene with hard light")
    parser.add_argument("--caustics", action="store_true", help="as for one with sunlit glass")
    parser.add_argument("--machines", type=int, default=80)
    parser.add_argument("--cores", type=int, default=64)
    parser.add_argument("--load-seconds", type=float, default=0.5, help="of a frame on a machine")
    parser.add_argument(
        "--animation", type=int, nargs=3, default=(1920, 1080, 1024), metavar=("W", "H", "SAMPLES")
    )
    parser.add_argument("--folder", type=Path, help="for the server's data")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    with pretend_farm(arguments) as farm:
        print(f"{arguments.machines} pretend machines of {arguments.cores} cores")
        for name in arguments.cases:
            cases[name](farm, arguments)


if __name__ == "__main__":
    main()
