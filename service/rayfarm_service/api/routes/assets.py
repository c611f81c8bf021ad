"""Uploaded files, addressed by the SHA-256 of their bytes."""

import hashlib
from datetime import UTC, datetime
from typing import IO, Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import AfterValidator

from rayfarm_service.api.asset_storage import asset_size_limit, store_asset
from rayfarm_service.api.bodies import Body, body_schema, stream_within
from rayfarm_service.api.dependencies import AppState, CallerDep, Limit, StateDep, page
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.api.views import to_datetime
from rayfarm_service.store import NotFound
from rayfarm_service.store.records import Asset

router = APIRouter(prefix="/v1/assets", tags=["assets"])
Sha256 = Annotated[str, Path(pattern=requests.SHA256), AfterValidator(str.lower)]
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_BLOCK = 2**20


@router.get("")
def list_assets(
    state: StateDep,
    caller: CallerDep,
    cursor: Annotated[str, Query(pattern="^[0-9a-f]{0,64}$")] = "",
    limit: Limit = 100,
) -> responses.AssetPage:
    """Your files."""
    found = state.store.assets.page(caller.owner, cursor, limit + 1)
    assets, next_cursor = page(found, limit, lambda asset: asset.sha256)
    return responses.AssetPage(
        items=_views(state, caller.owner, [*assets]), next_cursor=next_cursor
    )


@router.post("/missing", openapi_extra=body_schema(requests.Hashes))
def find_missing_assets(state: StateDep, caller: CallerDep, body: Body) -> responses.MissingAssets:
    """List the given hashes that need uploading, because they are new or were damaged."""
    asked = dict.fromkeys(body.parsed(requests.Hashes).sha256)
    missing = state.store.assets.to_upload(caller.owner, asked)
    return responses.MissingAssets(missing=[sha256 for sha256 in asked if sha256 in missing])


@router.head("/{sha256}", response_class=Response)
def check_asset(state: StateDep, caller: CallerDep, sha256: Sha256) -> None:
    """200 if the farm has your file, and 404 if you have to upload it."""
    if state.store.assets.to_upload(caller.owner, [sha256]):
        raise NotFound("there is no such asset")


@router.put(
    "/{sha256}",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def upload_asset(
    request: Request, state: StateDep, caller: CallerDep, sha256: Sha256
) -> responses.Asset:
    """Store a file. Bytes with another hash are refused."""
    store, digest = state.store, hashlib.sha256()
    size_limit = await to_thread.run_sync(asset_size_limit, state, caller.owner, sha256)

    def write(file: IO[bytes], block: bytearray) -> None:
        store.blobs.require_space(len(block))
        digest.update(block)
        file.write(block)
        block.clear()

    with store.blobs.staged() as path:
        with path.open("wb") as file:
            block = bytearray()
            async for chunk in stream_within(request, size_limit):
                block += chunk
                if len(block) >= _BLOCK:
                    await to_thread.run_sync(write, file, block)
            await to_thread.run_sync(write, file, block)
        if digest.hexdigest() != sha256:
            raise InvalidRequest.at(
                "sha256", f"the bytes that arrived have the hash {digest.hexdigest()}"
            )
        asset = await to_thread.run_sync(store_asset, state, caller.owner, sha256, path)
    return (await to_thread.run_sync(_views, state, caller.owner, [asset]))[0]


@router.delete("/{sha256}", status_code=204)
def delete_asset(state: StateDep, caller: CallerDep, sha256: Sha256) -> None:
    """Delete a file, from the workers' caches too. 409 while an unfinished job needs it."""
    state.retention.delete_asset(caller.owner, sha256)


def _views(state: AppState, owner: str, assets: list[Asset]) -> list[responses.Asset]:
    kept = state.store.assets.in_use(owner, [asset.sha256 for asset in assets])
    expiry = state.retention.asset_expiry
    return [
        responses.Asset(
            sha256=sha256,
            size=size,
            in_use=sha256 in kept,
            used_at=datetime.fromtimestamp(used_at, UTC),
            expires_at=None if sha256 in kept else to_datetime(expiry(used_at)),
        )
        for sha256, size, used_at in assets
    ]
