"""Checks the jobs that new jobs are to wait for, and completes their ids."""

from collections.abc import Sequence
from dataclasses import replace

from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.ids import full_id
from rayfarm_service.api.middleware.auth import Caller
from rayfarm_service.store import Conflict, NewJob, NotFound, Status, Store

MAX_LINKS = 100_000  # In one batch.


def with_full_ids(store: Store, caller: Caller, jobs: Sequence[NewJob]) -> list[NewJob]:
    if (links := sum(len(job.after) for job in jobs)) > MAX_LINKS:
        message = f"the variants wait for {links:,} jobs in all; the limit is {MAX_LINKS:,}"
        raise InvalidRequest.at("after", message)
    places = {text: index for job in jobs for index, text in enumerate(job.after)}
    ids = {text: _checked(store, caller, text, f"after[{index}]") for text, index in places.items()}
    return [
        replace(job, after=list(dict.fromkeys(map(ids.__getitem__, job.after))))
        if job.after
        else job
        for job in jobs
    ]


def _checked(store: Store, caller: Caller, text: str, path: str) -> str:
    try:
        job = store.jobs.get(id := full_id(store, caller, "job", text))
    except (NotFound, Conflict) as error:
        raise InvalidRequest.at(path, f"{text}: {error}") from None
    if job and job.status == Status.CANCELLED:
        raise InvalidRequest.at(path, f"{text}: the job was cancelled, so it will never succeed")
    return id
