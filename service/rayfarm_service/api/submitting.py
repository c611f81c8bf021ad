"""New jobs: from a scene, from an earlier job, or from an example."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from rayfarm_core.examples import example_files
from rayfarm_core.plan import renderer_version
from rayfarm_core.scene import Scene, apply_overrides, named_files, parse, read_document
from rayfarm_service.api import models, requests
from rayfarm_service.api.bodies import takes
from rayfarm_service.api.context import TheJob, TheServer
from rayfarm_service.api.orders import VALID, Desk, DryRun, Order
from rayfarm_service.api.problems import Invalid
from rayfarm_service.api.scenes import stored_document
from rayfarm_service.store import Conflict, Frame, NotFound, Status, Store
from rayfarm_service.store.files import sha256_of
from rayfarm_service.store.records import new_id

router = APIRouter(prefix="/v1", tags=["jobs"])
_ALTERATION = takes(requests.Alteration, optional=True)


@router.post(
    "/jobs", status_code=202, response_model=models.Job, responses=VALID, openapi_extra=takes(Scene)
)
async def submit_job(desk: Desk, dry_run: DryRun = False) -> models.Job | Response:
    """Queue a scene. The files that it names must have been uploaded."""

    def prepare() -> Order:
        return Order.of_scene(desk.server, desk.caller, parse(desk.body.document()))

    return await (desk.check(prepare) if dry_run else desk.place_job(prepare))


@router.get("/jobs/{id}/scene")
def get_scene(server: TheServer, job: TheJob) -> models.Document:
    """The job's scene with every default filled in, ready to be submitted again."""
    return stored_document(server.store, job)


@router.post("/jobs/{id}/rerun", status_code=202, openapi_extra=_ALTERATION)
async def rerun_job(job: TheJob, desk: Desk) -> models.Job:
    """Render the job's scene afresh, as a new job."""

    def prepare() -> Order:
        alteration = desk.body.parsed(requests.Alteration, optional=True)
        scene = _altered(stored_document(desk.server.store, job), alteration)
        return Order.of_scene(desk.server, job.owner, scene)

    return await desk.place_job(prepare)


@router.post("/jobs/{id}/extend", status_code=202, openapi_extra=takes(requests.Extension))
async def extend_job(job: TheJob, desk: Desk) -> models.Job:
    """Carry a finished job on to more samples, as a new job: the same bits as asking at once."""

    def prepare() -> Order:
        wish, store, job_id = desk.body.parsed(requests.Extension), desk.server.store, new_id()
        if job.status != Status.SUCCEEDED:
            raise Conflict(f"only a job that succeeded can be extended, and this is {job.status}")
        if job.renderer_version != renderer_version():
            raise Conflict(
                f"the job was rendered by version {job.renderer_version}, and this farm has "
                f"{renderer_version()}, whose samples would not fit: rerun it instead"
            )
        kept = [replace(f, job_id=job_id) for f in _frames_to_keep(store.frames.of(job.id), wish)]
        options = wish.model_dump(exclude={"samples", "frames"}, exclude_none=True)
        document = stored_document(store, job) | {"time_limit": None} | options
        scene = parse(apply_overrides(document, {"render.samples": wish.samples}))
        return Order.of_scene(desk.server, job.owner, scene, id=job_id, parent=job.id, frames=kept)

    return await desk.place_job(prepare)


@router.get("/examples", tags=["examples"])
def list_examples() -> models.Examples:
    """The scenes that come with rayfarm."""
    names = {
        key: read_document(path.read_bytes()).get("name") for key, path in example_files().items()
    }
    return models.Examples(items=[models.Example(id=key, name=names[key] or key) for key in names])


@router.get("/examples/{id}", tags=["examples"])
def get_example(id: str) -> models.Document:
    """An example's scene. Its `assets` become yours when you first render it."""
    return _example(id)[0]


@router.post(
    "/examples/{id}/jobs",
    status_code=202,
    tags=["examples"],
    response_model=models.Job,
    responses=VALID,
    openapi_extra=_ALTERATION,
)
async def render_example(id: str, desk: Desk, dry_run: DryRun = False) -> models.Job | Response:
    """Queue an example, with nothing to upload."""

    def prepare() -> Order:
        document, files = _example(id)
        scene = _altered(document, desk.body.parsed(requests.Alteration, optional=True))
        _upload(desk.server.store, desk.caller, files)
        return Order.of_scene(desk.server, desk.caller, scene)

    return await (desk.check(prepare) if dry_run else desk.place_job(prepare))


def _altered(document: dict[str, Any], alteration: requests.Alteration) -> Scene:
    options = alteration.model_dump(exclude={"set"}, exclude_none=True)
    return parse(apply_overrides(document | options, alteration.set))


def _frames_to_keep(frames: list[Frame], wish: requests.Extension) -> list[Frame]:
    has = {frame.number: frame.samples for frame in frames}
    for index, number in enumerate(wish.frames or ()):
        if number not in has:
            raise Invalid.at(f"frames[{index}]", f"the job has no frame {number}")
    chosen = wish.frames or has
    fullest = max(chosen, key=has.__getitem__)
    growing = {number for number in chosen if has[number] < wish.samples}
    if not growing or has[fullest] > wish.samples:
        reason = f"frame {fullest} has {has[fullest]:,} already"
        raise Invalid.at("samples", f"is the new total, so it should be larger: {reason}")
    return [frame for frame in frames if frame.number not in growing]


def _example(key: str) -> tuple[dict[str, Any], dict[str, Path]]:
    """The scene with its `assets` filled in, and those files by their hashes."""
    examples = example_files()
    if key not in examples:
        raise NotFound(f"there is no such example; choose from {', '.join(examples)}")
    document, folder = read_document(examples[key].read_bytes()), examples[key].parent
    assets = {name: sha256_of(folder / name) for name in named_files(parse(document))}
    files = {sha256: folder / name for name, sha256 in assets.items()}
    return {"name": key} | document | ({"assets": assets} if assets else {}), files


def _upload(store: Store, owner: str, files: dict[str, Path]) -> None:
    for sha256 in store.assets.missing(owner, files):
        with store.blobs.staged() as copy:
            shutil.copyfile(files[sha256], copy)
            store.assets.add(owner, sha256, copy)
