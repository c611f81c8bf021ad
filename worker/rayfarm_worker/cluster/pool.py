"""The cluster, through Ray. Import it only in a process whose environment is from `ray_env`."""

import logging
from concurrent.futures import Future
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources
from ray.exceptions import OutOfMemoryError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayfarm_worker.cluster.actor import RayfarmActor
from rayfarm_worker.cluster.client import NodeInfo
from rayfarm_worker.cluster.messages import Failure, FailureKind
from rayfarm_worker.node import Cluster

_SPARE_THREADS = 16  # For loads and arriving assets. The renderer itself limits tasks to cores.


class RayPool:
    def __init__(self, cluster: Cluster) -> None:
        ray.init(
            address=cluster.address,
            _node_ip_address=cluster.host,
            _temp_dir=cluster.folder,  # It picks our node from among those on this machine.
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
        remote: Any = ray.remote  # Its annotations lack this option.
        self._actor_class = remote(concurrency_groups={"control": 2})(RayfarmActor)

    def nodes(self) -> list[NodeInfo]:
        return [
            NodeInfo(node["NodeID"], node["NodeName"], int(node["Resources"]["CPU"]))
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        ]

    def start_actor(self, node: NodeInfo) -> "_RayActor":
        handle = self._actor_class.options(
            num_cpus=node.cpus,
            max_concurrency=3 * node.cpus + _SPARE_THREADS,
            max_restarts=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
        ).remote(node.cpus)
        return _RayActor(handle)

    def share(self, value: Any) -> Any:
        return ray.put(value)

    def request_cores(self, cores: int) -> None:
        request_resources(num_cpus=cores)


class _RayActor:
    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._control = handle.call.options(concurrency_group="control")

    def work(self, method: str, *arguments: Any) -> Future[Any]:
        return outcome_of(self._handle.call.remote(method, *arguments))

    def control(self, method: str, *arguments: Any) -> Future[Any]:
        return outcome_of(self._control.remote(method, *arguments))

    def kill(self) -> None:
        ray.kill(self._handle)


def outcome_of(reference: Any) -> Future[Any]:
    outcome: Future[Any] = Future()

    def translate(done: Future[Any]) -> None:
        done.object_ref = None  # type: ignore[attr-defined]
        error = done.exception()
        outcome.set_result(_failure(error) if error else done.result())

    reference.future().add_done_callback(translate)
    return outcome


def _failure(error: BaseException) -> Failure:
    if isinstance(error, OutOfMemoryError):
        return Failure(FailureKind.CRASH, "the machine ran out of memory", str(error))
    if isinstance(error, RayTaskError):
        return Failure(
            FailureKind.ERROR, f"{type(error.cause).__name__}: {error.cause}", str(error)
        )
    if getattr(error, "actor_init_failed", False):
        return Failure(FailureKind.CRASH, str(error).strip().splitlines()[-1], str(error))
    return Failure(FailureKind.CRASH, "its process crashed, or was killed or cut off", str(error))
