"""What an actor does: load frames and run their tasks, on many threads. It loads numba, not Ray."""

import json
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rayfarm_core import launch
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.cancellation import stopped_by
from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.plan import Task
from rayfarm_core.plan.execution.run import run_task
from rayfarm_core.plan.kept_sums import KeptSums
from rayfarm_core.resources import Asset
from rayfarm_core.scene import Mesh, Scene, parse
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.sequences import assets_of_frames
from rayfarm_worker import inspection
from rayfarm_worker.asset_cache import AssetCache
from rayfarm_worker.cache_ownership import CacheOwnership
from rayfarm_worker.cluster.messages import (
    AssetsNeeded,
    ConvertRequest,
    EstimateRequest,
    Failure,
    FailureKind,
    Heartbeat,
    InspectionRequest,
    LoadRequest,
    LoadResult,
    ScanRequest,
    TaskDone,
)
from rayfarm_worker.cluster.versions import decoder_versions, versions
from rayfarm_worker.limits import cache_limits
from rayfarm_worker.node import DRAIN_REQUEST, DRAINED, FOLDER_VARIABLE
from rayfarm_worker.scene_digest import scene_digests
from rayfarm_worker.scratch import Scratch, assets_parent

_PARSED_BYTES_PER_JSON_BYTE = 4
_MIN_LOADED_FRAMES = 2


class _LoadedFrame(NamedTuple):
    compiled: launch.CompiledScene
    stop: launch.StopFlag
    kept: KeptSums


