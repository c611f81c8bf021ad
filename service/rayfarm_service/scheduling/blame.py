"""Tells a bad worker from a bad scene. Workers go by name, so a record outlives a restart.

A job that fails several times running on one worker is barred from it. If the job works
elsewhere, that worker is set aside. If it is barred everywhere, the job fails, and the workers
that were set aside on its account are taken back.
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
    in_vain: set[str] = field(default_factory=set)  # Barred since the last success anywhere.


class Blame:
    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}
        self._aside: dict[str, Aside] = {}

    def failed(self, job: str, worker: str, reason: str) -> None:
        record = self._records.setdefault(job, _Record())
        record.strikes[worker] += 1
        record.reasons[worker] = reason
        if record.strikes[worker] >= STRIKES:
            record.in_vain.add(worker)

    def succeeded(self, job: str, worker: str, now: float) -> list[str]:
        """Note a task's success, and return the workers that it shows to be at fault."""
        record = self._records.get(job)
        if record is None:
            return []
        del record.strikes[worker]
        at_fault = sorted(record.in_vain - {worker})
        record.in_vain.clear()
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
            self._aside = {name: aside for name, aside in self._aside.items() if aside.job != job}

    def set_aside(self, worker: str, reason: str, until: float) -> None:
        self._aside[worker] = Aside(reason, until)

    def take_back(self, worker: str) -> None:
        self._aside.pop(worker, None)
        for record in self._records.values():
            del record.strikes[worker]
            record.in_vain.discard(worker)

    def why_aside(self, worker: str, now: float) -> str | None:
        aside = self._aside.get(worker)
        if aside and now >= aside.until:
            self.take_back(worker)
            return None
        return aside.reason if aside else None
