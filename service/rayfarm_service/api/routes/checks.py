"""Checking and estimating a scene before it is a job. Workers do it, since files are untrusted."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter

from rayfarm_core.estimation.totals import (
    JobSize,
    finishing_seconds,
    total_cost,
)
from rayfarm_core.importers.asset_references import AssetReference
from rayfarm_core.importers.file_types import is_model
from rayfarm_core.importers.references import candidates
from rayfarm_core.scene import Scene
from rayfarm_core.scene.udim import files_among
from rayfarm_service.api.bodies import body_schema
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.middleware.auth import Caller
from rayfarm_service.api.schemas import responses
from rayfarm_service.api.submission.inspection import ask_worker
from rayfarm_service.api.submission.prerequisites import with_full_ids
from rayfarm_service.api.submission.submitter import (
    SubmitterDep,
)
from rayfarm_service.api.submission.worker_requests import (
    WorkerRequest,
    check_request,
    estimate_request,
    files_and_assets,
)
from rayfarm_service.scheduling.forecast import competing_seconds
from rayfarm_service.store import Conflict, NewJob, Status, Store

router = APIRouter(prefix="/v1", tags=["jobs"])


@router.post("/dependencies", openapi_extra=body_schema(Scene))
async def list_dependencies(submitter: SubmitterDep) -> responses.DependencyList:
    """The files that a scene or a batch names, and those that its uploaded models refer to."""
    state = submitter.state

    def find_named_files() -> tuple[list[responses.Dependency], dict[str, str]]:
        named, assets = submitter.read_body(files_and_assets)
        missing = state.store.assets.to_upload(submitter.caller, set(assets.values()))
        assets = {name: sha256 for name, sha256 in assets.items() if sha256 not in missing}
        return [
            responses.Dependency(
                name=name,
                kind="model" if is_model(name) else "profile" if path.endswith(".ies") else "image",
                asset=next(iter(files_among(name, assets)), None),
                candidates=[name],
                path=path,
                variant=variant,
            )
            for name, (path, variant) in named.items()
        ], assets

    items, assets = await submitter.on_thread(find_named_files)
    names = [item.name for item in items if item.kind == "model"]
    if not (models := [file for name in names for file in files_among(name, assets)]):
        return responses.DependencyList(items=items, complete=True)
    references = await ask_worker(submitter, lambda: state.farm.list_references(assets, models))
    items += await submitter.on_thread(lambda: list(map(_dependency_view, references or ())))
    return responses.DependencyList(items=items, complete=references is not None)


@router.post("/checks", openapi_extra=body_schema(Scene))
async def check_scene(submitter: SubmitterDep) -> responses.Check:
    """A dry run of a scene or a batch that also opens its files. 422 if the job would fail."""
    request = await submitter.on_thread(lambda: submitter.read_body(check_request))
    await submitter.check(lambda: request.submission)
    jobs, is_batch = request.submission.jobs, request.submission.batch is not None
    reply = await ask_worker(submitter, partial(_send, submitter.state.farm.check, request))
    if reply is None:
        return responses.Check(scenes=len(jobs), scenes_opened=0, warnings=[])
    if reply.problems:
        raise InvalidRequest(
            *(
                responses.ValidationIssue(
                    **problem._asdict(), variant=jobs[index].name if is_batch else None
                )
                for index, problem in reply.problems
            )
        )
    return responses.Check(
        scenes=len(jobs), scenes_opened=reply.variants_checked, warnings=reply.warnings
    )


@router.post("/estimates", openapi_extra=body_schema(Scene))
async def estimate_cost(submitter: SubmitterDep) -> responses.Estimate:
    """What a scene or a batch would cost. A worker renders a small sample of it."""
    farm, store, owner = submitter.state.farm, submitter.state.store, submitter.caller

    request = await submitter.on_thread(lambda: submitter.read_body(estimate_request))
    jobs = await to_thread.run_sync(with_full_ids, store, Caller(owner), request.submission.jobs)
    send = partial(_send, partial(farm.estimate, total=len(jobs)), request)
    # In a queue of its own, since it may wait for a kernel to compile, and a check should not.
    if (costs := await ask_worker(submitter, send, "estimates")) is None:
        raise Conflict("no worker is up to render the sample")

    def add_up() -> responses.Estimate:
        backlog, eta = farm.backlog(), None
        sizes = [JobSize(j.width * j.height, j.frames_total, j.samples, j.time_limit) for j in jobs]
        cost = total_cost(
            dict(zip(request.variants, costs, strict=False)), sizes, backlog.cores or 1
        )
        if backlog.cores and not _would_be_held(store, owner, jobs, cost.cpu_seconds):
            priority = min(job.priority for job in jobs)
            slowed = cost._replace(cpu_seconds=cost.cpu_seconds * backlog.slowdown)
            others = competing_seconds(backlog.seconds, owner, priority, slowed.cpu_seconds)
            eta = finishing_seconds(
                slowed, sum(size.frames for size in sizes), backlog.cores, others
            )
        return responses.Estimate(**cost._asdict(), eta_seconds=eta)

    return await to_thread.run_sync(add_up)


def _would_be_held(store: Store, owner: str, jobs: list[NewJob], cpu_seconds: float) -> bool:
    """Whether the owner's budget or `after` would hold the jobs, for a time that nobody knows."""
    budgets = store.usage.budgets(owner)
    if any(each.used_cpu_hours + cpu_seconds / 3600 > each.cpu_hours for each in budgets):
        return True
    awaited = store.jobs.many({id for job in jobs for id in job.after})
    return any(job.status != Status.SUCCEEDED for job in awaited)


def _send(ask: Callable[..., Future[Any] | None], request: WorkerRequest) -> Future[Any] | None:
    return ask(request.sha256s, request.scene_json, list(request.variants.values()))


def _dependency_view(reference: AssetReference) -> responses.Dependency:
    referrer, kind, text, asset = reference
    names = list(candidates(referrer, text))
    return responses.Dependency(
        name=text, kind=kind, asset=asset, candidates=names, referrer=referrer
    )
