"""The one way in for new jobs: idempotent, off the event loop, and within the owner's limits."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import Depends, Header, HTTPException, Query, Request, Response

from rayfarm_core.errors import SceneError
from rayfarm_core.plan import renderer_version
from rayfarm_core.scene import Scene
from rayfarm_service.api import models
from rayfarm_service.api.bodies import Body, JsonBody
from rayfarm_service.api.context import Server, TheCaller, TheServer
from rayfarm_service.api.scenes import new_job, not_uploaded, recipe_of
from rayfarm_service.api.views import job_view
from rayfarm_service.store import NewJob, NotFound, Recipe, job_prefix
from rayfarm_service.store.errors import AssetsMissing
from rayfarm_service.store.records import IdempotencyKey, NewBatch, film_key
from rayfarm_worker.processes import without_collecting

T = TypeVar("T")
_BULK_BYTES = 2**18


@dataclass(frozen=True)
class Order:
    owner: str
    recipe: Recipe
    jobs: list[NewJob]
    batch: NewBatch | None = None

    @classmethod
    def of_scene(cls, server: Server, owner: str, scene: Scene, **more: Any) -> "Order":
        job = new_job(scene, server.settings, **more)
        missing = server.store.assets.missing(owner, set(scene.assets.values()))
        if problems := list(not_uploaded(scene.assets, missing)):
            raise SceneError(problems)
        return cls(owner, recipe_of(scene), [job])


@dataclass(frozen=True)
class _Desk:
    server: Server
    caller: str
    body: JsonBody
    path: str
    key: str | None
    response: Response

    async def check(self, prepare: Callable[[], Order], *, bulk: bool = False) -> Response:
        await self._on_thread(lambda: self._check_quota(prepare()), bulk)
        return Response(status_code=204)

    async def place(self, prepare: Callable[[], Order], *, bulk: bool = False) -> str:
        """The id of the job or batch: that of an earlier request, if it had the same key."""
        return await self._on_thread(lambda: self._place(prepare), bulk)

    async def place_job(self, prepare: Callable[[], Order]) -> models.Job:
        if not (job := await self.server.job(await self.place(prepare))):
            raise NotFound("the job was deleted")
        self.response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job_view(self.server, job)

    async def _on_thread(self, work: Callable[[], T], bulk: bool) -> T:
        if bulk or len(self.body.data) > _BULK_BYTES:
            one_at_a_time = self.server.validating_bulk
            return await to_thread.run_sync(without_collecting()(work), limiter=one_at_a_time)
        return await to_thread.run_sync(work, limiter=self.server.validating)

    def _place(self, prepare: Callable[[], Order]) -> str:
        store, key = self.server.store, None
        if self.key:
            fingerprint = hashlib.sha256(ascii(self.path).encode() + self.body.data).hexdigest()
            key = IdempotencyKey(self.caller, self.key, fingerprint)
            if earlier := store.ledger.made_with(key):
                return earlier
        order, made = prepare(), None
        self._check_quota(order)
        heirs = [job for job in order.jobs if job.frames and job.parent]
        try:
            for job in heirs:
                for frame in job.frames:
                    store.blobs.copy(film_key(str(job.parent), frame.number), frame.key)
            made = self._add(order, key)
        finally:
            for job in heirs:
                if job.id != made:
                    store.blobs.delete_under(job_prefix(job.id))
        if made == (order.batch or order.jobs[0]).id:
            self.server.farm.wake([job.id for job in order.jobs])
        return made

    def _add(self, order: Order, key: IdempotencyKey | None) -> str:
        try:
            return self.server.store.ledger.add(
                order.owner,
                order.recipe,
                order.jobs,
                renderer_version=renderer_version(),
                batch=order.batch,
                key=key,
                max_queued=self.server.settings.max_queued_jobs,
            )
        except AssetsMissing as error:
            raise HTTPException(409, f"an asset was deleted just now; {error}") from None

    def _check_quota(self, order: Order) -> None:
        stored = self.server.store.ledger.stored_bytes(order.owner)
        needed = sum(job.expected_bytes for job in order.jobs)
        if stored + needed > (limit := self.server.settings.max_stored_bytes):
            raise HTTPException(
                413,
                f"the frames need {needed:,} bytes and you have {stored:,} stored or queued, which "
                f"is past the limit of {limit:,} (RAYFARM_MAX_STORED_BYTES): delete some jobs or "
                "assets, or ask for less",
            )


async def _desk(
    request: Request,
    response: Response,
    server: TheServer,
    caller: TheCaller,
    body: Body,
    key: Annotated[
        str,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="The same request with the same key answers with what the first one made.",
        ),
    ] = "",
) -> _Desk:
    return _Desk(server, caller.owner, body, request.url.path, key, response)


Desk = Annotated[_Desk, Depends(_desk)]
DryRun = Annotated[bool, Query(description="Only validate, and answer 204.")]
VALID: dict[int | str, dict[str, Any]] = {204: {"description": "A dry run found no mistake."}}
