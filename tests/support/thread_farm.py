"""The real engine, API, store and renderer in one process, with threads where Ray would be.

It starts in a moment, and lets a test tamper with any call: `farm.pool.tamper` is given the
worker's name, the method, its arguments and a function that makes the real call.
"""

import gc
import pickle
import threading
import traceback
from concurrent.futures import Future
from itertools import count

from fastapi.testclient import TestClient

from rayfarm_service.api import create_app
from rayfarm_service.engine import Engine, Timing
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store
from rayfarm_worker.cluster.actor import RayfarmActor
from rayfarm_worker.cluster.client import NodeInfo
from rayfarm_worker.cluster.messages import Failure, FailureKind
from rayfarm_worker.cluster.versions import versions
from support.farm import FarmRequests

CRASH = Failure(FailureKind.CRASH, "its process crashed")
QUICK = {"tick": 0.02, "nodes": 0.02, "heartbeat": 0.05, "retry": 0.05, "checkpoint": 0.05}
JOIN_INFO = {
    "ray_address": "127.0.0.1:1",
    "cluster_id": "1",
    "attached": False,
    "versions": versions(),
}


class ThreadActor:
    def __init__(self, pool, node):
        self.pool, self.name = pool, node.name
        self.actor = RayfarmActor(node.cpus)
        gc.unfreeze()  # What an actor freezes cannot be freed at exit, and is reported as leaked.
        self.renderer = self.actor._renderer
        self.killed = threading.Event()

    def work(self, method, *arguments):
        future = Future()
        arguments = pickle.loads(pickle.dumps(arguments))

        def call():
            answer = self.pool.tamper(
                self.name, method, arguments, lambda: self.actor.call(method, *arguments)
            )
            future.set_result(CRASH if self.killed.is_set() and self.pool.kills_work else answer)

        thread = threading.Thread(target=call, daemon=True)
        thread.start()
        self.pool.threads.append(thread)
        return future

    control = work

    def kill(self):
        if not self.killed.is_set():
            self.killed.set()
            self.pool.alive.remove(self)
            if self.pool.kills_work:
                self.stop()

    def stop(self):
        for key in list(self.renderer._stops):
            self.renderer.release(key)


class ThreadPool:
    def __init__(self):
        self.members, self.actors, self.alive, self.requests = {}, [], [], []
        self.threads = []
        self.kills_work = True  # If not, a killed actor still delivers its results, late.
        self.tamper = lambda worker, method, arguments, call: call()
        self._ids = count()

    def add(self, name, cpus=1):
        node = NodeInfo(str(next(self._ids)), name, cpus)
        self.members[node.id] = node
        return node

    def nodes(self):
        return list(self.members.values())

    def start_actor(self, node):
        actor = ThreadActor(self, node)
        self.actors.append(actor)
        self.alive.append(actor)
        return actor

    def share(self, value):
        return value

    def request_cores(self, cores):
        self.requests.append(cores)


class ThreadFarm(FarmRequests):
    def __init__(self, folder, workers=("a",), cpus=1, timing=None, **settings):
        self.settings = Settings(data_dir=folder / "data", join_token="join", **settings)
        self.timing = Timing(**QUICK | (timing or {}))
        self.crashes = []
        self.pool = ThreadPool()
        for name in workers:
            self.pool.add(name, cpus)

    def __enter__(self):
        self.store = Store(self.settings)
        self.engine = Engine(self.settings, self.store, self._note_crash, self.timing)
        self.engine.connect(self.pool, JOIN_INFO)
        app = create_app(self.settings, self.store, self.engine)
        self.http = TestClient(app, base_url="http://localhost").__enter__()
        return self

    def __exit__(self, *_):
        self.http.__exit__(None, None, None)
        self.engine.stop()
        self.store.close()
        for actor in self.pool.actors:
            actor.stop()
        while self.pool.threads:
            self.pool.threads.pop().join(timeout=1)
        for actor in self.pool.actors:
            actor.renderer._scratch.remove()
        self.pool.actors.clear()
        self.pool.alive.clear()
        assert not self.crashes, self.crashes[0]

    def restart(self):
        self.__exit__()
        self.__enter__()

    def get(self, path, **parameters):
        assert not self.crashes, self.crashes[0]
        return super().get(path, **parameters)

    def act(self, job_id, action):
        self.http.post(f"/v1/jobs/{job_id}/{action}").raise_for_status()

    def log_of(self, job_id):
        return "\n".join(line.message for line in self.store.jobs.log_lines(job_id))

    def _note_crash(self):
        self.crashes.append(traceback.format_exc())
