"""New jobs: from a scene, from an earlier job, or from an example."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from rayfarm_core.checksums import sha256_of
from rayfarm_core.examples import example_files
from rayfarm_core.plan import renderer_version
from rayfarm_core.scene import Scene, apply_overrides, named_files, parse, read_document
from rayfarm_service.api.bodies import body_schema
from rayfarm_service.api.dependencies import AppState, JobDep, StateDep
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.api.submission.kept_frames import kept_by_extension, kept_by_rerun
from rayfarm_service.api.submission.scenes import stored_request
from rayfarm_service.api.submission.submitter import (
    DRY_RUN_RESPONSES,
    DryRun,
    SubmitterDep,
)
from rayfarm_service.api.submission.validation import (
    ValidatedSubmission,
    ValidationContext,
    read_with,
    validate_changed_job,
    validate_job,
    validate_scene,
)
from rayfarm_service.store import Conflict, Frame, Job, NotFound, Status, Store

router = APIRouter(prefix="/v1", tags=["jobs"])
_OVERRIDES = body_schema(requests.Overrides, optional=True)


@router.post(
    "/jobs",
    status_code=202,
    response_model=responses.Job,
    responses=DRY_RUN_RESPONSES,
    openapi_extra=body_schema(Scene),
)
async def submit_job(submitter: SubmitterDep, dry_run: DryRun = False) -> responses.Job | Response:
    """Queue a scene. The files that it names must have been uploaded."""

    def prepare() -> ValidatedSubmission:
        return submitter.read_body(validate_job)

    return await (submitter.check(prepare) if dry_run else submitter.submit_job(prepare))


@router.get("/jobs/{id}/scene", response_model=responses.Document)
def get_scene(state: StateDep, job: JobDep) -> Response:
    """The job's scene with every default filled in, ready to be submitted again."""
    return Response(stored_request(state.store, job).json(), media_type="application/json")


@router.post("/jobs/{id}/rerun", status_code=202, openapi_extra=_OVERRIDES)
async def rerun_job(job: JobDep, submitter: SubmitterDep) -> responses.Job:
    """Render the job's scene afresh, as a new job. With `frames`, it takes over the others."""

    def prepare() -> ValidatedSubmission:
        overrides = submitter.body.parsed(requests.Overrides, optional=True)
        state, chosen = submitter.state, overrides.frames
        submission, numbers = _changed(state, job, _job_options(overrides), overrides.set)
        [new] = submission.jobs
        kept = kept_by_rerun(state.store, job, new, numbers, chosen) if chosen else []
        return _with_frames(submission, kept, rerun_of=job.id)

    return await submitter.submit_job(prepare, copies_films=True)


@router.post("/jobs/{id}/extend", status_code=202, openapi_extra=body_schema(requests.Extension))
async def extend_job(job: JobDep, submitter: SubmitterDep) -> responses.Job:
    """Add samples to a finished job, as a new job with the same bits as a single render."""

    def prepare() -> ValidatedSubmission:
        state, extension = submitter.state, submitter.body.parsed(requests.Extension)
        if job.status != Status.SUCCEEDED:
            raise Conflict(f"only a job that succeeded can be extended, and this is {job.status}")
        if job.renderer_version != renderer_version():
            raise Conflict(
                f"the job was rendered by version {job.renderer_version}, and this farm has "
                f"{renderer_version()}, whose samples would not fit: rerun it instead"
            )
        kept = kept_by_extension(state.store.frames.of(job.id), extension)
        options = extension.model_dump(exclude={"samples", "frames"}, exclude_none=True)
        samples = {"render.samples": extension.samples}
        submission, _ = _changed(state, job, {"time_limit": None} | options, samples)
        return _with_frames(submission, kept, parent=job.id)

    return await submitter.submit_job(prepare, copies_films=True)


@router.get("/examples", tags=["examples"])
def list_examples() -> responses.Examples:
    """The scenes that come with rayfarm."""
    names = {
        key: read_document(path.read_bytes()).get("name") for key, path in example_files().items()
    }
    return responses.Examples(
        items=[responses.Example(id=key, name=names[key] or key) for key in names]
    )


@router.get("/examples/{id}", tags=["examples"])
def get_example(id: str) -> responses.Document:
    """An example's scene. Its `assets` become yours when you first render it."""
    return _example(id)[0]


@router.post(
    "/examples/{id}/jobs",
    status_code=202,
    tags=["examples"],
    response_model=responses.Job,
    responses=DRY_RUN_RESPONSES,
    openapi_extra=_OVERRIDES,
)
async def render_example(
    id: str, submitter: SubmitterDep, dry_run: DryRun = False
) -> responses.Job | Response:
    """Queue an example, with nothing to upload."""

    def prepare() -> ValidatedSubmission:
        document, files = _example(id)
        overrides = submitter.body.parsed(requests.Overrides, optional=True)
        if overrides.frames:
            raise InvalidRequest.at("frames", "is for a rerun: set `animation.only` instead")
        scene = parse(apply_overrides(document | _job_options(overrides), overrides.set))
        _upload(submitter.state.store, submitter.caller, files)
        return validate_scene(ValidationContext.of(submitter.state, submitter.caller), scene)

    return await (submitter.check(prepare) if dry_run else submitter.submit_job(prepare))


def _job_options(overrides: requests.Overrides) -> dict[str, Any]:
    return overrides.model_dump(exclude={"set", "frames"}, exclude_none=True)


def _changed(
    state: AppState, job: Job, options: dict[str, Any], overrides: dict[str, Any]
) -> tuple[ValidatedSubmission, set[int]]:
    validate = partial(validate_changed_job, options=options, overrides=overrides)
    return read_with(validate, stored_request(state.store, job), state, job.owner)


def _with_frames(
    submission: ValidatedSubmission, kept: list[Frame], **origin: Any
) -> ValidatedSubmission:
    [job] = submission.jobs
    frames = [replace(frame, job_id=job.id) for frame in kept]
    return replace(submission, jobs=[replace(job, frames=frames, **origin)])


def _example(key: str) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return an example's scene with its `assets` filled in, and its files by hash."""
    examples = example_files()
    if key not in examples:
        raise NotFound(f"there is no such example; choose from {', '.join(examples)}")
    document, folder = read_document(examples[key].read_bytes()), examples[key].parent
    assets = {name: sha256_of(folder / name) for name in named_files(parse(document))}
    files = {sha256: folder / name for name, sha256 in assets.items()}
    return {"name": key} | document | ({"assets": assets} if assets else {}), files


def _upload(store: Store, owner: str, files: dict[str, Path]) -> None:
    for sha256 in store.assets.to_upload(owner, files):
        store.blobs.require_space(files[sha256].stat().st_size)
        with store.blobs.staged() as copy:
            shutil.copyfile(files[sha256], copy)
            store.assets.add(owner, sha256, copy)
