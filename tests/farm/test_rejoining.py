"""`rayfarm worker` against the real engine and API, with nodes whose processes never end."""

import pytest

from rayfarm_worker import join
from rayfarm_worker.node import Cluster
from support.farm import wait_for
from support.thread_farm import ThreadFarm


class Membership:
    """A worker, a farm, and the nodes that the worker has started."""

    def __init__(self, farm, monkeypatch):
        self.farm, self.nodes = farm, []
        monkeypatch.setattr(join, "Node", self._start_node)
        monkeypatch.setattr(join, "_QUERY_SECONDS", 0)
        self.agent = join._WorkerAgent("http://localhost", "join", 1, "south")
        self.agent._http = farm.http
        farm.http.headers["Authorization"] = "Bearer join"

    def _start_node(self, spec, token):
        self.nodes.append(EndlessNode())
        return self.nodes[-1]

    def register(self):
        node_id = self.farm.pool.add("south", 1).id
        self.nodes[-1].cluster = Cluster("", "", "", "", node_id)
        return node_id

    def step(self):
        for _ in range(3):
            self.agent.step()
        return [node.alive for node in self.nodes]


class EndlessNode:
    alive, cluster = True, None

    def stop(self):
        self.alive = False

    def prune_logs(self):
        pass


@pytest.fixture
def membership(tmp_path, monkeypatch):
    with ThreadFarm(tmp_path, workers=()) as farm:
        farm.pool.tamper = lambda _, method, __, call: None if method == "warm_up" else call()
        yield Membership(farm, monkeypatch)


def test_a_node_that_runs_on_after_ray_declared_it_dead_is_replaced(membership):
    farm = membership.farm
    assert membership.step() == [True]  # It is not listed yet, and gets time to start.
    node_id = membership.register()
    wait_for(lambda: farm.engine.has_node(node_id))
    assert membership.step() == [True]
    del farm.pool.members[node_id]
    wait_for(lambda: not farm.engine.has_node(node_id))
    assert membership.step() == [False, True]


def test_a_node_that_hangs_as_it_starts_is_replaced(membership, monkeypatch):
    monkeypatch.setattr(join, "_MAX_JOIN_SECONDS", 0)
    assert membership.step() == [False, False, True]
