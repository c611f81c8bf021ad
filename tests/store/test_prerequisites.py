"""Jobs that wait for others."""

from contextlib import closing

from rayfarm_service.store import Status, Store
from rayfarm_service.store.records import NewBatch


def succeed(store, job):
    store.jobs.transition_all([store.jobs.get(job)], Status.SUCCEEDED)


def test_a_job_waits_until_all_have_succeeded_even_across_a_restart(settings, store, add):
    first, second = add("bake"), add("sim")
    job = add(job={"after": [first, second]})
    assert f'{first} ("bake") and 1 more to succeed' in store.jobs.get(job).after_reason
    succeed(store, first)
    store.job_repository.delete([first])  # It has done its part.
    store.close()
    with closing(Store(settings)) as again:
        woken = []
        again.jobs.on_dependents_changed = woken.extend
        assert again.jobs.get(job).after_reason == f'Waiting for job {second} ("sim") to succeed.'
        succeed(again, second)
        row = again.jobs.get(job)
        assert (row.status, row.after_reason, woken) == (Status.QUEUED, None, [job])


def test_a_job_that_has_succeeded_holds_nothing_up(store, add):
    succeed(store, first := add())
    assert store.jobs.get(add(job={"after": [first]})).after_reason is None


def test_a_failure_is_reported_until_it_is_retried(store, add):
    first, second = add(), add()
    job = add(job={"after": [first, second]})
    store.jobs.transition(second, Status.FAILED, "no")
    assert f'{second} ("job"), which failed' in store.jobs.get(job).after_reason
    store.job_repository.retry(store.jobs.get(second), max_queued=9, max_stored_bytes=9)
    assert "failed" not in store.jobs.get(job).after_reason


def test_a_cancel_ends_a_whole_chain_and_sends_its_webhooks(store, add):
    chain = [add()]
    for _ in range(3):
        chain.append(add(job={"after": chain[-1:]}))
    batch = add("a", "b", batch=NewBatch("last", "http://hook"), job={"after": chain[-1:]})
    store.jobs.transition(chain[2], Status.PAUSED)
    store.jobs.transition(chain[0], Status.CANCELLED)
    for before, job in zip(chain, map(store.jobs.get, chain[1:]), strict=False):
        error = f'job {before} ("job"), which it waited for, was cancelled'
        assert (job.status, job.error) == (Status.CANCELLED, error)
    assert store.batches.get(batch).status == Status.CANCELLED
    assert [each.subject for each in store.outbox.due(float("1e18"), 9)] == [batch]


def test_deleting_a_failed_job_ends_those_that_wait_for_it(store, add):
    job = add(job={"after": [first := add()]})
    store.jobs.transition(first, Status.FAILED, "no")
    store.job_repository.delete([first])
    assert store.jobs.get(job).error == f"job {first}, which it waited for, was deleted"
