"""Kills, freezes and damages parts of a real farm while it renders, and checks every frame."""

import functools
import math
import os
import random
import signal
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle

from support.chaos_workloads import digests_of, plain_workloads
from support.damage import film_file, zero_block
from support.farm import ENDED, send, wait_for
from support.farm_scenes import ENDLESS, TETRAHEDRON, rendered_by, rendered_here, scene
from support.small_disk import fill

ACTOR, RAYLET, HEAD, SERVICE = "ray::RayfarmActor", "raylet/raylet", "gcs_server", "serve.service"


STALL_SECONDS = 0.15  # Too short for any timeout, but results come late and out of order.


@functools.cache
def undisturbed(*size, **render):
    return rendered_here(scene(*size, **render))


def kill(command, text):
    send(wait_for(lambda: command.find(text), text), signal.SIGKILL)


def kill_actor(farm, worker):
    kill(worker, ACTOR)


def kill_raylet(farm, worker):
    kill(worker, RAYLET)


def kill_worker(farm, worker):
    worker.kill()
    worker.launch()


def stop_worker(farm, worker):
    assert worker.stop() == 0
    worker.launch()


def freeze_worker(farm, worker):
    """Freeze a worker until the farm marks it offline."""
    with frozen(worker):
        farm.wait_for_worker(worker.name, "offline")


def hang_node(farm, worker):
    """Leave a node's process running, although Ray has declared the node dead."""
    send(worker.find("ray_node"), signal.SIGSTOP)
    kill(worker, RAYLET)


def freeze_actor(farm, worker):
    """Freeze an actor permanently, so that the farm must replace it."""
    stopped = wait_for(lambda: worker.find(ACTOR), "an actor")
    send(stopped, signal.SIGSTOP)
    wait_for(lambda: set(worker.find(ACTOR)) - set(stopped), "another actor")


@contextmanager
def frozen(command):
    processes = command.process_tree()
    send(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        send(processes, signal.SIGCONT)


def freeze_server(farm, worker):
    with frozen(farm):
        time.sleep(3)


def stall_worker(farm, worker):
    with frozen(worker):
        time.sleep(STALL_SECONDS)


def stall_server(farm, worker):
    with frozen(farm):
        time.sleep(STALL_SECONDS)


def drop_tasks(farm, worker):
    """Pause and resume the running jobs: their tasks in flight and their kept sums are lost."""
    running = farm.get("/v1/jobs", status="running")["items"]
    for action in ("pause", "resume"):
        for job in running:
            answer = farm.http.post(f"/v1/jobs/{job['id']}/{action}")
            assert answer.is_success or farm.job(job["id"])["status"] in ENDED, answer.text
        time.sleep(STALL_SECONDS / 3)


def kill_service(farm, worker):
    kill(farm, SERVICE)


def kill_head(farm, worker):
    service = farm.find(SERVICE)
    kill(farm, HEAD)
    wait_for(lambda: set(farm.find(SERVICE)) - set(service), "another service")


def kill_server(farm, worker):
    farm.kill()
    farm.start()


def damage_checkpoints(farm, worker):
    """Overwrite the first pixels of a frame in progress, and of any others that have some."""
    job = farm.submit(scene(128, 96, 64), priority=100)
    film = farm.data_dir / "work" / job / "1/film"
    stored = farm.data_dir / "blobs/jobs" / job
    wait_for(lambda: size_of(film) or stored.exists(), "pixels on disk", every=0.005)
    with frozen(farm):
        for path in farm.data_dir.glob("work/*/*/film"):
            if path.stat().st_size:
                with path.open("r+b") as file:
                    file.write(os.urandom(4096))
    # There is no restart if the damage hit tiles that were not written yet, or were in flight.
    warnings = farm.finish(job)["warnings"]
    assert rendered_by(farm, job) == undisturbed(128, 96, 64)
    return len(warnings)


def size_of(path):
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def kill_server_and_damage_checkpoints(farm, worker):
    """Pausing makes the checkpoint, which the short frames here seldom live to get."""
    job = farm.submit(scene(samples=ENDLESS), priority=100)
    wait_for(lambda: farm.job(job)["progress"], "progress")
    farm.http.post(f"/v1/jobs/{job}/pause").raise_for_status()
    wait_for((farm.data_dir / "work" / job / "1/checkpoint.npz").exists, "a checkpoint")
    farm.kill()
    for path in farm.data_dir.glob("work/*/*/*"):
        if path.name in ("film", "slots"):
            path.write_bytes(bytes(path.stat().st_size))
    farm.start()
    farm.http.post(f"/v1/jobs/{job}/finish").raise_for_status()
    assert "checkpoint is damaged" in farm.finish(job)["warnings"][0]
    samples = farm.get(f"/v1/jobs/{job}/frames/1")["samples"]
    assert rendered_by(farm, job) == rendered_here(scene(samples=samples))
    return 1


def damage_film(farm, worker):
    """The download must be refused by name, and an extension must still get the right pixels."""
    job = farm.finish(farm.submit(scene(), priority=100))["id"]
    zero_block(film_file(farm.data_dir, job))
    answer = farm.http.get(f"/v1/jobs/{job}/image")
    assert answer.status_code == 500 and f"frame 1 of job {job}" in answer.text, answer
    extension = farm.http.post(f"/v1/jobs/{job}/extend", json={"samples": 8}).json()["id"]
    assert rendered_by(farm, farm.finish(extension)["id"]) == undisturbed(samples=8)


def damage_asset(farm, worker):
    """The farm must ask for the file again."""
    model = TETRAHEDRON + b"# " + os.urandom(8).hex().encode()
    sha256 = farm.upload(model)
    zero_block(farm.data_dir / "blobs/assets" / sha256, 9)
    answer = farm.http.post("/v1/assets/missing", json={"sha256": [sha256]})
    assert answer.json()["missing"] == [sha256]
    farm.finish(farm.submit(scene(model=farm.upload(model)), priority=100))


def fill_disk(farm, worker):
    """For a farm on a small disk of its own. Meanwhile a job must be cancelled and deleted."""
    job = farm.submit(scene(samples=ENDLESS), priority=0)

    def is_refusing():  # Finished frames and caches give space back, which the filler takes too.
        fill(farm.data_dir)
        return farm.http.get("/readyz").status_code == 503

    wait_for(is_refusing, "/readyz to report the full disk")
    time.sleep(1.5)  # Longer than the engine's period for retries.
    farm.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    fill(farm.data_dir)
    farm.http.delete(f"/v1/jobs/{job}").raise_for_status()
    (farm.data_dir / "filler").unlink()
    wait_for(lambda: farm.http.get("/readyz").is_success, "the farm to be ready")


# These leave the worker's actor running.
KEEP_THE_ACTOR = [
    *(stall_worker, stall_server, freeze_server, drop_tasks),
    *(damage_checkpoints, damage_film, damage_asset, fill_disk),
]
# How many of each there are in 100 faults. Those that restart Ray's processes cost the most.
FAULTS = {
    kill_actor: 10,
    kill_raylet: 1,
    kill_worker: 1,
    stop_worker: 1,
    freeze_worker: 1,
    hang_node: 1,
    freeze_actor: 1,
    kill_service: 2,
    kill_head: 1,
    kill_server: 1,
    kill_server_and_damage_checkpoints: 1,
    freeze_server: 1,
    fill_disk: 2,
    damage_checkpoints: 12,
    damage_film: 6,
    damage_asset: 4,
    drop_tasks: 26,
    stall_worker: 16,
    stall_server: 12,
}


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)
    hit: Counter = field(default_factory=Counter)  # Faults, by the workload on their victim.
    jobs: int = 0
    frames: int = 0
    restarts: int = 0  # Of frames whose checkpoints were damaged.
    wrong: list = field(default_factory=list)  # The jobs that differ from an undisturbed render.


