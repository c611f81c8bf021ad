"""A new integrator needs only its stages and a row in the table."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from rayfarm_core.plan import FramePlan, Task
from rayfarm_core.plan.integrators import INTEGRATORS, IntegratorPlan
from rayfarm_core.plan.stage import Stage
from rayfarm_core.scene.integrators import Integrator
from support.toy_farm import ToyFarm, ToyKernel, settings


@dataclass(frozen=True, eq=False, kw_only=True)
class IncrementTask(Task):
    def run(self, runner):
        return {"value": np.array([1 + sum(data["value"][0] for data in runner.shared.values())])}


class IncrementStage(Stage):
    """One task, which publishes one more than the sum of its inputs."""

    work = 0, 0

    def __init__(self, name, inputs):
        super().__init__()
        self.name, self.inputs = name, inputs

    @property
    def done(self):
        return self.name in self.published

    def next_task(self, request):
        return IncrementTask(id=request.task_id, seconds=0, shared=self.inputs)

    def commit(self, task, result):
        self.published[self.name] = result.value

    def release(self, task):
        pass


class TwoInputKernel(ToyKernel):
    def render_tile(self, *arguments, first, second, **options):
        assert (first["value"].tolist(), second["value"].tolist()) == ([1], [2])
        return super().render_tile(*arguments, **options)


def test_every_integrator_of_the_scene_format_has_stages():
    assert {model.model_fields["type"].default for model in get_args(Integrator)} == {*INTEGRATORS}


def test_published_data_is_checkpointed_and_reaches_render_tile_by_name(tmp_path, monkeypatch):
    def stages(context, _):
        tiles = context.tile_stage(shared=("first", "second"))
        return [IncrementStage("first", ()), IncrementStage("second", ("first",)), tiles]

    monkeypatch.setitem(INTEGRATORS, "path", IntegratorPlan(stages))
    render = settings()
    interrupted = ToyFarm(FramePlan(render, tmp_path), TwoInputKernel(render))
    interrupted.step()
    interrupted.plan.checkpoint()
    resumed = ToyFarm(FramePlan(render, tmp_path), TwoInputKernel(render))
    resumed.finish()
    assert [task.shared for task in resumed.tasks] == [("first",), ("first", "second")]
