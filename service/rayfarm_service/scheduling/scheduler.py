"""Gives each free slot a task. A decision looks at open frames only, never along the queue."""

from itertools import count, islice
from typing import Generic

from rayfarm_service.scheduling.parts import Assignment, Frame, Job, Machine, W
from rayfarm_service.scheduling.shares import HEAD_START, Lane, Shares

_LOAD_GUESS = 0.05  # Seconds, until a frame has been loaded once.
_LOADS_AT_ONCE = 2  # For one lane on one machine. Loading is mostly Python, which does not scale.
_LOOK_AHEAD = 4  # Jobs that a machine tries, when it is barred from those at the front.
# While other frames wait, a machine joins a frame only if it still has this many times its
# loading to run, and this many seconds. So a small frame stays on few machines.
_WORTH_LOADS, _WORTH_SECONDS = 10, 2.0
_WARM_UP_SECONDS = 5.0  # How long a large frame that is not yet measured keeps its place in line.


class Scheduler(Generic[W]):
    def __init__(self) -> None:
        self.machines: set[Machine[W]] = set()
        self.may_open_frames = True
        self._shares: Shares[W] = Shares()
        self._numbers = count()

    @property
    def cores(self) -> int:
        return sum(machine.cores for machine in self.machines)

    @property
    def has_jobs(self) -> bool:
        return bool(self._shares.owners)

    def add_job(self, job: Job[W]) -> None:
        self._shares.add(job)

    def remove_job(self, job: Job[W]) -> None:
        """Its assignments keep their slots until each is settled."""
        for frame in list(job.frames):
            self.close_frame(frame)
        self._shares.remove(job)

    def close_frame(self, frame: Frame[W]) -> None:
        frame.job.frames.remove(frame)
        self._shares.lane(frame.job).wanting.discard(frame)
        for machine in frame.machines:
            machine.frames.discard(frame)
        frame.machines.clear()

    def add_machine(self, machine: Machine[W]) -> None:
        self.machines.add(machine)

    def remove_machine(self, machine: Machine[W]) -> None:
        """It gets nothing more. Its assignments are still to be settled."""
        self.machines.discard(machine)
        for frame in list(machine.frames):
            self.unload(machine, frame)

    def loaded(self, assignment: Assignment[W], seconds: float) -> None:
        frame = assignment.frame
        if assignment.machine in frame.machines:
            frame.machines[assignment.machine] = True
            frame.load_seconds = seconds

    def unload(self, machine: Machine[W], frame: Frame[W]) -> None:
        if frame.machines.pop(machine, None) is not None:
            machine.frames.discard(frame)
            frame.cores -= machine.cores
            self._shares.lane(frame.job).wanting.add(frame)

    def settle(self, assignment: Assignment[W], seconds: float) -> None:
        """Free the slot, and charge what the work really took."""
        frame, job = assignment.frame, assignment.frame.job
        lane = self._shares.lane(job)
        assignment.machine.assignments.discard(assignment)
        assignment.machine.tasks -= assignment.task is not None
        job.in_flight -= 1
        job.spent_seconds += seconds - assignment.seconds
        self._shares.charge(lane, seconds - assignment.seconds)
        if frame.machines:
            lane.wanting.add(frame)  # It may have turned out larger than it seemed.

    def assign(self, machine: Machine[W], now: float) -> Assignment[W] | None:
        # Loads take no slot, so a file that is slow to read holds up nothing but its own job.
        if machine not in self.machines or machine.tasks >= machine.slots:
            return None
        present = {assignment.frame.job for assignment in machine.assignments}
        if any(job.suspect for job in present) and len(present) > 1:
            return None
        for lane in self._shares.in_turn():
            try:
                assignment = self._from_lane(lane, machine, present, now)
            except _MakeRoom:
                return None
            if assignment:
                job = assignment.frame.job
                assignment.express = job.spent_seconds < HEAD_START and any(
                    other.spent_seconds >= HEAD_START and self._shares.lane(other) is not lane
                    for other in present
                )
                machine.assignments.add(assignment)
                machine.tasks += assignment.task is not None
                job.in_flight += 1
                job.spent_seconds += assignment.seconds
                self._shares.serve(lane, assignment.seconds)
                return assignment
        return None

    def cores_for(self, job: Job[W]) -> float:
        """What the job can count on while the queue stays as it is: nothing, behind others."""
        lane = self._shares.lane(job)
        if not job.in_flight and lane.position(job):
            return 0.0
        serving = [other for other in lane.jobs[:_LOOK_AHEAD] if other.in_flight]
        part = job.in_flight / sum(other.in_flight for other in serving) if job in serving else 1.0
        return self.cores * self._shares.fraction(lane) * part

    def waiting_reason(self, job: Job[W]) -> str:
        """Why a job has no task running, on a farm that works. Any thread may ask."""
        lane = self._shares.lane(job)
        if ahead := lane.position(job):
            return f"Waiting behind {ahead} earlier job{'s' * (ahead > 1)} of the same priority."
        if lane.weight < 1:
            return "Jobs of higher priority take most of the cores."
        if len(self._shares.owners) > 1:
            return "Waiting for its turn: the farm is shared with other owners."
        return "Waiting for a free core."

    def _from_lane(
        self, lane: Lane[W], machine: Machine[W], present: set[Job[W]], now: float
    ) -> Assignment[W] | None:
        held = [frame for frame in machine.frames if self._shares.lane(frame.job) is lane]
        may_load = sum(not frame.machines[machine] for frame in held) < _LOADS_AT_ONCE
        lane.wanting = {frame for frame in lane.wanting if _outlasts_a_load(frame)}
        frames = sorted({*held, *lane.wanting}, key=lambda frame: frame.order)
        spare = None
        for frame in frames:
            if not _may_run(frame.job, machine, present):
                continue
            if machine not in frame.machines:
                if may_load and _worth_joining(frame):
                    return _join(frame, machine)
                spare = spare or frame
            elif frame.machines[machine] and (
                task := frame.work.next_task(frame.cores, self.cores)
            ):
                return Assignment(machine, frame, task, task.seconds)
            elif _warming_up(frame, now):
                return None
        if not may_load:
            return None
        has_room = self.may_open_frames and len(held) <= machine.slots
        chosen = (has_room and self._open(lane, machine, present, now)) or spare
        return _join(chosen, machine) if chosen else None

    def _open(
        self, lane: Lane[W], machine: Machine[W], present: set[Job[W]], now: float
    ) -> Frame[W] | None:
        while allowed := next(
            (job for job in islice(lane.unopened, _LOOK_AHEAD) if _may_run(job, machine, present)),
            None,
        ):
            if (work := allowed.open_frame()) is not None:
                frame = Frame(allowed, work, (allowed.order, next(self._numbers)), now)
                allowed.frames.append(frame)
                lane.wanting.add(frame)
                return frame
            lane.unopened.remove(allowed)
        return None


