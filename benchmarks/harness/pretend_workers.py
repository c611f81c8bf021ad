"""Machines that only pretend to render, behind real Ray calls.

Each answers the calls of a `Renderer`. It works out when its cores would have finished a task,
sleeps until then, and returns sums of the right size with valid checksums. Many machines share one
Ray actor, since a process for each would not fit on a small computer.
"""

import asyncio
import time
from collections import Counter, defaultdict
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
import ray

from harness import pretend_prepasses
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.plan import Result
from rayfarm_core.plan.grid import TileGrid
from rayfarm_core.plan.stages.prepass_build import PrepassTask
from rayfarm_core.plan.stages.tile_steps import STEP_SECONDS
from rayfarm_core.plan.stages.tile_task import TileSums, TileTask
from rayfarm_core.scene import Render, parse, read_document
from rayfarm_worker.cluster import messages
from rayfarm_worker.cluster.client import NodeInfo
from rayfarm_worker.cluster.pool import RayPool, outcome_of
from rayfarm_worker.cluster.versions import decoder_versions, versions
from rayfarm_worker.node import Cluster

PATH_SECONDS = 2e-6  # The mean. Across a frame it varies by a factor of 9.
SMALL_SCENE_PIXELS = 100_000  # A frame of fewer pixels stands for a scene that loads at once.


def path_seconds(x: np.ndarray, y: np.ndarray, render: Render) -> np.ndarray:
    waves = np.sin(4 * np.pi * x / render.width) * np.sin(2 * np.pi * y / render.height)
    return PATH_SECONDS * (1 + 0.8 * waves)


