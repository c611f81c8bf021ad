"""Stores every new job and batch: idempotently, off the event loop, within the owner's limits."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import Depends, Header, HTTPException, Query, Request, Response

from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.plan import renderer_version
from rayfarm_service.api.bodies import Body, JsonBody
from rayfarm_service.api.dependencies import AppState, CallerDep, StateDep
from rayfarm_service.api.middleware.auth import Caller
from rayfarm_service.api.schemas import responses
from rayfarm_service.api.submission.prerequisites import with_full_ids
from rayfarm_service.api.submission.validation import DocumentReader, ValidatedSubmission, read_with
from rayfarm_service.api.views import job_view
from rayfarm_service.store import NotFound, job_prefix
from rayfarm_service.store.errors import AssetsMissing
from rayfarm_service.store.records import IdempotencyKey

T = TypeVar("T")
_BULK_BYTES = 2**18


@dataclass(frozen=True)
class Submitter:
    state: AppState
    caller: str
    body: JsonBody
    path: str
    key: str | None
    response: Response

    def read_body(self, reader: DocumentReader[T]) -> T:
        return read_with(reader, self.body, self.state, self.caller)

    async def check(
        self, prepare: Callable[[], ValidatedSubmission], *, bulk: bool = False
    ) -> Response:
        await self.on_thread(lambda: self._check_quota(self._checked(prepare())), bulk)
        return Response(status_code=204)

    async def submit(
        self, prepare: Callable[[], ValidatedSubmission], *, bulk: bool = False
    ) -> str:
        """Store the job or batch and return its id, or an earlier request's with the same key."""
        return await self.on_thread(lambda: self._submit(prepare), bulk)

    async def submit_job(
        self, prepare: Callable[[], ValidatedSubmission], *, copies_films: bool = False
    ) -> responses.Job:
        if copies_films:
            threads = self.state.copy_threads
            job_id = await to_thread.run_sync(self._submit, prepare, limiter=threads)
        else:
            job_id = await self.submit(prepare)
        if not (job := await self.state.job(job_id)):
            raise NotFound("the job was deleted")
        self.response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job_view(self.state, job)

    async def on_thread(self, work: Callable[[], T], bulk: bool = False) -> T:
        if bulk or len(self.body.data) > _BULK_BYTES:
            one_at_a_time = self.state.bulk_validation_threads
            return await to_thread.run_sync(gc_disabled()(work), limiter=one_at_a_time)
        return await to_thread.run_sync(work, limiter=self.state.validation_threads)

    def _submit(self, prepare: Callable[[], ValidatedSubmission]) -> str:
        store, key = self.state.store, None
        if self.key:
            fingerprint = hashlib.sha256(ascii(self.path).encode() + self.body.data).hexdigest()
            key = IdempotencyKey(self.caller, self.key, fingerprint)
            if earlier := store.job_repository.find_by_key(key):
                return earlier
        submission, created_id = self._checked(prepare()), None
        child_jobs = [job for job in submission.jobs if job.frames]
        if child_jobs:
            self._check_quota(submission)  # Before the copies. `add` checks again, atomically.
        try:
            for job in child_jobs:
                source = str(job.parent or job.rerun_of)
                for frame in job.frames:
                    store.frames.copy_film(replace(frame, job_id=source), job.id)
            created_id = self._add(submission, key)
        finally:
            for job in child_jobs:
                if job.id != created_id:
                    store.blobs.delete_under(job_prefix(job.id))
        if created_id == (submission.batch or submission.jobs[0]).id:
            self.state.farm.wake([job.id for job in submission.jobs])
        return created_id

    def _checked(self, submission: ValidatedSubmission) -> ValidatedSubmission:
        jobs = with_full_ids(self.state.store, Caller(submission.owner), submission.jobs)
        return replace(submission, jobs=jobs)

    def _add(self, submission: ValidatedSubmission, key: IdempotencyKey | None) -> str:
        try:
            return self.state.store.job_repository.add(
                submission.owner,
                submission.spec,
                submission.jobs,
                renderer_version=renderer_version(),
                batch=submission.batch,
                key=key,
                max_queued=self.state.settings.max_queued_jobs,
                max_stored_bytes=self.state.settings.max_stored_bytes,
            )
        except AssetsMissing as error:
            raise HTTPException(409, f"an asset was deleted just now; {error}") from None

    def _check_quota(self, submission: ValidatedSubmission) -> None:
        limit = self.state.settings.max_stored_bytes
        needed = sum(job.expected_bytes for job in submission.jobs)
        self.state.store.job_repository.check_quota(submission.owner, needed, limit)


async def _submitter(
    request: Request,
    response: Response,
    state: StateDep,
    caller: CallerDep,
    body: Body,
    key: Annotated[
        str,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="The same request with the same key answers with what the first one made.",
        ),
    ] = "",
) -> Submitter:
    return Submitter(state, caller.owner, body, request.url.path, key, response)


SubmitterDep = Annotated[Submitter, Depends(_submitter)]
DryRun = Annotated[bool, Query(description="Only validate, and answer 204.")]
DRY_RUN_RESPONSES: dict[int | str, dict[str, Any]] = {
    204: {"description": "A dry run found no error."}
}
