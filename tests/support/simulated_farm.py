"""The real scheduler, with simulated machines and a simulated clock."""

import heapq
import random
from collections import Counter, deque
from itertools import count
from typing import NamedTuple

from rayfarm_service.scheduling import Machine, QueueEntry, Scheduler


class SimulatedTask(NamedTuple):
    seconds: float
    cores: int = 1


class SimulatedFrame:
    """A preview task, which measures the frame, and then equal tasks."""

    def __init__(self, job, number, seconds, task_seconds):
        self.job, self.number = job, number
        self.remaining_seconds = self.unsent = seconds
        self.task_seconds = task_seconds
        self.measured = self.previewing = False
        self.machines = set()

    def next_task(self, cores, machine, farm_machines):
        if not self.measured:
            asked, self.previewing = self.previewing, True
            return None if asked else self._take(0.01)
        return self._take(self.task_seconds) if self.unsent > 1e-9 else None

    def _take(self, seconds):
        task = SimulatedTask(min(seconds, self.unsent))
        self.unsent -= task.seconds
        return task


class Simulation:
    def __init__(self, machines=1, cores=2, load_seconds=0.02, round_trip=0.003, jitter=0.2):
        self.scheduler = Scheduler()
        self.machines = [Machine(f"m{number}", cores) for number in range(machines)]
        for machine in self.machines:
            self.scheduler.add_machine(machine)
        self.load_seconds, self.round_trip, self.jitter = load_seconds, round_trip, jitter
        self.now, self.tasks = 0.0, 0
        self.busy_seconds = 0.0  # Summed over cores.
        self.served = Counter()  # Core-seconds, by job.
        self.started, self.finished = {}, {}  # Times, by job.
        self.frames = []  # In the order in which they finished.
        self._frames_left = {}
        self._running = Counter()
        self._queued = {machine: deque() for machine in self.machines}
        self._events = []
        self._numbers = count()
        self._random = random.Random(0)

    def submit(self, name, seconds, *, frames=1, owner="one", priority=50, task_seconds=1.0):
        works = (SimulatedFrame(name, number, seconds, task_seconds) for number in range(frames))
        job = QueueEntry(name, owner, priority, next(self._numbers), lambda: next(works, None))
        self._frames_left[name] = frames
        self.scheduler.add_job(job)
        return job

    def run(self, until=float("inf")):
        self._fill()
        while self._events and self._events[0][0] <= until:
            time, _, handle, assignment, seconds = heapq.heappop(self._events)
            self._advance(time)
            handle(assignment, seconds)
        if until < float("inf"):
            self._advance(until)

    def _advance(self, time):
        self.busy_seconds += (time - self.now) * self._running.total()
        self.now = time

    def _at(self, delay, handle, assignment, seconds=0.0):
        event = (self.now + delay, next(self._numbers), handle, assignment, seconds)
        heapq.heappush(self._events, event)

    def _fill(self):
        """As the engine does it: every machine is asked after every event."""
        machines = self.machines
        while machines:
            machines = [machine for machine in machines if self._assign_one(machine)]

    def _assign_one(self, machine):
        if assignment := self.scheduler.assign(machine, self.now):
            self.started.setdefault(assignment.frame.job.id, self.now)
            self._at(self.round_trip, self._arrive, assignment)
        return assignment

    def _arrive(self, assignment, _):
        if assignment.task is None:
            self._at(self.load_seconds, self._end, assignment, self.load_seconds)
        elif assignment.oversubscribe:
            self._start(assignment)
        else:
            self._queued[assignment.machine].append(assignment)
            self._use_cores(assignment.machine)

    def _use_cores(self, machine):
        while self._queued[machine] and self._running[machine] < machine.cores:
            self._running[machine] += 1
            self._start(self._queued[machine].popleft())

    def _start(self, assignment):
        seconds = assignment.task.seconds * self._random.uniform(1 - self.jitter, 1 + self.jitter)
        self._at(seconds, self._end, assignment, seconds)

    def _end(self, assignment, seconds):
        frame, work = assignment.frame, assignment.frame.work
        self.scheduler.complete(assignment, seconds)
        if assignment.task is None:
            work.machines.add(assignment.machine)
            self.scheduler.loaded(assignment, seconds)
        else:
            self.tasks += 1
            self.served[work.job] += seconds
            self._running[assignment.machine] -= not assignment.oversubscribe
            self._use_cores(assignment.machine)
            work.measured = True
            work.remaining_seconds -= assignment.task.seconds
            if work.remaining_seconds < 1e-6 and frame in frame.job.frames:
                self._finish(frame)
        self._fill()

    def _finish(self, frame):
        self.scheduler.close_frame(frame)
        self.frames.append(frame.work)
        self._frames_left[frame.job.id] -= 1
        if not self._frames_left[frame.job.id]:
            self.scheduler.remove_job(frame.job)
            self.finished[frame.job.id] = self.now
