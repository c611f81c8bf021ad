"""The short form of benchmarks/faults.py."""

import pytest

from support import chaos
from support.farm import Farm


@pytest.mark.slow
def test_killing_and_freezing_the_farm_changes_no_bit(tmp_path):
    faults = [
        chaos.kill_actor,
        chaos.kill_worker,
        chaos.freeze_worker,
        chaos.hang_node,
        chaos.kill_service,
        chaos.kill_head,
        chaos.kill_server,
        chaos.drop_tasks,
        chaos.stall_worker,
    ]
    with Farm(tmp_path, cpus=0) as farm:
        outcome = chaos.run_chaos(farm, faults, seed=1)
    assert outcome.jobs >= 3
    assert outcome.wrong == []