class _MakeRoom(Exception):
    """It is a suspect's turn, so the machine takes nothing until it is empty."""


def _may_run(job: Job[W], machine: Machine[W], present: set[Job[W]]) -> bool:
    if machine.name in job.barred:
        return False
    others = present - {job}
    if any(other.suspect for other in others):
        return False
    if job.suspect and others:
        if job.in_flight:
            return False  # It is on trial on another machine.
        raise _MakeRoom
    return True


def _join(frame: Frame[W], machine: Machine[W]) -> Assignment[W]:
    frame.machines[machine] = False
    frame.cores += machine.cores
    machine.frames.add(frame)
    return Assignment(machine, frame, None, frame.load_seconds or _LOAD_GUESS)


def _seconds_to_go(frame: Frame[W]) -> float:
    return frame.work.remaining_seconds / frame.cores if frame.cores else float("inf")


def _outlasts_a_load(frame: Frame[W]) -> bool:
    return _seconds_to_go(frame) > 2 * (frame.load_seconds or _LOAD_GUESS)


def _worth_joining(frame: Frame[W]) -> bool:
    loading = frame.load_seconds or _LOAD_GUESS
    return _seconds_to_go(frame) > max(_WORTH_LOADS * loading, _WORTH_SECONDS)


def _warming_up(frame: Frame[W], now: float) -> bool:
    """It will soon want every core, so those behind it had better not start."""
    is_large = _seconds_to_go(frame) > _WORTH_SECONDS
    return is_large and not frame.work.measured and now - frame.opened < _WARM_UP_SECONDS
