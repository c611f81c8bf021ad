"""Checking and estimating a scene before it is a job. Workers do it, since files are untrusted."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter
from pydantic_core import to_json

from rayfarm_core.errors import SceneError
from rayfarm_core.estimation.totals import (
    MAX_SAMPLED_FRAMES,
    MAX_SAMPLED_VARIANTS,
    Cost,
    JobSize,
    finishing_seconds,
    sampled_frames,
    spread_indices,
    total_cost,
)
from rayfarm_core.importers.asset_references import AssetReference
from rayfarm_core.importers.file_types import is_model
from rayfarm_core.importers.references import candidates
from rayfarm_core.scene import Scene, apply_overrides, named_files, parse
from rayfarm_core.scene.sequences import assets_of_frames
from rayfarm_core.scene.udim import files_among
from rayfarm_service.api.bodies import body_schema
from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.middleware.auth import Caller
from rayfarm_service.api.schemas import responses
from rayfarm_service.api.submission.inspection import ask_worker
from rayfarm_service.api.submission.prerequisites import with_full_ids
from rayfarm_service.api.submission.submitter import (
    Submitter,
    SubmitterDep,
    ValidatedSubmission,
    ValidationContext,
)
from rayfarm_service.api.submission.variants import parse_batch, validate_batch
from rayfarm_service.scheduling.forecast import competing_seconds
from rayfarm_service.store import Conflict, NewJob, Status, Store

router = APIRouter(prefix="/v1", tags=["jobs"])


@router.post("/dependencies", openapi_extra=body_schema(Scene))
async def list_dependencies(submitter: SubmitterDep) -> responses.DependencyList:
    """The files that a scene or a batch names, and those that its uploaded models refer to."""
    state = submitter.state

    def find_named_files() -> tuple[list[responses.Dependency], dict[str, str]]:
        named: dict[str, tuple[str, str | None]] = {}
        assets: dict[str, str] = {}
        for variant, scene in _scenes(state, submitter.body.document()):
            assets |= scene.assets
            named |= {
                n: (path, variant) for n, path in named_files(scene).items() if n not in named
            }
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
    state, document, sha256s = submitter.state, {}, set[str]()

    def validate() -> ValidatedSubmission:
        document.update(submitter.body.document())
        submission = _validated(submitter, document)
        sha256s.update(submission.spec.assets.values(), *(j.other_assets for j in submission.jobs))
        return submission

    await submitter.check(validate)
    variants = document.get("variants", [{}])
    scene_json = await submitter.on_thread(lambda: to_json(document.get("base", document)))
    overrides = [variant.get("set", {}) for variant in variants]
    reply = await ask_worker(submitter, lambda: state.farm.check(sha256s, scene_json, overrides))
    if reply is None:
        return responses.Check(scenes=len(variants), scenes_opened=0, warnings=[])
    if reply.problems:
        raise InvalidRequest(
            *(
                responses.ValidationIssue(**problem._asdict(), variant=variants[index].get("name"))
                for index, problem in reply.problems
            )
        )
    return responses.Check(
        scenes=len(variants), scenes_opened=reply.variants_checked, warnings=reply.warnings
    )


@router.post("/estimates", openapi_extra=body_schema(Scene))
async def estimate_cost(submitter: SubmitterDep) -> responses.Estimate:
    """What a scene or a batch would cost. A worker renders a small sample of it."""
    farm, store, owner = submitter.state.farm, submitter.state.store, submitter.caller

    def prepare() -> tuple[list[NewJob], list[int], Callable[[], Future[list[Cost]] | None]]:
        document = submitter.body.document()
        submission = _validated(submitter, document)
        jobs = with_full_ids(store, Caller(owner), submission.jobs)
        variants = document.get("variants", [{}])
        chosen = spread_indices(len(jobs), MAX_SAMPLED_VARIANTS)
        assets: Mapping[str, str] = submission.spec.assets
        if not submission.batch and jobs[0].frames_total > MAX_SAMPLED_FRAMES:
            scene = parse(document)
            assets = assets_of_frames(scene, sampled_frames(scene.frames), assets)
        sha256s = set(assets.values()).union(*(jobs[index].other_assets for index in chosen))
        overrides = [variants[index].get("set", {}) for index in chosen]
        scene_json = to_json(document.get("base", document))
        return jobs, chosen, partial(farm.estimate, sha256s, scene_json, overrides)

    jobs, chosen, send = await submitter.on_thread(prepare)
    # In a queue of its own, since it may wait for a kernel to compile, and a check should not.
    if (costs := await ask_worker(submitter, send, "estimates")) is None:
        raise Conflict("no worker is up to render the sample")

    def add_up() -> responses.Estimate:
        backlog, eta = farm.backlog(), None
        sizes = [JobSize(j.width * j.height, j.frames_total, j.samples, j.time_limit) for j in jobs]
        cost = total_cost(dict(zip(chosen, costs, strict=True)), sizes, backlog.cores or 1)
        if backlog.cores and not _would_be_held(store, owner, jobs, cost.cpu_seconds):
            priority = min(job.priority for job in jobs)
            others = competing_seconds(backlog.seconds, owner, priority, cost.cpu_seconds)
            eta = finishing_seconds(cost, sum(size.frames for size in sizes), backlog.cores, others)
        return responses.Estimate(**cost._asdict(), eta_seconds=eta)

    return await to_thread.run_sync(add_up)


def _would_be_held(store: Store, owner: str, jobs: list[NewJob], cpu_seconds: float) -> bool:
    """Whether the owner's budget or `after` would hold the jobs, for a time that nobody knows."""
    budgets = store.usage.budgets(owner)
    if any(each.used_cpu_hours + cpu_seconds / 3600 > each.cpu_hours for each in budgets):
        return True
    awaited = store.jobs.many({id for job in jobs for id in job.after})
    return any(job.status != Status.SUCCEEDED for job in awaited)


def _validated(submitter: Submitter, document: dict[str, Any]) -> ValidatedSubmission:
    if _is_batch(document):
        return validate_batch(ValidationContext.of(submitter.state, submitter.caller), document)
    return ValidatedSubmission.of_scene(submitter.state, submitter.caller, parse(document))


def _dependency_view(reference: AssetReference) -> responses.Dependency:
    referrer, kind, text, asset = reference
    names = list(candidates(referrer, text))
    return responses.Dependency(
        name=text, kind=kind, asset=asset, candidates=names, referrer=referrer
    )


def _is_batch(document: dict[str, Any]) -> bool:
    return "base" in document or "variants" in document


def _scenes(state: AppState, document: dict[str, Any]) -> Iterator[tuple[str | None, Scene]]:
    """Yield a job's scene, or a batch's base and its valid variants, each with its name."""
    if not _is_batch(document):
        yield None, parse(document)
        return
    request, base = parse_batch(state.settings, document)
    yield None, base
    for variant in request.variants:
        with suppress(SceneError):  # A check or a submission reports it.
            yield variant.name, parse(apply_overrides(base, variant.set))
