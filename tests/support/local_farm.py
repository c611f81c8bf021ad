"""A farm without Ray, for testing the API. It renders only when a test tells it to.

Its pixels are random numbers, so that these tests need no compiled kernel.
"""

from concurrent.futures import Future
from contextlib import ExitStack

import numpy as np

from rayfarm_core.converters.uploads import convert_upload
from rayfarm_core.errors import InputError
from rayfarm_core.film import Film, FilmInfo, Rect
from rayfarm_core.film.buffers import File
from rayfarm_core.film.channels import pixel_dtype
from rayfarm_core.film.stored import file_buffers, finalize
from rayfarm_core.resources import Asset
from rayfarm_core.scene import parse
from rayfarm_service.farm import LiveStatus, Worker
from rayfarm_service.store import Status
from rayfarm_service.store.records import asset_key


def fake_colors(width, height, frame=1, seed=0):
    """The linear colours of a frame."""
    return np.random.default_rng([frame, seed]).random((height, width, 3), np.float32) / 2


def write_film(path, render, frame):
    image = render.crop or render
    region = Rect(0, 0, image.width, image.height)
    dtypes = {"pixels": pixel_dtype(render, shadow_catcher=False)}
    pixels = np.zeros((image.height, image.width), dtypes["pixels"])
    pixels["count"] = render.samples
    colors = fake_colors(image.width, image.height, frame, render.seed)
    pixels["radiance"] = colors.astype(float) * render.samples
    path.touch()
    file = File(path, writable=True)
    file_buffers(file, region, dtypes)["pixels"].write(region, pixels)
    size = (render.width, render.height)
    finalize(file, FilmInfo(size, region, render.samples, passes=render.passes), dtypes)
    file.close()


class LocalFarm:
    def __init__(self, store):
        self.store = store
        self.woken = []
        self.released = []
        self.evicted = []
        self.state = {}  # A job's id to its Live.
        self.machines = {"ada": Worker("ada", 4, "ready", failures=1, last_failure="secret.glb")}
        self.cluster = {"address": "127.0.0.1:1"}

    def render(self, job_id, frames=None):
        """Finish these frames, or else all that are left and then the job."""
        self.store.jobs.transition(job_id, Status.RUNNING)
        scene = parse(self.store.jobs.stored_spec(job_id).unpack()["scene"])
        for number in frames or scene.frames:
            with self.store.blobs.staged() as path:
                write_film(path, scene.render, number)
                about = {
                    "samples": scene.render.samples,
                    "report": {"objects": {1: f"ball {number}"}},
                }
                self.store.frames.add(job_id, number, path, **about, move=True)
        if not frames:
            self.store.jobs.transition(job_id, Status.SUCCEEDED)

    def wake(self, job_ids):
        self.woken += job_ids

    def release(self, job_ids):
        self.released += job_ids

    def live(self, job):
        return self.state.get(job.id, LiveStatus(waiting="No worker has joined."))

    def preview(self, job_id, max_size):
        if job_id not in self.state:
            return None
        with self.store.blobs.staged() as path:
            render = parse(self.store.jobs.stored_spec(job_id).unpack()["scene"]).render
            write_film(path, render, self.state[job_id].frame)
            return Film.open(path)

    def list_references(self, assets, models):
        return None

    def check(self, sha256s, scene_json, variants):
        return None

    def convert(self, file, assets):
        """Convert as a worker would, in a real subprocess."""
        future = Future()
        with ExitStack() as stack:
            local = {
                name: Asset(sha256, stack.enter_context(self.store.blobs.local(asset_key(sha256))))
                for name, sha256 in assets.items()
            }
            try:
                future.set_result(convert_upload(file, local))
            except InputError as error:
                future.set_exception(error)
        return future

    def estimate(self, sha256s, scene_json, variants, total):
        return None

    def workers(self):
        return list(self.machines.values())

    def drain(self, name, draining):
        self.machines[name] = Worker(name, 4, "draining" if draining else "ready")

    def has_node(self, node_id):
        return False

    def join_info(self):
        return self.cluster

    def evict_assets(self, sha256s):
        self.evicted += sha256s

    def metrics(self):
        return []
