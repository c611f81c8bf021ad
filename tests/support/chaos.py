"""Kills and freezes parts of a real farm at random while it renders, and checks every frame."""

import random
import signal
import time
from collections import Counter
from dataclasses import dataclass, field

from rayfarm_core.resources import Asset
from support.farm import ENDED, send, wait_for
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene

ACTOR, RAYLET, HEAD, SERVICE = "ray::RayfarmActor", "raylet/raylet", "gcs_server", "serve.service"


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
    processes = worker.process_tree()
    send(processes, signal.SIGSTOP)
    farm.wait_for_worker(worker.name, "offline")
    send(processes, signal.SIGCONT)


def freeze_actor(farm, worker):
    """Freeze an actor permanently, so that the farm must replace it."""
    frozen = wait_for(lambda: worker.find(ACTOR), "an actor")
    send(frozen, signal.SIGSTOP)
    wait_for(lambda: set(worker.find(ACTOR)) - set(frozen), "another actor")


def freeze_server(farm, worker):
    processes = farm.process_tree()
    send(processes, signal.SIGSTOP)
    time.sleep(3)
    send(processes, signal.SIGCONT)


def kill_service(farm, worker):
    kill(farm, SERVICE)


def kill_head(farm, worker):
    service = farm.find(SERVICE)
    kill(farm, HEAD)
    wait_for(lambda: set(farm.find(SERVICE)) - set(service), "another service")


def kill_server(farm, worker):
    farm.kill()
    farm.start()


FAULTS = [
    kill_actor,
    kill_raylet,
    kill_worker,
    stop_worker,
    freeze_worker,
    freeze_actor,
    freeze_server,
    kill_service,
    kill_head,
    kill_server,
]


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)
    jobs: int = 0
    frames: int = 0
    wrong: list = field(default_factory=list)  # The jobs that differ from an undisturbed render.


def run_chaos(farm, faults, seed, *, samples=96, tell=lambda fault: None):
    """Inject each of `faults`, in a random order, while a job is rendering on the victim."""
    rng = random.Random(seed)
    workers = [farm.add_worker(name, wait=False) for name in ("north", "south")]
    model = farm.folder / "part.obj"
    model.write_bytes(TETRAHEDRON)
    sha256 = farm.upload(TETRAHEDRON)
    documents = [
        scene(256, 192, samples, model=sha256),
        scene(32, 24, samples, frames=24, model=sha256),
    ]
    expected = [rendered_here(each, {"part.obj": Asset(sha256, model)}) for each in documents]
    outcome, pending = Outcome(), {}

    def collect():
        for job, which in list(pending.items()):
            if (found := farm.job(job))["status"] in ENDED:
                frames = rendered_by(farm, job)
                outcome.jobs += 1
                outcome.frames += len(frames)
                if found["status"] != "succeeded" or frames != expected[which]:
                    outcome.wrong.append(found)
                del pending[job]

    def is_rendering(worker):
        collect()
        while len(pending) < 3:
            which = rng.randrange(len(documents))
            pending[farm.submit(documents[which])] = which
        tiles = (tile for job in pending for tile in farm.get(f"/v1/jobs/{job}/tiles")["items"])
        return any(tile["worker"] == worker.name for tile in tiles)

    schedule = [(fault, rng.choice(workers), rng.uniform(0, 0.3)) for fault in faults]
    rng.shuffle(schedule)
    for fault, worker, delay in schedule:
        farm.wait_for_worker(worker.name)
        wait_for(lambda worker=worker: is_rendering(worker), f"work on {worker.name}")
        time.sleep(delay)
        tell(fault.__name__)
        actors = worker.find(ACTOR)
        fault(farm, worker)
        outcome.faults[fault.__name__] += 1
        if fault is not freeze_server:
            wait_for(lambda w=worker, old=actors: set(w.find(ACTOR)) - set(old), "a new actor")
    wait_for(lambda: collect() or not pending, "the last jobs", every=0.3)
    return outcome
