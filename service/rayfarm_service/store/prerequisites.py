"""The jobs that a job's `after` names. Each function runs in its caller's transaction."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from rayfarm_service.store.records import UNFINISHED, NewJob, Status
from rayfarm_service.store.tables import jobs, prerequisites

_OTHER = jobs.alias("other")
_DEPENDENTS = sa.select(prerequisites.c.job_id).where(
    prerequisites.c.prerequisite.in_(sa.bindparam("ids", expanding=True))
)


class Outlook(NamedTuple):
    job_id: str
    reason: str | None  # Why the job cannot start. None once every prerequisite has succeeded.
    is_final: bool = False  # Whether it never will.


def add_links(connection: sa.Connection, new_jobs: Sequence[NewJob]) -> None:
    links = [{"job_id": job.id, "prerequisite": each} for job in new_jobs for each in job.after]
    if links:
        connection.execute(prerequisites.insert(), links)


def dependents(connection: sa.Connection, job_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(_DEPENDENTS, {"ids": list(job_ids)}))


def outlooks(connection: sa.Connection, job_ids: Collection[str]) -> Iterator[Outlook]:
    """Yield the outlook of each unfinished job, and drop its links to the jobs that succeeded."""
    own = prerequisites.c.job_id.in_(job_ids)
    links = prerequisites.join(jobs).outerjoin(_OTHER, _OTHER.c.id == prerequisites.c.prerequisite)
    query = sa.select(prerequisites, _OTHER.c.name, _OTHER.c.status).select_from(links)
    query = query.where(own, jobs.c.status.in_(UNFINISHED))
    rows = list(connection.execute(query.order_by(prerequisites.c.job_id, _OTHER.c.seq)))
    succeeded = sa.exists().where(
        jobs.c.id == prerequisites.c.prerequisite, jobs.c.status == Status.SUCCEEDED
    )
    connection.execute(prerequisites.delete().where(own, succeeded))
    for job_id, group in groupby(rows, lambda row: row.job_id):
        yield _outlook(job_id, [row for row in group if row.status != Status.SUCCEEDED])


def _outlook(job_id: str, pending: list[Any]) -> Outlook:
    if not pending:
        return Outlook(job_id, None)
    first = min(pending, key=lambda row: {None: 0, "cancelled": 0, "failed": 1}.get(row.status, 2))
    name = f"job {first.prerequisite}" + (f' ("{first.name}")' if first.name else "")
    if first.status in (None, Status.CANCELLED):
        return Outlook(
            job_id, f"{name}, which it waited for, was {first.status or 'deleted'}", True
        )
    if first.status == Status.FAILED:
        return Outlook(job_id, f"Waiting for {name}, which failed: retry it, or cancel this job.")
    others = f" and {len(pending) - 1:,} more" if pending[1:] else ""
    return Outlook(job_id, f"Waiting for {name}{others} to succeed.")
