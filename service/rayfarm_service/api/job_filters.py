"""The query parameters that choose jobs, for listing them and for deleting them."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Query

from rayfarm_service.api.dependencies import CallerDep, StateDep
from rayfarm_service.api.ids import batch_filter
from rayfarm_service.api.query_parameters import parse_time
from rayfarm_service.store import Status
from rayfarm_service.store.records import ALL_TIME, Period

_TIME = "a day (2025-03-31, in UTC) or a time (2025-03-31T18:00:00Z)"


class JobFilter(NamedTuple):
    owner: str | None
    statuses: Sequence[Status]
    others: dict[str, Any]  # Arguments of `JobRepository.page` and `counts`.
    is_given: bool  # Whether the request has any filter.
    is_permitted: bool  # If not, it names another owner, and nothing matches.


def _job_filter(
    state: StateDep,
    caller: CallerDep,
    status: Annotated[list[Status] | None, Query()] = None,
    search: Annotated[
        str, Query(max_length=1000, description="Part of a name, or the start of an id.")
    ] = "",
    batch: str | None = None,
    batched: Annotated[bool | None, Query(description="Whether it is part of a batch.")] = None,
    owner: str | None = None,
    since: Annotated[str | None, Query(description=f"Submitted no earlier: {_TIME}.")] = None,
    until: Annotated[str | None, Query(description=f"Submitted no later: {_TIME}.")] = None,
) -> JobFilter:
    submitted = Period(parse_time("since", since), parse_time("until", until, is_end=True))
    batch = batch_filter(state.store, caller, batch)
    others = {"batch": batch, "batched": batched, "search": search.strip(), "submitted": submitted}
    is_given = any(
        [status, owner, batch, batched is not None, search.strip(), submitted != ALL_TIME]
    )
    is_permitted = not owner or caller.may_see(owner)
    return JobFilter(owner or caller.scope, status or (), others, is_given, is_permitted)


JobFilterDep = Annotated[JobFilter, Depends(_job_filter)]
