"""Uploaded files. Equal bytes are kept once, but each owner must send them to use them."""

import threading
import time
from collections.abc import Collection
from pathlib import Path

import sqlalchemy as sa

from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import Conflict, NotFound
from rayfarm_service.store.jobs import chunks
from rayfarm_service.store.records import UNFINISHED, Asset, asset_key
from rayfarm_service.store.tables import assets, jobs, recipe_assets

_COLUMNS = sa.select(assets.c.sha256, assets.c.size, assets.c.used_at)
_IN_A_SPEC = sa.exists().where(
    recipe_assets.c.sha256 == assets.c.sha256, recipe_assets.c.owner == assets.c.owner
)


class AssetTable:
    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._db = database
        self._blobs = blobs
        # One owner's upload must not race the deletion of another's copy of the same blob.
        self._blob_locks = {digit: threading.Lock() for digit in "0123456789abcdef"}

    def add(self, owner: str, sha256: str, path: Path) -> Asset:
        """Move a file, whose hash the caller has verified, into the store."""
        asset = Asset(sha256, path.stat().st_size, time.time())
        with self._blob_locks[sha256[0]]:
            self._blobs.put_file(asset_key(sha256), path, move=True)
            with self._db.write() as connection:
                connection.execute(assets.delete().where(_is(owner, sha256)))
                connection.execute(assets.insert(), asset._asdict() | {"owner": owner})
        return asset

    def get(self, owner: str, sha256: str) -> Asset | None:
        rows = self._db.rows(_COLUMNS.where(_is(owner, sha256)))
        return Asset(*rows[0]) if rows else None

    def missing(self, owner: str, sha256s: Collection[str]) -> set[str]:
        query = sa.select(assets.c.sha256).where(assets.c.owner == owner)
        pieces = (self._db.rows(query.where(assets.c.sha256.in_(c))) for c in chunks(sha256s))
        return set(sha256s) - {row.sha256 for rows in pieces for row in rows}

    def page(self, owner: str, after: str, limit: int) -> list[Asset]:
        query = _COLUMNS.where(assets.c.owner == owner, assets.c.sha256 > after)
        return [Asset(*row) for row in self._db.rows(query.order_by(assets.c.sha256).limit(limit))]

    def in_use(self, owner: str, sha256s: Collection[str]) -> set[str]:
        """Return the hashes that a stored job refers to. Such assets do not expire."""
        query = sa.select(assets.c.sha256).where(assets.c.owner == owner, _IN_A_SPEC)
        return {row.sha256 for row in self._db.rows(query.where(assets.c.sha256.in_(sha256s)))}

    def unused_since(self, cutoff: float) -> list[tuple[str, str]]:
        query = sa.select(assets.c.owner, assets.c.sha256)
        rows = self._db.rows(query.where(assets.c.used_at < cutoff, ~_IN_A_SPEC))
        return [(row.owner, row.sha256) for row in rows]

    def delete(self, owner: str, sha256: str) -> bool:
        """Delete an owner's asset, and return whether its blob went too, having no other owner."""
        needed = sa.exists().where(
            (recipe_assets.c.owner == owner) & (recipe_assets.c.sha256 == sha256),
            (jobs.c.recipe == recipe_assets.c.recipe) & jobs.c.status.in_(UNFINISHED),
        )
        with self._blob_locks[sha256[0]], self._db.write() as connection:
            if connection.scalar(sa.select(needed)):
                raise Conflict("an unfinished job needs this asset: cancel that job first")
            if not connection.execute(assets.delete().where(_is(owner, sha256))).rowcount:
                raise NotFound("there is no such asset")
            if connection.scalar(sa.select(sa.exists().where(assets.c.sha256 == sha256))):
                return False
            self._blobs.delete(asset_key(sha256))  # If this fails, the row stays.
        return True


def _is(owner: str, sha256: str) -> sa.ColumnElement[bool]:
    return (assets.c.owner == owner) & (assets.c.sha256 == sha256)
