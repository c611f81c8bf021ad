"""What each owner used on each day, which outlives the jobs, and the owners' monthly budgets.

Days and months are UTC's.
"""

import time
from collections.abc import Mapping
from datetime import UTC, date, datetime

import sqlalchemy as sa

from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import NotFound
from rayfarm_service.store.records import Budget, Usage
from rayfarm_service.store.tables import budgets, usage

_ADD = (
    usage.update()
    .where(usage.c.owner == sa.bindparam("who"), usage.c.day == sa.bindparam("when"))
    .values(
        cpu_seconds=usage.c.cpu_seconds + sa.bindparam("more_seconds"),
        frames=usage.c.frames + sa.bindparam("more_frames"),
    )
)


def add_usage(
    connection: sa.Connection, owner: str, *, cpu_seconds: float = 0.0, frames: int = 0
) -> None:
    day = _today().isoformat()
    more = {"who": owner, "when": day, "more_seconds": cpu_seconds, "more_frames": frames}
    if not connection.execute(_ADD, more).rowcount:
        connection.execute(usage.insert(), Usage(owner, day, cpu_seconds, frames)._asdict())


class UsageTable:
    """An `owner` of None means every owner."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._has_budget: set[str] = set()
        self._exhausted: tuple[date, Mapping[str, Budget]] = date.min, {}  # With its month.
        self._read_budgets()

    def days(self, owner: str | None, since: date | None, until: date | None) -> list[Usage]:
        """List the usage from one day to another, both included, oldest first."""
        days = usage.c.day.between((since or date.min).isoformat(), (until or date.max).isoformat())
        query = usage.select().where(days, *([] if owner is None else [usage.c.owner == owner]))
        rows = (Usage(*row) for row in self._db.rows(query))
        return sorted(rows, key=lambda row: (row.day, row.owner))

    def budgets(self, owner: str | None = None) -> list[Budget]:
        this_month = (usage.c.owner == budgets.c.owner) & (usage.c.day >= _month().isoformat())
        used = sa.select(sa.func.sum(usage.c.cpu_seconds)).where(this_month).scalar_subquery()
        query = sa.select(budgets, used).where(
            *([] if owner is None else [budgets.c.owner == owner])
        )
        rows = self._db.rows(query)
        return sorted(Budget(name, hours, (seconds or 0) / 3600) for name, hours, seconds in rows)

    def exhausted(self) -> Mapping[str, Budget]:
        """Return the budgets that are used up, by owner, without a query."""
        month, found = self._exhausted
        if found and month != _month():  # Only a budget of nothing is used up in a new month.
            return {owner: budget for owner, budget in found.items() if not budget.cpu_hours}
        return found

    def set_budget(self, owner: str, cpu_hours: float) -> Budget:
        with self._db.lock:
            with self._db.write() as connection:
                connection.execute(budgets.delete().filter_by(owner=owner))
                connection.execute(budgets.insert(), {"owner": owner, "cpu_hours": cpu_hours})
            self._read_budgets()
            return self.budgets(owner)[0]

    def delete_budget(self, owner: str) -> None:
        with self._db.write(use_reserve=True) as connection:
            if not connection.execute(budgets.delete().filter_by(owner=owner)).rowcount:
                raise NotFound("this owner has no budget")
        self._read_budgets()

    def on_charged(self, owner: str) -> None:
        """Check an owner's budget, once a transaction has added CPU time."""
        if owner in self._has_budget:
            self._read_budgets()

    def _read_budgets(self) -> None:
        with self._db.lock:
            month, found = _month(), self.budgets()
            self._has_budget = {budget.owner for budget in found}
            self._exhausted = month, {each.owner: each for each in found if each.exhausted}


def _today() -> date:
    return datetime.fromtimestamp(time.time(), UTC).date()


def _month() -> date:
    return _today().replace(day=1)
