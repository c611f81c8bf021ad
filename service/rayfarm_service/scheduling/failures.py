"""Attributes failures to a worker or to a job. Workers are known by name, across their restarts.

A worker on which one job fails several times in a row goes on that job's blocklist. A worker that
keeps failing jobs which then succeed elsewhere is quarantined. A job that has blocklisted every
worker fails, and the workers that were quarantined because of it are reinstated.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_FAILURES = 4
MAX_FAILING_WORKERS = 5  # On a large farm a scene need not fail on every one.
QUARANTINE_SECONDS = 300.0


class Quarantine(NamedTuple):
    reason: str
    until: float
    job: str | None = None


@dataclass
class _JobFailures:
    consecutive: Counter[str] = field(default_factory=Counter)  # By worker, since its last success.
    reasons: dict[str, str] = field(default_factory=dict)
    recent: Counter[str] = field(default_factory=Counter)  # Since the last success anywhere.
    excluded: set[str] = field(default_factory=set)  # Workers that build its scene differently.

    @property
    def exhausted(self) -> set[str]:
        return {worker for worker in self.recent if self.consecutive[worker] >= MAX_FAILURES}


class FailureTracker:
    def __init__(self) -> None:
        self._records: dict[str, _JobFailures] = {}
        self._quarantined: dict[str, Quarantine] = {}
        self._attributed: Counter[str] = Counter()  # By worker, since its last success at anything.

    def failed(self, job: str, worker: str, reason: str) -> None:
        record = self._records.setdefault(job, _JobFailures())
        record.consecutive[worker] += 1
        record.reasons[worker] = reason
        record.recent[worker] += 1

    def exclude(self, job: str, worker: str) -> None:
        """Put a worker on a job's blocklist at once, with no failure counted against the job."""
        self._records.setdefault(job, _JobFailures()).excluded.add(worker)

    def clear_exclusions(self, worker: str) -> None:
        for record in self._records.values():
            record.excluded.discard(worker)

    def succeeded(self, job: str, worker: str, now: float) -> list[str]:
        """Record a task's success, and return the workers that are quarantined as a result."""
        del self._attributed[worker]
        record = self._records.get(job)
        if record is None:
            return []
        del record.consecutive[worker], record.recent[worker]
        self._attributed.update(record.recent)
        at_fault = sorted(name for name in record.recent if self._attributed[name] >= MAX_FAILURES)
        record.recent.clear()
        for name in at_fault:
            self._quarantined[name] = Quarantine(
                record.reasons[name], now + QUARANTINE_SECONDS, job
            )
        return at_fault

    def blocklist(self, job: str) -> set[str]:
        if not (record := self._records.get(job)):
            return set()
        failing = {worker for worker, count in record.consecutive.items() if count >= MAX_FAILURES}
        return failing | record.excluded

    def retries_exhausted(self, job: str, workers: Collection[str]) -> bool:
        """Whether the job has failed permanently, given the workers that could take it."""
        if job not in self._records or not (exhausted := self._records[job].exhausted):
            return False
        return len(exhausted) >= MAX_FAILING_WORKERS or self.blocklist(job).issuperset(workers)

    def last_reason(self, job: str) -> str:
        record = self._records[job]
        return record.reasons[min(record.exhausted)]

    def close(self, job: str, *, job_at_fault: bool) -> None:
        self._records.pop(job, None)
        if job_at_fault:
            for worker in [
                name for name, quarantine in self._quarantined.items() if quarantine.job == job
            ]:
                self.reinstate(worker)

    def quarantine(self, worker: str, reason: str, until: float) -> None:
        self._quarantined[worker] = Quarantine(reason, until)

    def reinstate(self, worker: str) -> None:
        self._quarantined.pop(worker, None)
        del self._attributed[worker]
        self.clear_exclusions(worker)
        for record in self._records.values():
            del record.consecutive[worker], record.recent[worker]

    def is_quarantined_by_a_job(self, worker: str) -> bool:
        return worker in self._quarantined and self._quarantined[worker].job is not None

    def quarantine_reason(self, worker: str, now: float) -> str | None:
        quarantine = self._quarantined.get(worker)
        if quarantine and now >= quarantine.until:
            self.reinstate(worker)
            return None
        return quarantine.reason if quarantine else None