class PretendMachines:
    def __init__(self, cores: int, load_seconds: float) -> None:
        self._cores, self._load_seconds = cores, load_seconds
        self._random = np.random.default_rng(0)
        self._noise = self._random.random(1 << 21)  # So that films compress no better than real.
        self._heartbeat = messages.Heartbeat(
            versions(), decoder_versions(), False, False, frozenset()
        )
        self._free_at: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(cores))
        self._speed: dict[str, float] = defaultdict(lambda: self._random.uniform(0.85, 1.15))
        self._scenes: dict[str, messages.LoadResult] = {}  # By job.
        self._frames: dict[tuple[str, str], tuple[Render, asyncio.Future[None]]] = {}
        self._busy: list[tuple[float, float, int]] = []  # Each task's start, end and cores.
        self._counts: Counter[str] = Counter()

    async def call(self, machine: str, method: str, *arguments: Any) -> Any:
        self._counts["calls"] += 1
        match method:
            case "heartbeat":
                return self._heartbeat
            case "load":
                return await self._load(machine, *arguments)
            case "run":
                return await self._run(machine, *arguments)
            case "release" if frame := self._frames.pop((machine, *arguments), None):
                frame[1].set_result(None)
        return None

    async def counts(self) -> Counter[str]:
        return self._counts

    async def busy(self) -> list[tuple[float, float, int]]:
        return self._busy

    async def _load(self, machine: str, request: messages.LoadRequest, scene_json: bytes) -> Any:
        if not (loaded := self._scenes.get(request.job)):
            world, report = assemble(parse(read_document(scene_json)), 1, {}, LruCache(0))
            prepasses = pretend_prepasses.schedule(world)
            loaded = messages.LoadResult(world.render, False, report, [], 0.02, {}, prepasses)
            if world.render.width * world.render.height > SMALL_SCENE_PIXELS:
                loaded = replace(loaded, seconds=self._load_seconds)
            self._scenes[request.job] = loaded
        await asyncio.sleep(loaded.seconds)
        released = asyncio.get_running_loop().create_future()
        self._frames[machine, request.key] = loaded.render, released
        return loaded

    async def _run(
        self,
        machine: str,
        key: str,
        task: TileTask | PrepassTask,
        oversubscribe: bool,
        *shared: Any,
    ) -> Any:
        if not (frame := self._frames.get((machine, key))):
            return messages.Failure(messages.FailureKind.NOT_LOADED)
        render, released = frame
        if isinstance(task, PrepassTask):
            value, seconds = pretend_prepasses.run(task, render, shared, PATH_SECONDS)
        else:
            value, seconds = self._sums(task, render, self._speed[machine])
        end = self._occupy(self._free_at[machine], task.cores, seconds, oversubscribe)
        await asyncio.wait([released], timeout=end - time.time())
        if released.done():
            self._free_at[machine][:] = 0
            return messages.Failure(messages.FailureKind.NOT_LOADED)
        self._counts["tasks"] += 1
        if isinstance(task, TileTask):
            self._counts["bytes from the server"] += (
                0 if task.pixels is None else task.pixels.nbytes
            )
            self._counts["bytes to the server"] += value.pixels.nbytes
        return messages.TaskDone(Result(task.id, seconds, seconds, value), seconds)

    def _occupy(self, free_at: np.ndarray, cores: int, seconds: float, at_once: bool) -> float:
        """Share the work among the cores that are free first, and return when the last ends."""
        now = time.time()
        chosen = free_at.argsort()[:cores]
        starts = np.maximum(free_at[chosen], now)
        if at_once:  # It takes half of each core that is busy.
            free_at[chosen] = starts + seconds / cores
            return now + 2 * seconds / cores
        common_ends = (seconds + starts.cumsum()) / np.arange(1, cores + 1)
        used = int((common_ends > starts).sum())  # The others come too late to get a step.
        step = min(STEP_SECONDS, seconds / cores)
        ends = common_ends[used - 1] + self._random.uniform(-step / 2, step / 2, used)
        free_at[chosen[:used]] = ends
        self._busy.append((starts[:used].mean(), common_ends[used - 1], used))
        return float(max(ends.max(), starts[-1]))

    def _sums(self, task: TileTask, render: Render, speed: float) -> tuple[TileSums, float]:
        rows, columns = task.rect.strided(task.stride)
        grid, span = TileGrid(columns, rows, task.tile_size), task.tile_size * task.stride
        y, x = np.divmod(np.arange(grid.count), grid.columns)
        costs = path_seconds(task.rect.x + x * span, task.rect.y + y * span, render) / speed
        areas, samples_done = grid.areas(), np.maximum(task.samples_done, task.samples)
        traced = (samples_done - task.samples_done) * areas
        pixels = np.empty((rows, columns), task.dtype)
        noise = self._noise[self._random.integers(1 << 20) :][: 3 * pixels.size]
        pixels["count"], pixels["radiance"] = task.samples, noise.reshape(rows, columns, 3)
        sums = TileSums(
            pixels=pixels,
            checksums=grid.checksums(pixels),
            samples_done=samples_done,
            paths=samples_done * areas,
            active_pixels=areas,
            path_seconds=costs,
            traced=int(traced.sum()),
            discarded=0,
            is_kept=task.keep,
        )
        return sums, float(traced @ costs)


class PretendPool(RayPool):
    def __init__(self, cluster: Cluster, machines: int, cores: int, load_seconds: float) -> None:
        super().__init__(cluster)
        self._nodes = [NodeInfo(str(n), f"machine-{n}", cores) for n in range(machines)]
        actor = ray.remote(num_cpus=0, max_concurrency=100_000)(PretendMachines)
        self.actor = actor.remote(cores, load_seconds)

    def nodes(self) -> list[NodeInfo]:
        super().nodes()  # For its cost, although Ray lists only one node here.
        return self._nodes

    def disconnect(self) -> None:
        ray.shutdown()

    def start_actor(self, node: NodeInfo) -> Any:
        return _PretendActor(self.actor, node.name)


class _PretendActor:
    def __init__(self, actor: Any, machine: str) -> None:
        self._actor, self._machine = actor, machine

    def work(self, method: str, *arguments: Any) -> Future[Any]:
        return outcome_of(self._actor.call.remote(self._machine, method, *arguments))

    control = work

    def kill(self) -> None:
        pass
