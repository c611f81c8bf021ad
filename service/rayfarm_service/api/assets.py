"""Uploads, known by the SHA-256 of their bytes."""

import hashlib
import pathlib
from typing import IO, Annotated

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import AfterValidator

from rayfarm_service.api import models, requests
from rayfarm_service.api.bodies import Body, Ceiling, stream_within, takes
from rayfarm_service.api.context import Limit, Server, TheCaller, TheServer, page
from rayfarm_service.api.problems import Invalid
from rayfarm_service.api.views import moment
from rayfarm_service.store import NotFound
from rayfarm_service.store.records import Asset

router = APIRouter(prefix="/v1/assets", tags=["assets"])
Sha256 = Annotated[str, Path(pattern=requests.SHA256), AfterValidator(str.lower)]
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_BLOCK = 2**20


@router.get("")
def list_assets(
    server: TheServer,
    caller: TheCaller,
    cursor: Annotated[str, Query(pattern="^[0-9a-f]{0,64}$")] = "",
    limit: Limit = 100,
) -> models.AssetPage:
    """Your files."""
    found = server.store.assets.page(caller.owner, cursor, limit + 1)
    assets, next_cursor = page(found, limit, lambda asset: asset.sha256)
    return models.AssetPage(items=_views(server, caller.owner, [*assets]), next_cursor=next_cursor)


@router.post("/missing", openapi_extra=takes(requests.Hashes))
def find_missing_assets(server: TheServer, caller: TheCaller, body: Body) -> models.MissingAssets:
    """Which of these you have yet to upload."""
    asked = dict.fromkeys(body.parsed(requests.Hashes).sha256)
    missing = server.store.assets.missing(caller.owner, asked)
    return models.MissingAssets(missing=[sha256 for sha256 in asked if sha256 in missing])


@router.head("/{sha256}", response_class=Response)
def check_asset(server: TheServer, caller: TheCaller, sha256: Sha256) -> None:
    """200 if you have uploaded it, and 404 if not."""
    if not server.store.assets.get(caller.owner, sha256):
        raise NotFound("there is no such asset")


@router.put(
    "/{sha256}",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def upload_asset(
    request: Request, server: TheServer, caller: TheCaller, sha256: Sha256
) -> models.Asset:
    """Store a file. Bytes with another hash are refused."""
    store, digest = server.store, hashlib.sha256()
    ceiling = await to_thread.run_sync(_ceiling, server, caller.owner, sha256)

    def write(file: IO[bytes], block: bytearray) -> None:
        digest.update(block)
        file.write(block)
        block.clear()

    with store.blobs.staged() as path:
        with path.open("wb") as file:
            block = bytearray()
            async for chunk in stream_within(request, ceiling):
                block += chunk
                if len(block) >= _BLOCK:
                    await to_thread.run_sync(write, file, block)
            await to_thread.run_sync(write, file, block)
        if digest.hexdigest() != sha256:
            raise Invalid.at("sha256", f"the bytes that arrived have the hash {digest.hexdigest()}")
        return await to_thread.run_sync(_keep, server, caller.owner, sha256, path)


@router.delete("/{sha256}", status_code=204)
def delete_asset(server: TheServer, caller: TheCaller, sha256: Sha256) -> None:
    """Delete a file, from the workers' caches too. 409 while an unfinished job needs it."""
    server.retention.delete_asset(caller.owner, sha256)


def _keep(server: Server, owner: str, sha256: str, file: pathlib.Path) -> models.Asset:
    ceiling = _ceiling(server, owner, sha256)  # Again: other uploads may have ended meanwhile.
    if file.stat().st_size > ceiling.size:
        raise HTTPException(413, ceiling.refusal)
    return _views(server, owner, [server.store.assets.add(owner, sha256, file)])[0]


def _ceiling(server: Server, owner: str, sha256: str) -> Ceiling:
    limits, held = server.settings, server.store.assets.get(owner, sha256)
    room = limits.max_stored_bytes - server.store.ledger.stored_bytes(owner)
    if max(room, held.size if held else 0) >= limits.max_asset_bytes:
        return Ceiling.of(limits.max_asset_bytes, "the file", "RAYFARM_MAX_ASSET_BYTES")
    reason = (
        f"the file would take your stored bytes past the limit of {limits.max_stored_bytes:,} "
        "(RAYFARM_MAX_STORED_BYTES): delete some jobs or assets"
    )
    return Ceiling(max(room, held.size if held else 0), reason)


def _views(server: Server, owner: str, assets: list[Asset]) -> list[models.Asset]:
    kept = server.store.assets.in_use(owner, [asset.sha256 for asset in assets])
    expiry = server.retention.asset_expiry
    return [
        models.Asset(
            sha256=sha256, size=size, expires_at=None if sha256 in kept else moment(expiry(used_at))
        )
        for sha256, size, used_at in assets
    ]
