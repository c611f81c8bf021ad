"""Keeps a healthy actor on every node, and tells the scheduler which of them take work."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from math import inf
from typing import Any

import structlog

from rayfarm_service.engine.errands import Errands
from rayfarm_service.engine.frames import FrameRun
from rayfarm_service.engine.roster import Record, Roster
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.farm import Worker
from rayfarm_service.scheduling import Blame, Machine, Scheduler
from rayfarm_service.store import NotFound, Store, asset_key
from rayfarm_worker.link import Link, NodeInfo, Pool
from rayfarm_worker.messages import Failure, Health
from rayfarm_worker.versions import mismatch, versions

_FAILED_STARTS = 3  # In a row, after which a worker is shown as set aside.
_LONGEST_PAUSE = 60.0  # Seconds between attempts to start an actor.
_GHOST_SECONDS = 20.0  # Ray lists a killed node as alive for up to this long.

log = structlog.get_logger()


@dataclass(eq=False)
class Seat:
    """One node, and its actor of the moment."""

    node: NodeInfo
    record: Record
    machine: Machine[FrameRun]
    link: Link | None = None
    health: Health | None = None  # This actor's last answer.
    asked_at: float | None = None  # Of a health call that is still unanswered.
    alive_at: float = -inf  # When the last health call that it answered was made.
    next_call: float = 0.0
    warm: bool = False
    in_doubt: bool = False  # An actor was lost here, and no other has answered since.
    failed_starts: int = 0
    refusal: str | None = None  # Why no actor of use can be started here.
    freezes: int = 0  # In a row. Each doubles its patience, in case it was only overloaded.
    jobs: set[str] = field(default_factory=set)  # Whose scenes it may have cached.

    @property
    def name(self) -> str:
        return self.machine.name

    @property
    def draining(self) -> bool:
        return self.record.history.draining or bool(self.health and self.health.leaving)


class _StoredAssets:
    def __init__(self, store: Store) -> None:
        self._blobs = store.blobs

    def size(self, sha256: str) -> int:
        try:
            return self._blobs.size(asset_key(sha256))
        except NotFound:
            raise FileNotFoundError(sha256) from None

    def read(self, sha256: str, start: int, length: int) -> bytes:
        try:
            return self._blobs.read(asset_key(sha256), start, length)
        except NotFound:
            raise FileNotFoundError(sha256) from None


class Fleet:
    def __init__(
        self,
        store: Store,
        scheduler: Scheduler[FrameRun],
        blame: Blame,
        errands: Errands,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self.pool: Pool | None = None
        self.roster = Roster(store, errands)
        self.seats: dict[str, Seat] = {}  # By name.
        self.resting = False  # With no actors, an autoscaler sees the nodes as idle.
        self.on_loss: Callable[[Seat, str], None] = lambda *_: None
        self._ghosts: dict[str, float] = {}
        self._arrivals: dict[str, float] = {}  # When each node without a seat was first seen.
        self._assets = _StoredAssets(store)
        self._versions = versions()
        self._scheduler = scheduler
        self._blame = blame
        self._errands = errands
        self._clock = clock
        self._timing = timing

    def see(self, nodes: Sequence[NodeInfo]) -> None:
        living = {node.id: node for node in nodes}
        for seat in list(self.seats.values()):
            if not living.pop(seat.node.id, None):
                self.lose(seat, "it left the cluster, or was cut off")
                del self.seats[seat.name]
                log.info("A worker left", worker=seat.name)
        self._ghosts = {i: until for i, until in self._ghosts.items() if until > self._clock.now}
        self._arrivals = {i: self._arrivals.get(i, self._clock.now) for i in living}
        for node in living.values():
            if node.id not in self._ghosts:
                self._admit(node)

    def tick(self) -> None:
        for seat in self.seats.values():
            self._tend(seat)
        self.roster.tick(self._clock.now, set(self.seats))

    def lose(self, seat: Seat, reason: str) -> None:
        """Give up on the seat's actor. The next tick starts another."""
        if not seat.link:
            return
        self._dismiss(seat)
        seat.in_doubt = True
        if seat.machine.assignments:
            self.note_failure(seat, reason)
            self.on_loss(seat, reason)

    def note_failure(self, seat: Seat, reason: str, details: str = "") -> None:
        log.warning("A worker failed", worker=seat.name, reason=details or reason)
        self.roster.note_failure(seat.record, reason)

    def set_aside(self, seat: Seat, reason: str, seconds: float) -> None:
        self._blame.set_aside(seat.name, reason, self._clock.now + seconds)
        self.review(seat)

    def drain(self, name: str, draining: bool) -> None:
        if record := self.roster.records.get(name):
            self.roster.set_draining(record, draining)
        if not draining:
            self._blame.take_back(name)
        if seat := self.seats.get(name):
            seat.next_call = 0.0
            self.review(seat)

    def forget(self, sha256s: Collection[str]) -> None:
        """An actor's caches begin and end with it, so only the living need to be told."""
        for seat in self.seats.values():
            if seat.link:
                seat.link.forget(sha256s)

    def erase(self, job_ids: Collection[str]) -> None:
        for seat in self.seats.values():
            if seat.link:
                seat.link.erase(job_ids)

    def forget_job(self, job_id: str) -> None:
        for seat in self.seats.values():
            if seat.link and job_id in seat.jobs:
                seat.jobs.remove(job_id)
                seat.link.forget([job_id])

    def review(self, seat: Seat) -> None:
        takes_work = seat.warm and self.status(seat) == "ready"
        (self._scheduler.add_machine if takes_work else self._scheduler.remove_machine)(
            seat.machine
        )

    def status(self, seat: Seat) -> str:
        if seat.draining:
            return "draining" if seat.machine.assignments else "drained"
        if self._why_aside(seat):
            return "set_aside"
        if seat.warm or self.resting:
            return "ready"
        return "offline" if seat.in_doubt else "starting"

    def views(self) -> list[Worker]:
        views = []
        for name, record in sorted(self.roster.records.items()):
            seat = self.seats.get(name)
            busy = min(len(seat.machine.assignments), record.cpus) if seat else 0
            views.append(record.view(self.status(seat) if seat else "offline", busy))
        return views

    def waiting_reason(self) -> str | None:
        """Why no job can run, if that is so."""
        if self._scheduler.machines:
            return None
        seats = [(self.status(seat), seat) for seat in self.seats.values()]
        if any(seat.health and seat.health.compiling for _, seat in seats):
            return "Compiling the renderer's kernels, which takes about a minute, once."
        if not self.pool or any(status in ("starting", "ready") for status, _ in seats):
            return "Waiting for a worker to start."
        for status, seat in seats:
            if status == "set_aside":
                # A task's error may quote another owner's scene.
                is_private = not seat.refusal and self._blame.is_aside_over_a_job(seat.name)
                why = "it keeps failing" if is_private else self._why_aside(seat)
                return f"No worker can take work. {seat.name} is set aside: {why}"
        if any(status != "offline" for status, _ in seats):
            return "Every worker is drained."
        return "No worker is connected. Add one with `rayfarm worker`."

    def _why_aside(self, seat: Seat) -> str | None:
        return seat.refusal or self._blame.why_aside(seat.name, self._clock.now)

    def _admit(self, node: NodeInfo) -> None:
        """A worker that returns as a new node gets its old name; a namesake gets a number."""
        names = chain([node.name], (f"{node.name}-{number}" for number in count(2)))
        for name in names:
            former = self.seats.get(name)
            if not former or former.in_doubt:
                break
            if former.alive_at < self._arrivals[node.id] and not self.resting:
                return  # It may be this worker's last node, not yet missed. Its answer will tell.
        if former:
            self._dismiss(former)
            self._ghosts[former.node.id] = self._clock.now + _GHOST_SECONDS
        self.seats[name] = Seat(node, self.roster.enrol(name, node.cpus), Machine(name, node.cpus))
        log.info("A worker joined", worker=name, cpus=node.cpus)
        self._tend(self.seats[name])

    def _tend(self, seat: Seat) -> None:
        now = self._clock.now
        if self.resting:
            if not seat.machine.assignments:
                self._dismiss(seat)
        elif seat.asked_at is not None:
            # A compiler on a busy machine can keep its process from answering.
            is_up = seat.health and not seat.health.compiling
            patience = self._timing.silence * 2**seat.freezes if is_up else self._timing.start
            if now - seat.asked_at > patience:
                seat.freezes = min(seat.freezes + 1, 2)
                self._failed(seat, f"it gave no answer for {patience:.0f} s")
        elif now >= seat.next_call:
            assert self.pool
            seat.link = seat.link or Link(self.pool.start_actor(seat.node), self._assets)
            seat.asked_at = now
            seat.link.health(self._reply(seat, self._heard))
        self.review(seat)

    def _reply(self, seat: Seat, handle: Callable[[Seat, Any], None]) -> Callable[[Any], None]:
        def answered(link: Link | None, answer: Any) -> None:
            if link is not seat.link:
                return
            if not isinstance(answer, Failure):
                handle(seat, answer)
            else:
                log.debug("An actor failed", worker=seat.name, details=answer.traceback)
                self._failed(seat, answer.message)

        return partial(self._errands.post, answered, seat.link)

    def _heard(self, seat: Seat, health: Health) -> None:
        assert seat.link
        is_first, seat.health, seat.in_doubt = seat.health is None, health, False
        if seat.asked_at is not None:
            seat.alive_at = seat.asked_at
        seat.asked_at, seat.next_call = None, self._clock.now + self._timing.health
        seat.record.version = health.versions.get("rayfarm")
        if is_first and (problem := mismatch(health.versions, self._versions)):
            seat.failed_starts = max(seat.failed_starts, _FAILED_STARTS)
            self._failed(seat, problem)
        elif is_first:
            if health.compiling:
                log.info("Compiling the kernels: about a minute, once", worker=seat.name)
            seat.link.warm_up(self._reply(seat, self._warmed))
        elif health.leaving and not seat.machine.assignments:
            self.review(seat)
            seat.link.dismiss()

    def _warmed(self, seat: Seat, _: None) -> None:
        seat.warm, seat.failed_starts, seat.refusal = True, 0, None
        self.review(seat)
        log.info("A worker is ready", worker=seat.name)

    def _failed(self, seat: Seat, reason: str) -> None:
        seat.failed_starts += not seat.warm
        self.lose(seat, reason)
        seat.next_call = self._clock.now + min(seat.failed_starts**2, _LONGEST_PAUSE)
        if seat.failed_starts >= _FAILED_STARTS:
            seat.refusal = f"it cannot start: {reason}"
            self.note_failure(seat, seat.refusal)

    def _dismiss(self, seat: Seat) -> None:
        if seat.link:
            seat.link.close()
        seat.link = seat.health = seat.asked_at = None
        seat.warm, seat.next_call = False, 0.0
        seat.jobs.clear()
        self._scheduler.remove_machine(seat.machine)