class Renderer:
    def __init__(self, cores: int) -> None:
        limits = cache_limits()
        self._cache = LruCache(limits.memory_bytes)
        self._ownership = CacheOwnership(self._cache)
        self._scratch = Scratch(assets_parent())
        self._assets = AssetCache(self._scratch.path, limits.disk_bytes)
        self._threads = cores
        self._cores = ThreadPoolExecutor(cores, "core")
        self._extra_cores = ThreadPoolExecutor(cores, "extra-core")  # For urgent tasks.
        self._frames: OrderedDict[str, _LoadedFrame] = OrderedDict()  # Least recently used first.
        self._stops: dict[str, launch.StopFlag] = {}
        self._load_stops: dict[str, launch.StopFlag] = {}  # Of the loads in progress, by key.
        self._lock = threading.Lock()
        self._versions = versions()
        self._libraries = decoder_versions()
        self._compiling = not launch.kernels_are_compiled()
        self._compiling_for: set[str] = set()  # The frames that wait for a kernel variant.
        folder = os.environ.get(FOLDER_VARIABLE)  # Unset on a node that we did not start.
        self._node_folder = Path(folder) if folder else None

    def warm_up(self) -> None:
        launch.warm_up()
        self._compiling = False

    def heartbeat(self) -> Heartbeat:
        leaving = bool(self._node_folder and (self._node_folder / DRAIN_REQUEST).exists())
        waiting = frozenset(self._compiling_for)
        compiling = self._compiling or bool(waiting)
        return Heartbeat(self._versions, self._libraries, compiling, leaving, waiting)

    def confirm_drained(self) -> None:
        """Tell `rayfarm worker` that the service has all its results."""
        if self._node_folder:
            (self._node_folder / DRAINED).touch()

    def load(self, request: LoadRequest, scene_json: bytes) -> LoadResult | AssetsNeeded | Failure:
        stop = self._load_stops[request.key] = launch.StopFlag()
        try:
            with stopped_by(stop):
                return self._load(request, scene_json)
        except launch.Cancelled:
            return Failure(FailureKind.NOT_LOADED)
        finally:
            self._load_stops.pop(request.key, None)

    def cancel_load(self, key: str) -> None:
        """Stop a load's import or BVH build. `release` does not, as the next frame may need it."""
        if stop := self._load_stops.get(key):
            stop.set()

    def inspect(self, request: InspectionRequest) -> Any:
        """Open a scene's files before it is a job. A later load finds them cached."""
        sha256s = set(request.sha256s)
        self._assets.evict_damaged(sha256s)
        if missing := self._assets.pin(request.key, sha256s):
            return AssetsNeeded(missing)
        try:
            with self._ownership.loading(request.key) as cache:
                if isinstance(request, ScanRequest):
                    return inspection.scan(request, self._assets.path, cache)
                if isinstance(request, ConvertRequest):
                    return inspection.convert(request, self._assets.path)
                if isinstance(request, EstimateRequest):
                    load_kernels = partial(self._load_kernels, request.key)
                    return inspection.estimate(
                        request, self._assets.path, cache, self._threads, load_kernels
                    )
                return inspection.check(request, self._assets.path, cache, self._threads)
        finally:
            self.evict_sources([sha256 for sha256 in sha256s if sha256 not in self._assets])
            self._ownership.evict_jobs([request.key])

    def run(self, key: str, task: Task, oversubscribe: bool, *shared: Any) -> TaskDone | Failure:
        cores = self._extra_cores if oversubscribe else self._cores
        if task.cores > 1:  # This thread only waits for the task's parts, so it takes no core.
            return self._run(key, task, shared, cores)
        return cores.submit(self._run, key, task, shared, None).result()

    def release(self, key: str) -> None:
        """Stop a frame's tasks, and unload the frame."""
        with self._lock:
            self._frames.pop(key, None)
            if stop := self._stops.pop(key, None):
                stop.set()
        self._assets.unpin(key)

    def receive(self, sha256: str, size: int, offset: int, chunk: bytes) -> bool:
        return self._assets.receive(sha256, size, offset, chunk)

    def evict_sources(self, sources: Collection[str]) -> None:
        """Evict assets (by hash) or parsed scenes (by job), and all that was derived from them."""
        for source in sources:
            self._assets.evict(source)
            self._cache.forget(source)

    def free_disk_space(self, min_free_bytes: int) -> None:
        self._assets.free_disk_space(min_free_bytes)

    def evict_jobs(self, jobs: Collection[str]) -> None:
        """Evict what was derived from deleted jobs' own JSON, such as inline meshes' BVHs."""
        self._ownership.evict_jobs(jobs)

    def _load(self, request: LoadRequest, scene_json: bytes) -> LoadResult | AssetsNeeded:
        files = request.assets
        if request.cache_scene:  # Of a sequence, fetch only what this frame reads.
            files = assets_of_frames(self._parse(request, scene_json), [request.frame], files)
        sha256s = set(files.values())
        self._assets.evict_damaged(sha256s)
        if missing := self._assets.pin(request.key, sha256s):
            return AssetsNeeded(missing)
        started = time.monotonic()
        assets = {name: Asset(sha, self._assets.path(sha)) for name, sha in files.items()}
        try:
            with self._ownership.loading(request.job) as cache:
                scene = self._parse(request, scene_json)
                world, report = assemble(scene, request.frame, assets, cache, self._threads)
                inspection.check_triangles(world, request.max_triangles)
                # One BVH may hold both inline meshes and models.
                cache.owns_everything = any(isinstance(o, Mesh) for _, o in walk(scene.objects))
                compiled = launch.compile_scene(world, cache)
        finally:
            self.evict_sources([sha256 for sha256 in sha256s if sha256 not in self._assets])
        self._keep(request.key, compiled)
        warnings, digests = list(report.warnings), scene_digests(world)
        seconds = time.monotonic() - started
        self._load_kernels(request.key, compiled)
        report = launch.with_visible_shares(compiled, report)
        prepasses = launch.list_prepasses(compiled)
        return LoadResult(
            world.render, scene.has_shadow_catcher, report, warnings, seconds, digests, prepasses
        )

    def _run(
        self, key: str, task: Task, shared: Sequence[Any], cores: Executor | None
    ) -> TaskDone | Failure:
        with self._lock:
            if key not in self._frames:
                return Failure(FailureKind.NOT_LOADED)
            self._frames.move_to_end(key)
            compiled, stop, kept = self._frames[key]
        started = time.monotonic()
        try:
            result = run_task(
                compiled, task, shared, stop, threads=self._threads, cores=cores, kept=kept
            )
        except launch.Cancelled:
            return Failure(FailureKind.NOT_LOADED)
        return TaskDone(result, result.seconds if cores else time.monotonic() - started)

    def _parse(self, request: LoadRequest, text: bytes) -> Scene:
        def read() -> Scene:
            with gc_disabled():
                return parse(json.loads(text))

        if not request.cache_scene:
            return read()
        size = len(text) * _PARSED_BYTES_PER_JSON_BYTE
        return self._cache.get(("scene", request.job), read, lambda _: size, [request.job])

    def _load_kernels(self, key: str, compiled: launch.CompiledScene) -> None:
        """Compile a missing variant here, where its time is not taken for a task's."""
        # Reading a variant from the cache also waits for any compile: numba has one lock.
        if self._compiling_for or not launch.kernels_are_compiled(compiled):
            self._compiling_for.add(key)
        try:
            launch.warm_up(compiled)
        finally:
            self._compiling_for.discard(key)

    def _keep(self, key: str, compiled: launch.CompiledScene) -> None:
        with self._lock:
            self._frames[key] = _LoadedFrame(
                compiled, self._stops.setdefault(key, launch.StopFlag()), KeptSums()
            )
            while len(self._frames) > _MIN_LOADED_FRAMES and (
                sum(frame.compiled.nbytes for frame in self._frames.values())
                > self._cache.max_bytes
            ):
                self._frames.popitem(last=False)
