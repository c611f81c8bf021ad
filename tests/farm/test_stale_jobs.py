"""The order in which the engine reads changed jobs."""

from rayfarm_service.engine.stale_jobs import StaleJobs


def test_a_job_that_becomes_urgent_overtakes_its_batch_and_is_listed_once():
    urgent = set()
    stale = StaleJobs(urgent.__contains__)
    stale.add("abcd")
    urgent.add("c")
    stale.add("ca")
    assert stale.first(9, lambda _: True) == list("cabd")


def test_a_job_that_is_not_ready_keeps_its_place_and_holds_up_no_other():
    stale = StaleJobs(lambda _: False)
    stale.add("abc")
    assert stale.first(1, lambda job: job != "a") == ["b"]
    stale.remove("b")
    assert stale.first(9, lambda _: True) == ["a", "c"]
    stale.remove("a")
    stale.remove("c")
    assert not stale
