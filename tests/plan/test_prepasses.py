"""Each sample gets the prepass results of its own index, however the work is cut."""

import random

import numpy as np
import pytest

from rayfarm_core.film import Film
from rayfarm_core.plan import FramePlan
from rayfarm_core.plan.stages.prepass_build import PrepassTask
from rayfarm_core.plan.stages.tile_task import TileTask
from rayfarm_core.prepass import EVERY_SAMPLE, VALID_UNTIL, Prepass
from support.toy_farm import ToyCluster, ToyFarm, ToyKernel, pixels_of, settings, toy_sums

PATHS = 50_000
SCHEDULE = (
    Prepass("pilot", 0, PATHS, is_for_tiles=False),
    Prepass("joined", 0, PATHS, reads=("pilot",)),
    Prepass("summed", 4, PATHS, reads=("summed",), is_summed=True),
    Prepass("joined", 8, PATHS, reads=("pilot",)),
    Prepass("summed", 16, PATHS, reads=("summed",), is_summed=True),
    Prepass("joined", 24, PATHS, reads=("pilot",)),
    Prepass("summed", 32, PATHS, reads=("summed",), is_summed=True),
)


def expected_results(sample):
    """Each result lists the first samples of the chain of prepasses that led to it."""
    joined = max(first for first in (0, 8, 24) if first <= sample)
    summed = [first for first in (4, 16, 32) if first <= sample]
    return {"joined": [0, joined]} | ({"summed": summed} if summed else {})


class PrepassKernel(ToyKernel):
    def trace_prepass(self, scene, prepass, paths, inputs, *, stop):
        self.now += len(paths) * self.path_seconds
        return {"paths": np.array([sum(paths)] if prepass.is_summed else paths)}

    def finish_prepass(self, scene, prepass, parts, inputs):
        whole = [sum(range(PATHS))] if prepass.is_summed else range(PATHS)
        assert np.array_equal(parts["paths"], whole)
        earlier = [first for result in inputs.values() for first in result["chain"]]
        return {"chain": np.array([*earlier, prepass.first_sample])}

    def render_tile(self, scene, x, y, pixels, samples, *, prepasses=(), stride, stop):
        is_preview = stride > 1
        for sample in () if is_preview else range(pixels["count"].min(), samples):
            given = {p.kind: list(r["chain"]) for p, r in prepasses if p.first_sample <= sample}
            assert given == expected_results(sample)
        return super().render_tile(scene, x, y, pixels, samples, stride=stride, stop=stop)


def farm_for(folder, samples, cores=1, **options):
    render = settings(samples=samples)
    schedule = [each for each in SCHEDULE if each.first_sample < samples]
    plan = FramePlan(render, folder, prepasses=schedule, **options)
    return ToyFarm(plan, PrepassKernel(render, 2e-5), cores)


def finished_prepasses(farm):
    tasks = [task for task in farm.tasks if isinstance(task, PrepassTask)]
    return [task.prepass.name for task in tasks if task.paths is None]


def assert_complete(content, samples):
    y, x = np.indices((30, 40))
    assert np.array_equal(pixels_of(content)["radiance"], toy_sums(x, y, np.full(x.shape, samples)))


@pytest.mark.parametrize("cores", [1, 7])
def test_each_prepass_is_built_once_and_the_preview_waits_for_none(tmp_path, cores):
    farm = farm_for(tmp_path, 40, cores)
    farm.run_until(lambda: farm.plan.preview().buffers["pixels"].array["count"].all())
    assert not any(isinstance(task, PrepassTask) for task in farm.tasks)
    assert_complete(farm.finish(), 40)
    assert sorted(finished_prepasses(farm)) == sorted(each.name for each in SCHEDULE)


def test_lost_tasks_and_restarts_change_nothing(tmp_path):
    chance, farm = random.Random(0), farm_for(tmp_path, 40, cores=5)

    def deliver(task, result):
        return farm.plan.release(task) if chance.random() < 0.3 else farm.plan.commit(result)

    for progress in 0.05, 0.3, 0.5, 0.85:
        while farm.plan.progress < progress:
            farm.step(deliver)
        farm.plan.checkpoint()
        farm.plan.close()
        farm = farm_for(tmp_path, 40, cores=5)
    assert_complete(farm.finish(deliver), 40)


def test_an_extension_builds_only_what_its_own_samples_need(tmp_path):
    parent = Film.open(farm_for(tmp_path / "first", 26).finish())
    farm = farm_for(tmp_path / "more", 30, parent=parent)
    assert_complete(farm.finish(), 30)
    assert sorted(finished_prepasses(farm)) == ["joined.24", "pilot.0", "summed.16", "summed.4"]


def test_results_are_dropped_after_their_last_sample(tmp_path):
    farm = farm_for(tmp_path, 40)
    farm.run_until(lambda: farm.plan.done)
    names = {name for task in farm.tasks for name in task.shared}
    assert names - farm.plan.superseded(names) <= {"pilot.0", "joined.24", "summed.16", "summed.32"}


def test_finishing_early_skips_the_later_prepasses(tmp_path):
    farm = farm_for(tmp_path, 40, cores=3)
    farm.run_until(lambda: farm.plan.progress > 0.05)
    farm.plan.finish_now()
    samples = farm.plan.samples
    assert_complete(farm.finish(), samples)
    assert "joined.24" not in finished_prepasses(farm)


class DecliningKernel(PrepassKernel):
    """The result of `joined.0` serves until sample 24, and that of `summed.4` for ever."""

    def finish_prepass(self, scene, prepass, parts, inputs):
        until = {"joined.0": 24, "summed.4": EVERY_SAMPLE}.get(prepass.name)
        return {"chain": np.zeros(1)} | ({VALID_UNTIL: np.array(until)} if until else {})

    def render_tile(self, *arguments, prepasses=(), **options):
        return ToyKernel.render_tile(self, *arguments, **options)


def test_a_result_that_stays_valid_spares_the_later_prepasses_of_its_kind(tmp_path):
    farm = farm_for(tmp_path, 40)
    farm.kernel = DecliningKernel(farm.kernel.render, 2e-5)
    assert_complete(farm.finish(), 40)
    assert sorted(finished_prepasses(farm)) == ["joined.0", "joined.24", "pilot.0", "summed.4"]


def round_targets(folder, schedule, kernel):
    """The sample counts at which the whole film comes back from a farm that renders it quickly."""
    render = settings(samples=40)
    plan = FramePlan(render, folder, prepasses=schedule)
    farm = ToyCluster(plan, kernel(render, 2e-5), machines=8, cores=4)
    assert_complete(farm.finish(), 40)
    return sorted({t.samples for t in farm.tasks if isinstance(t, TileTask) and t.stride == 1})


def test_a_large_farm_waits_for_prepasses_instead_of_cutting_a_round_short(tmp_path):
    assert round_targets(tmp_path, SCHEDULE, PrepassKernel) == [40]


def test_large_prepasses_are_not_built_ahead_of_their_rounds(tmp_path):
    class Kernel(DecliningKernel):
        def trace_prepass(self, scene, prepass, paths, inputs, *, stop):
            return {"paths": np.zeros(1)}

    schedule = [Prepass("large", first, 3_000_000) for first in (0, 10, 20)]
    assert round_targets(tmp_path, schedule, Kernel) == [10, 20, 40]
