"""The real kernel gives the same bits when a machine's cores share each task."""

import json

import pytest

from rayfarm_core.plan import stage
from rayfarm_core.plan.stages import path_ranges, tile_steps
from support import same_bits
from support.chaos_workloads import digests_of, workload
from support.farm_scenes import rendered_by
from support.thread_farm import ThreadFarm


@pytest.mark.slow
@pytest.mark.parametrize("name", ["guiding", "caustics"])
def test_prepasses_and_tiles_that_three_cores_share_change_no_bit(tmp_path, monkeypatch, name):
    same_bits.write_files(tmp_path)
    files = {path.name: path for path in tmp_path.iterdir() if path.suffix != ".json"}
    expected = workload(name, json.loads((tmp_path / f"{name}.json").read_text()), files, tmp_path)
    monkeypatch.setattr(stage, "_MIN_SECONDS_PER_CORE", 1e-6)
    monkeypatch.setattr(path_ranges, "_UNMEASURED_PATHS", 500)
    monkeypatch.setattr(tile_steps, "STEP_SECONDS", 1e-5)  # So that tiles are cut into cells.
    shared = set()

    def note_shared_tasks(_, method, arguments, call):
        if method == "run" and arguments[1].cores > 1:
            shared.add(type(arguments[1]).__name__)
        return call()

    with ThreadFarm(tmp_path, workers=["a", "b"], cpus=3) as farm:
        farm.pool.tamper = note_shared_tasks
        for path in files.values():
            farm.upload(path.read_bytes())
        job = farm.finish(farm.submit(expected.document))["id"]
        assert digests_of(rendered_by(farm, job)) == expected.digests
    assert shared == {"PrepassTask", "TileTask"}
