from rayfarm_service.scheduling.blame import ASIDE_SECONDS, MOST_WORKERS, STRIKES, Blame


def fail(blame, job, worker, times=STRIKES):
    for _ in range(times):
        blame.failed(job, worker, f"{worker} broke")


def test_a_worker_that_fails_what_others_can_do_is_set_aside_for_a_while():
    blame = Blame()
    fail(blame, "job", "bad")
    assert blame.barred("job") == {"bad"}
    assert not blame.is_hopeless("job", ["bad", "good"])
    assert blame.succeeded("job", "good", now=0) == ["bad"]
    assert blame.why_aside("bad", now=ASIDE_SECONDS - 1) == "bad broke"
    assert blame.why_aside("bad", now=ASIDE_SECONDS) is None
    assert not blame.barred("job")


def test_one_failure_in_each_of_many_small_jobs_adds_up():
    blame = Blame()
    for job in range(STRIKES):
        assert blame.why_aside("bad", now=0) is None
        fail(blame, job, "bad", times=1)
        blame.succeeded(job, "good", now=0)
    assert blame.why_aside("bad", now=0)


def test_failures_with_successes_between_them_count_against_nobody():
    blame = Blame()
    for _ in range(10):
        fail(blame, "job", "flaky", times=STRIKES - 1)
        blame.succeeded("job", "steady", now=0)
        blame.succeeded("job", "flaky", now=0)
    assert not blame.barred("job")
    assert blame.why_aside("flaky", now=0) is None


def test_a_scene_with_one_poisoned_tile_fails_and_its_victims_are_taken_back():
    blame = Blame()
    fail(blame, "job", "first")
    blame.succeeded("job", "second", now=0)
    fail(blame, "job", "second")
    assert blame.is_hopeless("job", ["second"])
    assert blame.last_reason("job") == "second broke"
    blame.close("job", job_at_fault=True)
    assert blame.why_aside("first", now=0) is None


def test_a_scene_need_not_fail_on_every_machine_of_a_large_farm():
    blame, workers = Blame(), [f"w{number}" for number in range(100)]
    for worker in workers[:MOST_WORKERS]:
        assert not blame.is_hopeless("job", workers)
        fail(blame, "job", worker)
    assert blame.is_hopeless("job", workers)
