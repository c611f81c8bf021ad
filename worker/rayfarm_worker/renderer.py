"""What an actor does: load frames and run their tasks, on many threads. It loads numba, not Ray."""

import json
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from rayfarm_core import launch
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError
from rayfarm_core.plan import Task
from rayfarm_core.plan.run import run_task
from rayfarm_core.resources import Asset
from rayfarm_core.scene import Mesh, Scene, parse
from rayfarm_core.scene.objects import walk
from rayfarm_worker.assets import AssetFolder
from rayfarm_worker.limits import cache_limits
from rayfarm_worker.messages import Done, Failure, Fault, Health, Loaded, MissingAssets, Order
from rayfarm_worker.node import DRAIN_REQUEST, DRAINED, FOLDER_VARIABLE
from rayfarm_worker.processes import without_collecting
from rayfarm_worker.scratch import Scratch, assets_parent
from rayfarm_worker.traces import Traces
from rayfarm_worker.versions import versions

_PARSED_BYTES_PER_JSON_BYTE = 4
_FRAMES_ALWAYS_KEPT = 2


class _Frame(NamedTuple):
    built: launch.CompiledScene
    stop: launch.StopFlag


class Renderer:
    def __init__(self, cores: int) -> None:
        limits = cache_limits()
        self._cache = Cache(limits.memory_bytes)
        self._traces = Traces(self._cache)
        self._scratch = Scratch(assets_parent())
        self._assets = AssetFolder(self._scratch.path, limits.disk_bytes)
        self._threads = cores
        self._cores = threading.Semaphore(cores)
        self._frames: OrderedDict[str, _Frame] = OrderedDict()  # Least recently used first.
        self._stops: dict[str, launch.StopFlag] = {}
        self._lock = threading.Lock()
        self._versions = versions()
        self._compiling = not launch.kernels_are_compiled()
        folder = os.environ.get(FOLDER_VARIABLE)  # Unset on a node that we did not start.
        self._node_folder = Path(folder) if folder else None

    def warm_up(self) -> None:
        launch.warm_up()
        self._compiling = False

    def health(self) -> Health:
        leaving = bool(self._node_folder and (self._node_folder / DRAIN_REQUEST).exists())
        return Health(self._versions, self._compiling, leaving)

    def dismiss(self) -> None:
        """Tell `rayfarm worker` that the service has all its results."""
        if self._node_folder:
            (self._node_folder / DRAINED).touch()

    def load(self, order: Order, scene_json: bytes) -> Loaded | MissingAssets:
        sha256s = set(order.assets.values())
        self._assets.forget_vanished(sha256s)
        if missing := self._assets.claim(order.key, sha256s):
            return MissingAssets(missing)
        started = time.monotonic()
        assets = {name: Asset(sha, self._assets.path(sha)) for name, sha in order.assets.items()}
        try:
            with self._traces.loading(order.job) as cache:
                scene = self._parse(order, scene_json)
                world, report = assemble(scene, order.frame, assets, cache)
                _check_triangles(world, order.max_triangles)
                # One tree may hold both inline meshes and models.
                cache.marks_everything = any(isinstance(o, Mesh) for _, o in walk(scene.objects))
                built = launch.compile_scene(world, cache)
        finally:
            self.forget([sha256 for sha256 in sha256s if sha256 not in self._assets])
        self._keep(order.key, built)
        warnings = [*report.warnings, *built.warnings]
        seconds = time.monotonic() - started
        return Loaded(world.render, scene.has_shadow_catcher, report, warnings, seconds)

    def run(self, key: str, task: Task, shared: Any, express: bool) -> Done | Failure:
        with nullcontext() if express else self._cores:
            with self._lock:
                if key not in self._frames:
                    return Failure(Fault.NOT_LOADED)
                self._frames.move_to_end(key)
                built, stop = self._frames[key]
            started = time.monotonic()
            try:
                result = run_task(built, task, shared, stop, threads=self._threads)
                return Done(result, time.monotonic() - started)
            except launch.Cancelled:
                return Failure(Fault.NOT_LOADED)

    def release(self, key: str) -> None:
        """Stop the frame's tasks, and let go of it."""
        with self._lock:
            self._frames.pop(key, None)
            if stop := self._stops.pop(key, None):
                stop.set()
        self._assets.release(key)

    def receive(self, sha256: str, size: int, offset: int, chunk: bytes) -> bool:
        return self._assets.receive(sha256, size, offset, chunk)

    def forget(self, sources: Collection[str]) -> None:
        """Drop these assets or jobs, and all that was made from them."""
        for source in sources:
            self._assets.forget(source)
            self._cache.forget(source)

    def erase(self, jobs: Collection[str]) -> None:
        """These are deleted: drop what was made from their scenes."""
        self._traces.erase(jobs)

    def _parse(self, order: Order, text: bytes) -> Scene:
        def read() -> Scene:
            with without_collecting():
                return parse(json.loads(text))

        if not order.is_one_of_many:
            return read()
        size = len(text) * _PARSED_BYTES_PER_JSON_BYTE
        return self._cache.get(("scene", order.job), read, lambda _: size, [order.job])

    def _keep(self, key: str, built: launch.CompiledScene) -> None:
        with self._lock:
            self._frames[key] = _Frame(built, self._stops.setdefault(key, launch.StopFlag()))
            while len(self._frames) > _FRAMES_ALWAYS_KEPT and (
                sum(frame.built.nbytes for frame in self._frames.values()) > self._cache.max_bytes
            ):
                self._frames.popitem(last=False)


def _check_triangles(world: World, limit: int) -> None:
    meshes = {part.mesh.key: len(part.mesh.faces) for part in world.instance_sets if part.mesh}
    if (total := sum(meshes.values())) > limit:
        raise InputError(
            f"The scene has {total:,} distinct triangles, past this farm's limit of {limit:,} "
            "(max_triangles)."
        )
