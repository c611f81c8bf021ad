"""Deleting many jobs or assets at once."""

import math
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request

from rayfarm_service.api.dependencies import CallerDep, StateDep
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.job_filters import JobFilterDep
from rayfarm_service.api.query_parameters import parse_time
from rayfarm_service.api.schemas import responses
from rayfarm_service.store import Conflict, NotFound, Status

router = APIRouter(prefix="/v1")
DryRun = Annotated[bool, Query(description="Only say what would be deleted.")]
_JOBS_AT_ONCE = 500


@router.delete("/jobs", tags=["jobs"])
def delete_jobs(
    request: Request, state: StateDep, chosen: JobFilterDep, dry_run: DryRun = False
) -> responses.Deletion:
    """Delete the jobs that match. Unless `status` names them, unfinished jobs stay."""
    for name, value in request.query_params.multi_items():
        if not value.strip():  # As from an unset variable in a script. It would match every job.
            raise InvalidRequest.at(name, "is empty: give it a value, or leave it out")
    if not chosen.is_given:
        raise InvalidRequest.at("", "say which jobs to delete, as with `status` or `until`")
    statuses = chosen.statuses or [status for status in Status if status.ended]
    deletion, cursor = responses.Deletion(dry_run=dry_run), None
    while chosen.is_permitted and (
        found := state.store.job_repository.page(
            chosen.owner, statuses=statuses, **chosen.others, cursor=cursor, limit=_JOBS_AT_ONCE
        )
    ):
        if not dry_run:
            state.retention.delete_jobs(found)
        deletion.ids += [job.id for job in found]
        deletion.stored_bytes += sum(job.stored_bytes for job in found)
        cursor = found[-1].seq
    return deletion


@router.delete("/assets", tags=["assets"])
def delete_unused_assets(
    state: StateDep,
    caller: CallerDep,
    unused: Annotated[bool, Query(description="Must be true: only unused files are deleted.")],
    until: Annotated[str | None, Query(description="Last used no later: a day or a time.")] = None,
    dry_run: DryRun = False,
) -> responses.Deletion:
    """Delete those of your files that no stored job refers to."""
    if not unused:
        raise InvalidRequest.at("unused", "must be true: a file in use is deleted by its hash")
    end = parse_time("until", until, is_end=True)
    deletion = responses.Deletion(dry_run=dry_run)
    for sha256, size, _ in state.store.assets.unused(
        caller.owner, math.inf if end is None else end
    ):
        with suppress(Conflict, NotFound):  # Another request came in between.
            if not dry_run:
                state.retention.delete_asset(caller.owner, sha256)
            deletion.ids.append(sha256)
            deletion.stored_bytes += size
    return deletion
