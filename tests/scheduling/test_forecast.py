"""The work that the farm does for others before a new job ends."""

from types import SimpleNamespace

import pytest

from rayfarm_service.engine.views import backlog as backlog_of
from rayfarm_service.scheduling.forecast import competing_seconds


@pytest.mark.parametrize(
    ("backlog", "seconds"),
    [
        ({}, 0),
        ({("ann", 50): 70}, 70),
        ({("ann", 10): 900}, 10),
        ({("ann", 90): 200}, 200),
        ({("ann", 90): 5000}, 1000),
        ({("bob", 100): 30}, 30),
        ({("bob", 0): 500, ("bob", 9): 500, ("cy", 50): 20}, 120),
        ({("ann", 50): 70, ("bob", 50): 1000}, 70 + 170),
    ],
)
def test_a_job_of_100_seconds_shares_as_the_scheduler_does(backlog, seconds):
    assert competing_seconds(backlog, "ann", 50, 100) == pytest.approx(seconds)


@pytest.mark.parametrize(("wall", "cpu", "slowdown"), [(30, 10, 3), (9, 10, 1), (0.3, 0.01, 1)])
def test_running_frames_show_how_much_other_programs_slow_the_cores(wall, cpu, slowdown):
    job = SimpleNamespace(
        entry=True,
        is_timed=True,
        row=SimpleNamespace(owner="ann", priority=50, time_limit=None),
        frames={1: SimpleNamespace(spent_seconds=wall, stats={"cpu_seconds": cpu})},
        frame_seconds=1,
        guessed_frame_seconds=1,
        remaining_seconds=5,
    )
    assert backlog_of([job], 4).slowdown == slowdown
