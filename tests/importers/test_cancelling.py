"""A stop flag ends a load, and no other job's."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rayfarm_core.cache import LruCache
from rayfarm_core.cancellation import Cancelled, StopFlag, stopped_by
from rayfarm_core.compile import bvh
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


def test_a_stop_flag_ends_a_bvh_build_inside_the_kernel(monkeypatch):
    stop, build, leaves = StopFlag(), bvh.build_binary, []
    low = np.random.default_rng(0).random((1000, 3))
    monkeypatch.setattr(bvh, "build_binary", lambda state: leaves.append(build(state)))
    with stopped_by(stop):
        bvh.binary_tree_over_boxes(low, low + 0.01)
        stop.set()
        with pytest.raises(Cancelled):
            bvh.binary_tree_over_boxes(low, low + 0.01)
    assert leaves == [1000, 1]