class Traffic:
    """Keeps some jobs on the farm, and compares each that ends with an undisturbed render."""

    def __init__(self, farm, workloads, outcome):
        self._farm, self._outcome = farm, outcome
        self._workloads, self.pending = cycle(workloads), {}
        for path in {path for each in workloads for path in each.files.values()}:
            farm.upload(path.read_bytes())

    def collect(self):
        farm, outcome = self._farm, self._outcome
        for job, workload in list(self.pending.items()):
            if (found := farm.job(job))["status"] in ENDED:
                frames = digests_of(rendered_by(farm, job))
                outcome.jobs += 1
                outcome.frames += len(frames)
                outcome.restarts += sum("is damaged" in text for text in found["warnings"])
                if found["status"] != "succeeded" or frames != workload.digests:
                    outcome.wrong.append(found)
                del self.pending[job]
                farm.http.delete(f"/v1/jobs/{job}").raise_for_status()  # The disk may be small.

    def workload_on(self, worker):
        """Top the jobs up, and return the name of one that the worker has a task of, if any."""
        self.collect()
        while len(self.pending) < 3:
            workload = next(self._workloads)
            self.pending[self._farm.submit(workload.document, name=workload.name)] = workload
        for job, workload in self.pending.items():
            tiles = self._farm.get(f"/v1/jobs/{job}/tiles")["items"]
            if any(tile["worker"] == worker.name for tile in tiles):
                return workload.name
        return None


def has_new_actor(worker, old_actors):
    assert worker.running, f"{worker.name} ended with status {worker.process.returncode}"
    return set(worker.find(ACTOR)) - set(old_actors)


def run_chaos(farm, faults, seed, *, workloads=None, deadline=math.inf, tell=lambda fault: None):
    """Inject each of `faults`, in a random order, while a job is rendering on the victim.

    None is injected after `deadline`, a Unix time. A fault that submits a job of its own checks
    it, and returns how often its frame restarted.
    """
    rng, outcome = random.Random(seed), Outcome()
    # One takes tasks of a single core, and the other shares each task between two.
    workers = [farm.add_worker(f"cores-{cpus}", cpus=cpus, wait=False) for cpus in (1, 2)]
    workloads = workloads or plain_workloads(farm.folder)
    traffic = Traffic(farm, rng.sample(workloads, len(workloads)), outcome)

    def choose_victim():
        """Return a worker that is rendering, and what it renders."""
        shuffled = rng.sample(workers, len(workers))
        return next(((w, name) for w in shuffled if (name := traffic.workload_on(w))), None)

    for fault in rng.sample(faults, len(faults)):
        if time.time() > deadline:
            break
        worker, workload = wait_for(choose_victim, "a worker to render")
        time.sleep(rng.uniform(0, 0.1))
        tell(fault.__name__)
        actors = worker.find(ACTOR)
        outcome.restarts += fault(farm, worker) or 0
        outcome.faults[fault.__name__] += 1
        outcome.hit[workload] += 1
        if fault not in KEEP_THE_ACTOR:
            wait_for(partial(has_new_actor, worker, actors), "a new actor")
            farm.wait_for_worker(worker.name)
    wait_for(lambda: traffic.collect() or not traffic.pending, "the last jobs", every=0.3)
    return outcome
