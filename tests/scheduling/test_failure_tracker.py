from rayfarm_service.scheduling.failures import (
    MAX_FAILING_WORKERS,
    MAX_FAILURES,
    QUARANTINE_SECONDS,
    FailureTracker,
)


def fail(failures, job, worker, times=MAX_FAILURES):
    for _ in range(times):
        failures.failed(job, worker, f"{worker} broke")


def test_a_worker_that_fails_what_others_can_do_is_quarantined_for_a_while():
    failures = FailureTracker()
    fail(failures, "job", "bad")
    assert failures.blocklist("job") == {"bad"}
    assert not failures.retries_exhausted("job", ["bad", "good"])
    assert failures.succeeded("job", "good", now=0) == ["bad"]
    assert failures.quarantine_reason("bad", now=QUARANTINE_SECONDS - 1) == "bad broke"
    assert failures.quarantine_reason("bad", now=QUARANTINE_SECONDS) is None
    assert not failures.blocklist("job")


def test_one_failure_in_each_of_many_small_jobs_adds_up():
    failures = FailureTracker()
    for job in range(MAX_FAILURES):
        assert failures.quarantine_reason("bad", now=0) is None
        fail(failures, job, "bad", times=1)
        failures.succeeded(job, "good", now=0)
    assert failures.quarantine_reason("bad", now=0)


def test_failures_with_successes_between_them_count_against_nobody():
    failures = FailureTracker()
    for _ in range(10):
        fail(failures, "job", "flaky", times=MAX_FAILURES - 1)
        failures.succeeded("job", "steady", now=0)
        failures.succeeded("job", "flaky", now=0)
    assert not failures.blocklist("job")
    assert failures.quarantine_reason("flaky", now=0) is None


def test_a_scene_with_one_poisoned_tile_fails_and_its_quarantined_workers_are_reinstated():
    failures = FailureTracker()
    fail(failures, "job", "first")
    failures.succeeded("job", "second", now=0)
    fail(failures, "job", "second")
    assert failures.retries_exhausted("job", ["second"])
    assert failures.last_reason("job") == "second broke"
    failures.close("job", job_at_fault=True)
    assert failures.quarantine_reason("first", now=0) is None


def test_a_scene_need_not_fail_on_every_machine_of_a_large_farm():
    failures, workers = FailureTracker(), [f"w{number}" for number in range(100)]
    for worker in workers[:MAX_FAILING_WORKERS]:
        assert not failures.retries_exhausted("job", workers)
        fail(failures, "job", worker)
    assert failures.retries_exhausted("job", workers)
