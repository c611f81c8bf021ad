"""New jobs: from a scene, from an earlier job, or from an example."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from rayfarm_core.checksums import sha256_of
from rayfarm_core.examples import example_files
from rayfarm_core.plan import renderer_version
from rayfarm_core.scene import Scene, apply_overrides, named_files, parse, read_document
from rayfarm_service.api.bodies import body_schema
from rayfarm_service.api.dependencies import JobDep, StateDep
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.api.submission.kept_frames import kept_by_extension, kept_by_rerun
from rayfarm_service.api.submission.scenes import stored_document
from rayfarm_service.api.submission.submitter import (
    DRY_RUN_RESPONSES,
    DryRun,
    SubmitterDep,
    ValidatedSubmission,
    validate_job,
)
from rayfarm_service.store import Conflict, NotFound, Status, Store
from rayfarm_service.store.records import new_id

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
        return submitter.validate_body(validate_job)

    return await (submitter.check(prepare) if dry_run else submitter.submit_job(prepare))


@router.get("/jobs/{id}/scene")
def get_scene(state: StateDep, job: JobDep) -> responses.Document:
    """The job's scene with every default filled in, ready to be submitted again."""
    return stored_document(state.store, job)


@router.post("/jobs/{id}/rerun", status_code=202, openapi_extra=_OVERRIDES)
async def rerun_job(job: JobDep, submitter: SubmitterDep) -> responses.Job:
    """Render the job's scene afresh, as a new job. With `frames`, it takes over the others."""

    def prepare() -> ValidatedSubmission:
        overrides = submitter.body.parsed(requests.Overrides, optional=True)
        store, job_id = submitter.state.store, new_id()
        scene = _with_overrides(stored_document(store, job), overrides)
        kept = kept_by_rerun(store, job, scene, overrides.frames) if overrides.frames else []
        frames = [replace(frame, job_id=job_id) for frame in kept]
        return ValidatedSubmission.of_scene(
            submitter.state, job.owner, scene, id=job_id, rerun_of=job.id, frames=frames
        )

    return await submitter.submit_job(prepare, copies_films=True)


@router.post("/jobs/{id}/extend", status_code=202, openapi_extra=body_schema(requests.Extension))
async def extend_job(job: JobDep, submitter: SubmitterDep) -> responses.Job:
    """Add samples to a finished job, as a new job with the same bits as a single render."""

    def prepare() -> ValidatedSubmission:
        extension, store, job_id = (
            submitter.body.parsed(requests.Extension),
            submitter.state.store,
            new_id(),
        )
        if job.status != Status.SUCCEEDED:
            raise Conflict(f"only a job that succeeded can be extended, and this is {job.status}")
        if job.renderer_version != renderer_version():
            raise Conflict(
                f"the job was rendered by version {job.renderer_version}, and this farm has "
                f"{renderer_version()}, whose samples would not fit: rerun it instead"
            )
        kept = [
            replace(f, job_id=job_id) for f in kept_by_extension(store.frames.of(job.id), extension)
        ]
        options = extension.model_dump(exclude={"samples", "frames"}, exclude_none=True)
        document = stored_document(store, job) | {"time_limit": None} | options
        scene = parse(apply_overrides(document, {"render.samples": extension.samples}))
        return ValidatedSubmission.of_scene(
            submitter.state, job.owner, scene, id=job_id, parent=job.id, frames=kept
        )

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
        scene = _with_overrides(document, overrides)
        _upload(submitter.state.store, submitter.caller, files)
        return ValidatedSubmission.of_scene(submitter.state, submitter.caller, scene)

    return await (submitter.check(prepare) if dry_run else submitter.submit_job(prepare))


def _with_overrides(document: dict[str, Any], overrides: requests.Overrides) -> Scene:
    options = overrides.model_dump(exclude={"set", "frames"}, exclude_none=True)
    return parse(apply_overrides(document | options, overrides.set))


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
