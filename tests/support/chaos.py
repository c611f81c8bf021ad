"""Kills, freezes and damages parts of a real farm while it renders, and checks every frame."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from rayfarm_core.resources import Asset
from support.damage import film_file, zero_block
from support.farm import ENDED, send, wait_for
from support.farm_scenes import ENDLESS, TETRAHEDRON, rendered_by, rendered_here, scene
from support.small_disk import fill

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
    document = scene(256, 192, 256)
    job = farm.submit(document, priority=100)
    film = farm.data_dir / "work" / job / "1/film"
    wait_for(lambda: film.exists() and film.stat().st_size, "pixels on disk", every=0.005)
    with frozen(farm):
        for path in farm.data_dir.glob("work/*/*/film"):
            if path.stat().st_size and not is_being_stored(path):
                with path.open("r+b") as file:
                    file.write(os.urandom(4096))
    # There is no restart if the damage hit tiles that were not written yet, or were in flight.
    warnings = farm.finish(job)["warnings"]
    assert rendered_by(farm, job) == rendered_here(document)
    return len(warnings)


def is_being_stored(film):
    """From then on damage is to a finished film, which `damage_film` covers."""
    return film.stat().st_nlink > 1 or film.with_name("finished").exists()


def kill_server_and_damage_checkpoints(farm, worker):
    """Pausing makes the checkpoint, which the short frames here seldom live to get."""
    job = farm.submit(scene(samples=ENDLESS), priority=100)
    wait_for(lambda: farm.job(job)["progress"], "progress")
    farm.http.post(f"/v1/jobs/{job}/pause").raise_for_status()
    wait_for((farm.data_dir / "work" / job / "1/checkpoint.npz").exists, "a checkpoint")
    farm.kill()
    for path in farm.data_dir.glob("work/*/*/*"):
        if path.name in ("film", "slots") and path.stat().st_nlink == 1:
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
    zero_block(film_file(farm.data_dir, job), 30_000)
    answer = farm.http.get(f"/v1/jobs/{job}/image")
    assert answer.status_code == 500 and f"frame 1 of job {job}" in answer.text, answer
    extension = farm.http.post(f"/v1/jobs/{job}/extend", json={"samples": 8}).json()["id"]
    assert rendered_by(farm, farm.finish(extension)["id"]) == rendered_here(scene(samples=8))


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
    time.sleep(3)
    farm.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    fill(farm.data_dir)
    farm.http.delete(f"/v1/jobs/{job}").raise_for_status()
    (farm.data_dir / "filler").unlink()
    wait_for(lambda: farm.http.get("/readyz").is_success, "the farm to be ready")


# These leave the worker's actor running.
SERVER_FAULTS = [freeze_server, damage_checkpoints, damage_film, damage_asset, fill_disk]
FAULTS = [
    kill_actor,
    kill_raylet,
    kill_worker,
    stop_worker,
    freeze_worker,
    hang_node,
    freeze_actor,
    kill_service,
    kill_head,
    kill_server,
    kill_server_and_damage_checkpoints,
    *SERVER_FAULTS,
]


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)
    jobs: int = 0
    frames: int = 0
    restarts: int = 0  # Of frames whose checkpoints were damaged.
    wrong: list = field(default_factory=list)  # The jobs that differ from an undisturbed render.


def has_new_actor(worker, old_actors):
    assert worker.running, f"{worker.name} ended with status {worker.process.returncode}"
    return set(worker.find(ACTOR)) - set(old_actors)


def run_chaos(farm, faults, seed, *, samples=96, tell=lambda fault: None):
    """Inject each of `faults`, in a random order, while a job is rendering on the victim.

    A fault that submits a job of its own checks it, and returns how often its frame restarted.
    """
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
                outcome.restarts += sum("is damaged" in text for text in found["warnings"])
                if found["status"] != "succeeded" or frames != expected[which]:
                    outcome.wrong.append(found)
                del pending[job]
                farm.http.delete(f"/v1/jobs/{job}").raise_for_status()  # The disk may be small.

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
        outcome.restarts += fault(farm, worker) or 0
        outcome.faults[fault.__name__] += 1
        if fault not in SERVER_FAULTS:
            wait_for(partial(has_new_actor, worker, actors), "a new actor")
    wait_for(lambda: collect() or not pending, "the last jobs", every=0.3)
    return outcome
