"""Tells a bad worker from a bad scene. Workers go by name, so a record outlives a restart.

A job that fails several times running on one worker is barred from it. A worker that does nothing
but fail at jobs which then work elsewhere is set aside. A job that is barred everywhere fails, and
the workers that were set aside on its account are taken back.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

STRIKES = 4
MOST_WORKERS = 5  # On a large farm a scene need not fail on every one.
ASIDE_SECONDS = 300.0


class Aside(NamedTuple):
    reason: str
    until: float
    job: str | None = None


@dataclass
class _Record:
    strikes: Counter[str] = field(default_factory=Counter)  # By worker, since its last success.
    reasons: dict[str, str] = field(default_factory=dict)
    recent: Counter[str] = field(default_factory=Counter)  # Since the last success anywhere.

    @property
    def in_vain(self) -> set[str]:
        return {worker for worker in self.recent if self.strikes[worker] >= STRIKES}


class Blame:
    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}
        self._aside: dict[str, Aside] = {}
        self._faults: Counter[str] = Counter()  # By worker, since its last success at anything.

    def failed(self, job: str, worker: str, reason: str) -> None:
        record = self._records.setdefault(job, _Record())
        record.strikes[worker] += 1
        record.reasons[worker] = reason
        record.recent[worker] += 1

    def succeeded(self, job: str, worker: str, now: float) -> list[str]:
        """Note a task's success, and return the workers that it shows to be at fault."""
        del self._faults[worker]
        record = self._records.get(job)
        if record is None:
            return []
        del record.strikes[worker], record.recent[worker]
        self._faults.update(record.recent)
        at_fault = sorted(name for name in record.recent if self._faults[name] >= STRIKES)
        record.recent.clear()
        for name in at_fault:
            self._aside[name] = Aside(record.reasons[name], now + ASIDE_SECONDS, job)
        return at_fault

    def barred(self, job: str) -> set[str]:
        strikes = self._records[job].strikes if job in self._records else {}
        return {worker for worker, count in strikes.items() if count >= STRIKES}

    def is_hopeless(self, job: str, workers: Collection[str]) -> bool:
        """Whether the job has failed for good, given the workers that could take it."""
        if job not in self._records or not (in_vain := self._records[job].in_vain):
            return False
        return len(in_vain) >= MOST_WORKERS or self.barred(job).issuperset(workers)

    def last_reason(self, job: str) -> str:
        record = self._records[job]
        return record.reasons[min(record.in_vain)]

    def close(self, job: str, *, job_at_fault: bool) -> None:
        self._records.pop(job, None)
        if job_at_fault:
            for worker in [name for name, aside in self._aside.items() if aside.job == job]:
                self.take_back(worker)

    def set_aside(self, worker: str, reason: str, until: float) -> None:
        self._aside[worker] = Aside(reason, until)

    def take_back(self, worker: str) -> None:
        self._aside.pop(worker, None)
        del self._faults[worker]
        for record in self._records.values():
            del record.strikes[worker], record.recent[worker]

    def is_aside_over_a_job(self, worker: str) -> bool:
        return worker in self._aside and self._aside[worker].job is not None

    def why_aside(self, worker: str, now: float) -> str | None:
        aside = self._aside.get(worker)
        if aside and now >= aside.until:
            self.take_back(worker)
            return None
        return aside.reason if aside else None
