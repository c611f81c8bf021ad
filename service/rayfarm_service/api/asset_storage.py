"""Stores an owner's asset, within the limits on one file and on all of them."""

from pathlib import Path

from fastapi import HTTPException

from rayfarm_service.api.bodies import SizeLimit
from rayfarm_service.api.dependencies import AppState
from rayfarm_service.store.records import Asset


def store_asset(state: AppState, owner: str, sha256: str, file: Path) -> Asset:
    size = file.stat().st_size

    def check_quota() -> None:  # Other uploads may have finished since this one began.
        if size > (size_limit := asset_size_limit(state, owner, sha256)).size:
            raise HTTPException(413, size_limit.message)

    return state.store.assets.add(owner, sha256, file, check_quota)


def asset_size_limit(state: AppState, owner: str, sha256: str) -> SizeLimit:
    limits, existing = state.settings, state.store.assets.get(owner, sha256)
    room = limits.max_stored_bytes - state.store.job_repository.stored_bytes(owner)
    if max(room, existing.size if existing else 0) >= limits.max_asset_bytes:
        return SizeLimit.of(limits.max_asset_bytes, "the file", "RAYFARM_MAX_ASSET_BYTES")
    reason = (
        f"the file would take your stored bytes past the limit of {limits.max_stored_bytes:,} "
        "(RAYFARM_MAX_STORED_BYTES): delete some jobs or assets"
    )
    return SizeLimit(max(room, existing.size if existing else 0), reason)
