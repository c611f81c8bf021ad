"""The queue: owners share the farm equally, and an owner's share goes to its priorities.

Both levels use start-time fair queueing (Goyal, Vin and Cheng 1996), in core-seconds.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from threading import Lock
from typing import Generic, TypeVar

from rayfarm_service.scheduling.parts import Frame, Job, W

HEAD_START = 2.0  # Core-seconds that a newcomer gets before those who were there.
TRICKLE = 0.1  # What an owner's lower priorities get together, for each 1 of its highest.


@dataclass(eq=False)
class Account:
    used: float = -HEAD_START


A = TypeVar("A", bound=Account)


class Turns:
    def __init__(self) -> None:
        self._clock = 0.0

    def in_order(self, accounts: Iterable[A]) -> list[A]:
        """Least served first. A share that went unused is not saved up."""
        listed = list(accounts)
        for account in listed:
            account.used = max(account.used, self._clock - HEAD_START)
        return sorted(listed, key=lambda account: account.used)

    def serve(self, account: Account) -> None:
        self._clock = max(self._clock, account.used)


@dataclass(eq=False, kw_only=True)
class Lane(Account, Generic[W]):
    """One owner's jobs of one priority, first come first served."""

    owner: Owner[W]
    priority: int
    jobs: list[Job[W]] = field(default_factory=list)
    unopened: list[Job[W]] = field(default_factory=list)  # Those that may have more frames.
    wanting: set[Frame[W]] = field(default_factory=set)  # Frames that may use another machine.
    lock: Lock = field(default_factory=Lock)  # For `jobs`, in which other threads look up places.

    @property
    def weight(self) -> float:
        lanes = list(self.owner.lanes)
        if len(lanes) < 2 or self.priority >= max(lanes):
            return 1.0
        return TRICKLE / (len(lanes) - 1)

    def position(self, job: Job[W]) -> int:
        with self.lock:
            return bisect_left(self.jobs, _key(job), key=_key)


@dataclass(eq=False)
class Owner(Account, Generic[W]):
    lanes: dict[int, Lane[W]] = field(default_factory=dict)  # Those that have jobs.
    every_lane: dict[int, Lane[W]] = field(default_factory=dict)
    turns: Turns = field(default_factory=Turns)


class Shares(Generic[W]):
    def __init__(self) -> None:
        self.owners: dict[str, Owner[W]] = {}  # Those that have jobs.
        # Accounts outlast their jobs, or each new job would bring a new head start.
        self._every_owner: dict[str, Owner[W]] = {}
        self._turns = Turns()

    def lane(self, job: Job[W]) -> Lane[W]:
        return self._every_owner[job.owner].every_lane[job.priority]

    def add(self, job: Job[W]) -> None:
        owner = self.owners[job.owner] = self._every_owner.setdefault(job.owner, Owner())
        lane = owner.every_lane.setdefault(job.priority, Lane(owner=owner, priority=job.priority))
        owner.lanes[job.priority] = lane
        with lane.lock:
            insort(lane.jobs, job, key=_key)
        insort(lane.unopened, job, key=_key)

    def remove(self, job: Job[W]) -> None:
        lane = self.lane(job)
        for jobs in (lane.jobs, lane.unopened):
            index = bisect_left(jobs, _key(job), key=_key)
            if index < len(jobs) and jobs[index] is job:
                with lane.lock:
                    del jobs[index]
        if not lane.jobs:
            del lane.owner.lanes[job.priority]
        if not lane.owner.lanes:
            del self.owners[job.owner]

    def in_turn(self) -> Iterator[Lane[W]]:
        for owner in self._turns.in_order(self.owners.values()):
            highest_first = sorted(owner.lanes.values(), key=lambda lane: -lane.priority)
            yield from owner.turns.in_order(highest_first)

    def serve(self, lane: Lane[W], seconds: float) -> None:
        self._turns.serve(lane.owner)
        lane.owner.turns.serve(lane)
        self.charge(lane, seconds)

    def charge(self, lane: Lane[W], seconds: float) -> None:
        lane.owner.used += seconds
        lane.used += seconds / lane.weight

    def fraction(self, lane: Lane[W]) -> float:
        """The part of the farm that the lane gets while the queue stays as it is."""
        weights = sum(other.weight for other in lane.owner.lanes.values())
        return lane.weight / weights / len(self.owners)


def _key(job: Job[W]) -> tuple[float, str]:
    return job.order, job.id
