"""Gives a machine its next task. A decision looks at open frames only, never at the whole queue."""

from itertools import count, islice
from typing import Generic

from rayfarm_service.scheduling.fair_share import BURST_CREDIT, FairShareQueue, PriorityQueue
from rayfarm_service.scheduling.types import Assignment, Machine, QueueEntry, ScheduledFrame, W

_DEFAULT_LOAD_SECONDS = 0.05  # Seconds, until a frame has been loaded once.
_MAX_CONCURRENT_LOADS = 2  # Per queue and machine. Loading is mostly Python, and holds the GIL.
_LOOK_AHEAD = 4  # Jobs that a machine tries, when the first ones have blocklisted it.
# While other frames wait, a machine joins a frame only if the frame's remaining time exceeds both
# this multiple of its load time and this many seconds. So a small frame stays on few machines.
_MIN_LOAD_MULTIPLE, _MIN_SECONDS_TO_JOIN = 10, 2.0
_NEW_JOB_SECONDS = 1.0  # Of a whole machine. So much of a new job runs without waiting for cores.
_MAX_JOBS_TO_OVERTAKE = 4  # In its queue. A backlog of new jobs would overtake for ever.
_WARM_UP_SECONDS = 5.0  # How long a large frame that is not yet measured keeps its place in line.


class Scheduler(Generic[W]):
    def __init__(self) -> None:
        self.machines: set[Machine[W]] = set()
        self.may_open_frames = True
        self._fair_share: FairShareQueue[W] = FairShareQueue()
        self._numbers = count()

    @property
    def cores(self) -> int:
        return sum(machine.cores for machine in self.machines)

    @property
    def has_jobs(self) -> bool:
        return bool(self._fair_share.owners)

    def add_job(self, job: QueueEntry[W]) -> None:
        self._fair_share.add(job)

    def remove_job(self, job: QueueEntry[W]) -> None:
        """Remove a job. Its assignments keep their slots until each is completed."""
        for frame in list(job.frames):
            self.close_frame(frame)
        self._fair_share.remove(job)

    def close_frame(self, frame: ScheduledFrame[W]) -> None:
        frame.job.frames.remove(frame)
        self._fair_share.queue(frame.job).growable.discard(frame)
        for machine in frame.machines:
            machine.frames.discard(frame)
        frame.machines.clear()

    def add_machine(self, machine: Machine[W]) -> None:
        self.machines.add(machine)

    def remove_machine(self, machine: Machine[W]) -> None:
        """Stop assigning to a machine. The caller must still complete its assignments."""
        self.machines.discard(machine)
        for frame in list(machine.frames):
            self.unload(machine, frame)

    def loaded(self, assignment: Assignment[W], seconds: float) -> None:
        frame = assignment.frame
        if frame.machines.get(assignment.machine) is False:
            frame.machines[assignment.machine] = True
            frame.loaded_cores += assignment.machine.cores
            frame.load_seconds = seconds

    def unload(self, machine: Machine[W], frame: ScheduledFrame[W]) -> None:
        if (was_loaded := frame.machines.pop(machine, None)) is not None:
            machine.frames.discard(frame)
            frame.cores -= machine.cores
            frame.loaded_cores -= machine.cores if was_loaded else 0
            self._fair_share.queue(frame.job).growable.add(frame)

    def complete(self, assignment: Assignment[W], seconds: float) -> None:
        """Free the slot, and charge what the work really took."""
        frame, job = assignment.frame, assignment.frame.job
        queue = self._fair_share.queue(job)
        assignment.machine.assignments.discard(assignment)
        assignment.machine.busy_cores -= assignment.cores
        job.in_flight -= 1
        job.spent_seconds += seconds - assignment.seconds
        self._fair_share.charge(queue, seconds - assignment.seconds)
        if frame.machines:
            queue.growable.add(frame)  # It may have turned out larger than it seemed.

    def assign(self, machine: Machine[W], now: float) -> Assignment[W] | None:
        # Loads take no slot, so a file that is slow to read holds up nothing but its own job.
        if machine not in self.machines:
            return None
        is_full = machine.busy_cores >= machine.slots
        heads = (queue.jobs[0] for queue in self._fair_share.queues())
        if is_full and not any(self._may_overtake(job, machine) for job in heads):
            return None
        present = {assignment.frame.job for assignment in machine.assignments}
        if any(job.isolate for job in present) and len(present) > 1:
            return None
        for queue in self._fair_share.in_service_order():
            if is_full and not self._may_overtake(queue.jobs[0], machine):
                return None
            try:
                assignment = self._from_queue(queue, machine, present, now)
            except _WaitForIsolation:
                return None
            if assignment:
                job = assignment.frame.job
                assignment.oversubscribe = self._may_overtake(job, machine)
                machine.assignments.add(assignment)
                machine.busy_cores += assignment.cores
                job.in_flight += 1
                job.spent_seconds += assignment.seconds
                self._fair_share.serve(queue, assignment.seconds)
                return assignment
        return None

    def cores_for(self, job: QueueEntry[W]) -> float:
        """Estimate the job's cores while the queue stays as it is: 0 if it waits behind others."""
        queue = self._fair_share.queue(job)
        if not job.in_flight and queue.position(job):
            return 0.0
        serving = [other for other in queue.jobs[:_LOOK_AHEAD] if other.in_flight]
        part = job.in_flight / sum(other.in_flight for other in serving) if job in serving else 1.0
        return self.cores * self._fair_share.fraction(queue) * part

    def waiting_reason(self, job: QueueEntry[W]) -> str:
        """Say why a job has no task running although workers are ready. Safe on any thread."""
        queue = self._fair_share.queue(job)
        if job.blocklist and all(machine.name in job.blocklist for machine in list(self.machines)):
            return "Every ready worker is kept out of this job. Its log says why."
        if ahead := queue.position(job):
            return f"Waiting behind {ahead} earlier job{'s' * (ahead > 1)} of the same priority."
        if queue.weight < 1:
            return "Jobs of higher priority take most of the cores."
        if len(self._fair_share.owners) > 1:
            return "Waiting for its turn: the farm is shared with other owners."
        return "Waiting for a free core."

    def _may_overtake(self, job: QueueEntry[W], machine: Machine[W]) -> bool:
        """Whether a new job may start at once, beside the long job of another queue."""
        if job.spent_seconds >= max(BURST_CREDIT, _NEW_JOB_SECONDS * machine.cores):
            return False
        queue, running = self._fair_share.queue(job), machine.assignments
        if len(queue.jobs) > _MAX_JOBS_TO_OVERTAKE:
            return False
        others = (e.frame.job for e in running if e.frame.job.spent_seconds >= BURST_CREDIT)
        if all(self._fair_share.queue(other) is queue for other in others):
            return False
        return sum(each.cores for each in running if each.oversubscribe) < machine.cores

    def _from_queue(
        self, queue: PriorityQueue[W], machine: Machine[W], present: set[QueueEntry[W]], now: float
    ) -> Assignment[W] | None:
        on_machine = [
            frame for frame in machine.frames if self._fair_share.queue(frame.job) is queue
        ]
        may_load = sum(not frame.machines[machine] for frame in on_machine) < _MAX_CONCURRENT_LOADS
        queue.growable = {frame for frame in queue.growable if _outlasts_a_load(frame)}
        frames = sorted({*on_machine, *queue.growable}, key=lambda frame: frame.order)
        fallback = None
        for frame in frames:
            if not _may_run(frame.job, machine, present):
                continue
            if machine not in frame.machines:
                if may_load and _should_join(frame):
                    return _join(frame, machine)
                fallback = fallback or frame
            elif frame.machines[machine] and (
                task := frame.work.next_task(frame.loaded_cores, machine, len(self.machines))
            ):
                return Assignment(machine, frame, task, task.seconds)
            elif _warming_up(frame, now):
                return None
        if not may_load:
            return None
        has_room = self.may_open_frames and len(on_machine) <= machine.slots
        chosen = (has_room and self._open(queue, machine, present, now)) or fallback
        return _join(chosen, machine) if chosen else None

    def _open(
        self, queue: PriorityQueue[W], machine: Machine[W], present: set[QueueEntry[W]], now: float
    ) -> ScheduledFrame[W] | None:
        while allowed := next(
            (job for job in islice(queue.unopened, _LOOK_AHEAD) if _may_run(job, machine, present)),
            None,
        ):
            if (work := allowed.open_frame()) is not None:
                frame = ScheduledFrame(allowed, work, (allowed.order, next(self._numbers)), now)
                allowed.frames.append(frame)
                queue.growable.add(frame)
                return frame
            if allowed.is_opening:
                return None
            queue.unopened.remove(allowed)
        return None


