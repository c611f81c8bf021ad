"""Each worker's statistics and history, by name. The history is stored, and survives restarts."""

import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from rayfarm_service.engine.background_io import BackgroundIO
from rayfarm_service.farm import Worker
from rayfarm_service.store import Store, WorkerHistory

SAMPLE_SECONDS = 5.0
_MAX_SAMPLES = 120
_LISTED_SECONDS = 3600.0  # How long a worker that has gone stays in the list.


@dataclass
class WorkerRecord:
    history: WorkerHistory
    cpus: int = 0
    version: str | None = None
    tasks_done: int = 0
    paths: float = 0.0  # Since the last sample.
    throughput: deque[float] = field(default_factory=lambda: deque(maxlen=_MAX_SAMPLES))
    seen: float = 0.0

    def view(self, status: str, busy: int) -> Worker:
        return Worker(
            name=self.history.name,
            cpus=self.cpus,
            status=status,
            busy=busy,
            version=self.version,
            paths_per_second=self.throughput[-1] if self.throughput else 0.0,
            throughput=list(self.throughput),
            tasks_done=self.tasks_done,
            failures=self.history.failures,
            last_failure=self.history.last_failure,
            last_seen=datetime.fromtimestamp(self.seen, UTC),
        )


class WorkerRegistry:
    def __init__(self, store: Store, io: BackgroundIO) -> None:
        self._store = store
        self._io = io
        self._histories = store.workers.all()
        self._sampled = 0.0
        self.records: dict[str, WorkerRecord] = {}

    def register(self, name: str, cpus: int) -> WorkerRecord:
        history = self._histories.get(name, WorkerHistory(name))
        record = self.records.setdefault(name, WorkerRecord(history))
        record.cpus, record.seen = cpus, time.time()
        self._save(record, record.history)
        return record

    def record_failure(self, record: WorkerRecord, reason: str) -> None:
        failures = record.history.failures + 1
        self._save(record, record.history._replace(failures=failures, last_failure=reason))

    def set_draining(self, record: WorkerRecord, draining: bool) -> None:
        self._save(record, record.history._replace(draining=draining))

    def tick(self, now: float, present: set[str]) -> None:
        if (elapsed := now - self._sampled) < SAMPLE_SECONDS:
            return
        self._sampled = now
        for name, record in list(self.records.items()):
            record.throughput.append(record.paths / elapsed)
            record.paths = 0.0
            if name in present:
                record.seen = time.time()
                if record.seen - record.history.last_seen > _LISTED_SECONDS:
                    self._save(record, record.history)
            elif time.time() - record.seen > _LISTED_SECONDS:
                del self.records[name]

    def _save(self, record: WorkerRecord, history: WorkerHistory) -> None:
        record.history = self._histories[history.name] = history._replace(last_seen=record.seen)
        self._io.write(partial(self._store.workers.save, record.history))
