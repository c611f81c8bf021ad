"""The jobs whose rows the engine has yet to read again."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import chain, islice


class StaleJobs:
    """First in, first out, but urgent jobs go first, so that a large batch delays no cancel."""

    def __init__(self, is_urgent: Callable[[str], bool]) -> None:
        self._is_urgent = is_urgent
        # Unlike a dict, an OrderedDict finds its first key in constant time after many deletions.
        self._urgent: OrderedDict[str, None] = OrderedDict()
        self._others: OrderedDict[str, None] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._urgent or self._others)

    def add(self, job_ids: Iterable[str]) -> None:
        for job_id in job_ids:
            if job_id in self._urgent or self._is_urgent(job_id):
                self._others.pop(job_id, None)
                self._urgent[job_id] = None
            else:
                self._others[job_id] = None

    def first(self, count: int, is_ready: Callable[[str], bool]) -> list[str]:
        return list(islice(filter(is_ready, chain(self._urgent, self._others)), count))

    def remove(self, job_id: str) -> None:
        del (self._urgent if job_id in self._urgent else self._others)[job_id]