class _WaitForIsolation(Exception):
    """An isolated job is next, so the machine takes nothing until it is empty."""


def _may_run(job: QueueEntry[W], machine: Machine[W], present: set[QueueEntry[W]]) -> bool:
    if machine.name in job.blocklist:
        return False
    others = present - {job}
    if any(other.isolate for other in others):
        return False
    if job.isolate and others:
        if job.in_flight:
            return False  # The job is already running alone on another machine.
        raise _WaitForIsolation
    return True


def _join(frame: ScheduledFrame[W], machine: Machine[W]) -> Assignment[W]:
    frame.machines[machine] = False
    frame.cores += machine.cores
    machine.frames.add(frame)
    return Assignment(machine, frame, None, frame.load_seconds or _DEFAULT_LOAD_SECONDS)


def _seconds_to_go(frame: ScheduledFrame[W]) -> float:
    return frame.work.remaining_seconds / frame.cores if frame.cores else float("inf")


def _outlasts_a_load(frame: ScheduledFrame[W]) -> bool:
    return _seconds_to_go(frame) > 2 * (frame.load_seconds or _DEFAULT_LOAD_SECONDS)


def _should_join(frame: ScheduledFrame[W]) -> bool:
    loading = frame.load_seconds or _DEFAULT_LOAD_SECONDS
    return _seconds_to_go(frame) > max(_MIN_LOAD_MULTIPLE * loading, _MIN_SECONDS_TO_JOIN)


def _warming_up(frame: ScheduledFrame[W], now: float) -> bool:
    """Whether a large frame is still being timed, and will soon use every core."""
    is_large = _seconds_to_go(frame) > _MIN_SECONDS_TO_JOIN
    return is_large and not frame.work.measured and now - frame.opened < _WARM_UP_SECONDS
