"""A stop flag ends a load, and no other job's."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayfarm_core.cache import LruCache
from rayfarm_core.cancellation import Cancelled, StopFlag, stopped_by
from rayfarm_core.importers.isolation import parent
from rayfarm_core.importers.isolation.parallel import load_all


def test_a_stop_flag_kills_the_parsers_of_every_thread():
    stop, started = StopFlag(), threading.Event()

    def never_ends():
        started.set()
        return parent.run("signal:pause", {})

    with ThreadPoolExecutor(1) as other, stopped_by(stop):
        other.submit(lambda: started.wait() and threading.Timer(0.2, stop.set).start())
        outcomes = load_all({"first": never_ends, "second": never_ends}, cores=2)
    assert {type(outcome.exception()) for outcome in outcomes.values()} == {Cancelled}


def test_a_job_that_waits_for_a_cancelled_jobs_value_makes_the_value_itself():
    cache, waiting = LruCache(100), []

    def cancelled():
        waiting.append(other.submit(cache.get, "key", lambda: "made", len))
        with pytest.raises(TimeoutError):
            waiting[0].result(timeout=0.1)
        raise Cancelled

    with ThreadPoolExecutor(1) as other, pytest.raises(Cancelled):
        cache.get("key", cancelled, len)
    assert waiting[0].result() == "made"
