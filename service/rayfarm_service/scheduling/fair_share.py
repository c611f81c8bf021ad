"""The queue: owners share the farm equally, and an owner's share goes to its priorities.

Both levels use start-time fair queueing (Goyal, Vin and Cheng 1996), in core-seconds.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from threading import Lock
from typing import Generic, TypeVar

from rayfarm_service.scheduling.types import QueueEntry, ScheduledFrame, W

BURST_CREDIT = 2.0  # Core-seconds that a newly active flow gets ahead of the others.
LOW_PRIORITY_WEIGHT = 0.1  # Of all an owner's lower priorities together; the highest has 1.


@dataclass(eq=False)
class Flow:
    virtual_time: float = -BURST_CREDIT


A = TypeVar("A", bound=Flow)


class VirtualClock:
    def __init__(self) -> None:
        self._clock = 0.0

    def in_order(self, flows: Iterable[A]) -> list[A]:
        """Sort the least served first. An idle flow saves up no more than `BURST_CREDIT`."""
        listed = list(flows)
        for flow in listed:
            flow.virtual_time = max(flow.virtual_time, self._clock - BURST_CREDIT)
        return sorted(listed, key=lambda flow: flow.virtual_time)

    def serve(self, flow: Flow) -> None:
        self._clock = max(self._clock, flow.virtual_time)


@dataclass(eq=False, kw_only=True)
class PriorityQueue(Flow, Generic[W]):
    """One owner's jobs of one priority, first come first served."""

    owner: OwnerQueue[W]
    priority: int
    jobs: list[QueueEntry[W]] = field(default_factory=list)
    unopened: list[QueueEntry[W]] = field(default_factory=list)  # Those that may have more frames.
    growable: set[ScheduledFrame[W]] = field(
        default_factory=set
    )  # Frames that may use another machine.
    lock: Lock = field(default_factory=Lock)  # For `jobs`, which other threads search.

    @property
    def weight(self) -> float:
        queues = list(self.owner.queues)
        if len(queues) < 2 or self.priority >= max(queues):
            return 1.0
        return LOW_PRIORITY_WEIGHT / (len(queues) - 1)

    def position(self, job: QueueEntry[W]) -> int:
        with self.lock:
            return bisect_left(self.jobs, _key(job), key=_key)


@dataclass(eq=False)
class OwnerQueue(Flow, Generic[W]):
    queues: dict[int, PriorityQueue[W]] = field(default_factory=dict)  # Those that have jobs.
    all_queues: dict[int, PriorityQueue[W]] = field(default_factory=dict)
    clock: VirtualClock = field(default_factory=VirtualClock)


class FairShareQueue(Generic[W]):
    def __init__(self) -> None:
        self.owners: dict[str, OwnerQueue[W]] = {}  # Those that have jobs.
        # Flows outlast their jobs, or each new job would bring a new burst credit.
        self._all_owners: dict[str, OwnerQueue[W]] = {}
        self._virtual_clock = VirtualClock()

    def queue(self, job: QueueEntry[W]) -> PriorityQueue[W]:
        return self._all_owners[job.owner].all_queues[job.priority]

    def add(self, job: QueueEntry[W]) -> None:
        owner = self.owners[job.owner] = self._all_owners.setdefault(job.owner, OwnerQueue())
        queue = owner.all_queues.setdefault(
            job.priority, PriorityQueue(owner=owner, priority=job.priority)
        )
        owner.queues[job.priority] = queue
        with queue.lock:
            insort(queue.jobs, job, key=_key)
        insort(queue.unopened, job, key=_key)

    def remove(self, job: QueueEntry[W]) -> None:
        queue = self.queue(job)
        for jobs in (queue.jobs, queue.unopened):
            index = bisect_left(jobs, _key(job), key=_key)
            if index < len(jobs) and jobs[index] is job:
                with queue.lock:
                    del jobs[index]
        if not queue.jobs:
            del queue.owner.queues[job.priority]
        if not queue.owner.queues:
            del self.owners[job.owner]

    def queues(self) -> Iterator[PriorityQueue[W]]:
        return (queue for owner in self.owners.values() for queue in owner.queues.values())

    def in_service_order(self) -> Iterator[PriorityQueue[W]]:
        for owner in self._virtual_clock.in_order(self.owners.values()):
            highest_first = sorted(owner.queues.values(), key=lambda queue: -queue.priority)
            yield from owner.clock.in_order(highest_first)

    def serve(self, queue: PriorityQueue[W], seconds: float) -> None:
        self._virtual_clock.serve(queue.owner)
        queue.owner.clock.serve(queue)
        self.charge(queue, seconds)

    def charge(self, queue: PriorityQueue[W], seconds: float) -> None:
        queue.owner.virtual_time += seconds
        queue.virtual_time += seconds / queue.weight

    def fraction(self, queue: PriorityQueue[W]) -> float:
        """Return the share of the farm that `queue` gets until jobs come or go."""
        weights = sum(other.weight for other in queue.owner.queues.values())
        return queue.weight / weights / len(self.owners)


def _key(job: QueueEntry[W]) -> tuple[float, str]:
    return job.order, job.id
