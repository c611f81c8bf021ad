"""The work that the farm does for others before a new job ends."""

import pytest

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
