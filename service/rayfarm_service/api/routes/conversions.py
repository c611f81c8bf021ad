"""Turning an uploaded archive, or another program's scene, into a scene. A worker opens it."""

import hashlib
from pathlib import PurePosixPath

from fastapi import APIRouter

from rayfarm_core.errors import InputError, SceneError
from rayfarm_core.importers.file_types import file_type
from rayfarm_service.api.asset_storage import store_asset
from rayfarm_service.api.bodies import body_schema
from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.api.submission.inspection import ask_worker
from rayfarm_service.api.submission.scenes import not_uploaded
from rayfarm_service.api.submission.submitter import SubmitterDep
from rayfarm_service.store import Conflict

router = APIRouter(prefix="/v1", tags=["jobs"])


@router.post("/conversions", openapi_extra=body_schema(requests.NewConversion))
async def convert_file(submitter: SubmitterDep) -> responses.Conversion:
    """Make a scene of an uploaded file. The files that this makes are added to your assets."""
    state, owner = submitter.state, submitter.caller
    request = await submitter.on_thread(
        lambda: _checked(state, owner, submitter.body.parsed(requests.NewConversion))
    )
    try:
        reply = await ask_worker(
            submitter, lambda: state.farm.convert(request.file, request.assets)
        )
    except InputError as error:
        raise InvalidRequest.at("file", str(error)) from None
    if reply is None:
        raise Conflict("no worker is ready to open the file: try again once one has joined")
    await submitter.on_thread(lambda: _store_all(state, owner, reply.new_files))
    return responses.Conversion(scene=reply.scene, choices=reply.choices, warnings=reply.warnings)


def _checked(
    state: AppState, owner: str, request: requests.NewConversion
) -> requests.NewConversion:
    path = PurePosixPath(request.file)
    if (found := file_type(request.file)) and found.farm_refusal:
        raise InvalidRequest.at("file", f"{request.file}: {found.farm_refusal}")
    if not any(str(each) in request.assets for each in (path, *path.parents)):
        raise InvalidRequest.at("file", f"{request.file}: is not in `assets`")
    missing = state.store.assets.to_upload(owner, set(request.assets.values()))
    if missing:
        raise SceneError(list(not_uploaded(request.assets, missing)))
    return request


def _store_all(state: AppState, owner: str, contents: list[bytes]) -> None:
    for data in contents:
        state.store.blobs.require_space(len(data))
        with state.store.blobs.staged() as path:
            path.write_bytes(data)
            store_asset(state, owner, hashlib.sha256(data).hexdigest(), path)
