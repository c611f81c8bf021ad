"""A fake of `launch` with known results, and simulated cores that serve a plan with it."""

import heapq
import math
import pickle
from types import SimpleNamespace

import numpy as np

from rayfarm_core.film import Film
from rayfarm_core.plan import FramePlan, Requester
from rayfarm_core.plan.kept_sums import KeptSums
from rayfarm_core.plan.tasks import TaskRunner
from rayfarm_core.scene import Render

PHOTON = np.dtype([("path", "<i8"), ("caustic", "?")])


def settings(width=40, height=30, samples=8, **rest):
    return Render.model_validate({"width": width, "height": height, "samples": samples, **rest})


def toy_sums(x, y, count, salt=0.0):
    """What the toy's pixels hold after `count` samples."""
    return np.stack([(x + 1) * count, (y + 1) * count, np.sqrt(count) * (1 + salt)], axis=-1)


class ToyKernel:
    """Keeps a simulated clock, and asserts that each record given is one that it produced."""

    def __init__(self, render, path_seconds=1e-6):
        self.render = render
        self.scene = SimpleNamespace(world=SimpleNamespace(render=render), splat_unit=0.25)
        self.path_seconds = path_seconds  # Or a function of x and y.
        self.now = 0.0
        self.traced = 0

    def run(self, plan, task, kept=None):
        task = plan.prepare(task)
        shared = [plan.shared(name) for name in task.shared]
        runner = TaskRunner(self, self.scene, None, clock=lambda: self.now, kept=kept)
        return pickle.loads(pickle.dumps(runner.run(pickle.loads(pickle.dumps(task)), shared)))

    def render_tile(self, scene, x, y, pixels, samples, *, stride, stop, photon_maps=None):
        rows, columns = np.indices(pixels.shape)
        x, y = x + columns * stride, y + rows * stride
        salt = photon_maps["digest"][0] if photon_maps else 0.0
        count = pixels["count"].astype(np.int64)
        assert (pixels["radiance"] == toy_sums(x, y, count, salt)).all()
        if self.render.adaptive:
            samples = np.minimum(samples, self.stops_at(x, y))
            pixels["luminance_squared"] = self.stops_at(x, y)
        new = np.maximum(samples - count, 0)
        pixels["count"] = count + new
        pixels["radiance"] = toy_sums(x, y, count + new, salt)
        cost = self.path_seconds(x, y) if callable(self.path_seconds) else self.path_seconds
        self.now += (new * cost).sum()
        self.traced += new.sum()
        return int(new[(x == 3) & (y == 2)].sum())

    @staticmethod
    def stops_at(x, y):
        return np.where(y < 16, 4, 4 + 4 * (x % 50))

    def converged(self, render, pixels):
        return (pixels["count"] > 0) & (pixels["count"] >= pixels["luminance_squared"])

    def trace_light_paths(self, scene, first, count, region, *, stop):
        width, height = self.render.width, self.render.height
        paths = np.arange(first, first + count)
        weights = (1 + paths % 5) << np.where(paths % 9973 == 0, 33, 0)
        sums = np.bincount(paths * 7919 % (width * height), weights, width * height)
        self.now += count * self.path_seconds
        x, y, columns, rows = region
        sums = sums.reshape(height, width, 1)[y : y + rows, x : x + columns]
        return sums.astype(np.int64) * [1, 2, 3]

    def trace_photons(self, scene, caustic, first, count, *, stop):
        self.now += count * self.path_seconds
        self.traced += count
        paths = np.arange(first, first + count)
        photons = np.zeros(count, PHOTON)
        photons["path"], photons["caustic"] = paths, caustic
        return photons[paths % 3 > 0]

    def index_photons(self, scene, global_photons, caustic_photons):
        assert not global_photons["caustic"].any()
        assert caustic_photons["caustic"].all()
        paths = np.concatenate([global_photons["path"], caustic_photons["path"]])
        return {"digest": np.array([(paths * np.arange(len(paths))).sum() % 1009], float)}


class ToyFarm:
    def __init__(self, plan, kernel, cores=1, time_limit=math.inf):
        self.plan, self.kernel, self.cores, self.time_limit = plan, kernel, cores, time_limit
        self.now = 0.0
        self.tasks, self.durations = [], []
        self.running = []

    def fill(self):
        while len(self.running) < self.cores and (
            task := self.plan.next_task(self.cores, self.time_limit - self.now)
        ):
            self.start(task, self.kernel.run(self.plan, task))

    def start(self, task, result):
        self.tasks.append(task)
        self.durations.append(result.seconds)
        end = self.now + result.seconds / task.cores
        heapq.heappush(self.running, (end, task.id, task, result))

    def step(self, deliver=None):
        """Fill the free cores, then deliver the result that is ready first."""
        self.fill()
        if self.plan.done:
            return
        assert self.running, "The plan is not done, yet it has no task to give"
        self.now, _, task, result = heapq.heappop(self.running)
        if deliver:
            deliver(task, result)
        else:
            assert self.plan.commit(result)

    def run_until(self, condition):
        while not condition():
            assert not self.plan.done
            self.step()

    def finish(self, deliver=None):
        """Return the bytes of the finished film."""
        while not self.plan.done:
            self.step(deliver)
        content = self.plan.finish().read_bytes()
        self.plan.close()
        return content


class ToyCluster(ToyFarm):
    """Machines that each take one task for all their cores, and keep their tiles' sums."""

    def __init__(self, plan, kernel, machines, cores):
        super().__init__(plan, kernel, machines * cores)
        self.machines = [Requester(f"m{number}", cores, machines) for number in range(machines)]
        self.kept = {machine: KeptSums() for machine in self.machines}
        self.machine_of = {}  # By task id.
        self.pixels_sent = 0

    def fill(self):
        busy = {self.machine_of[task_id] for _, task_id, *_ in self.running}
        for machine in [each for each in self.machines if each not in busy]:
            if task := self.plan.next_task(self.cores, machine=machine):
                self.machine_of[task.id] = machine
                if (pixels := getattr(self.plan.prepare(task), "pixels", None)) is not None:
                    self.pixels_sent += pixels.size
                self.start(task, self.kernel.run(self.plan, task, self.kept[machine]))


def toy_farm(render, folder, *, cores=1, path_seconds=1e-6, time_limit=math.inf, **options):
    plan = FramePlan(render, folder, **options)
    return ToyFarm(plan, ToyKernel(render, path_seconds), cores, time_limit)


def pixels_of(content):
    film = Film.open(content)
    return film.buffers["pixels"].read(film.rect)
