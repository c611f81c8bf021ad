"""Uploaded files. Equal bytes are kept once, but each owner must send them to use them."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import compress
from pathlib import Path
from weakref import WeakValueDictionary

import sqlalchemy as sa

from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import Conflict, NotFound, StoreError
from rayfarm_service.store.jobs import chunks
from rayfarm_service.store.records import UNFINISHED, Asset, asset_key
from rayfarm_service.store.tables import assets, deleted_assets, jobs, recipe_assets

_MAX_CHECKS_AT_ONCE = 16
_COLUMNS = sa.select(assets.c.sha256, assets.c.size, assets.c.used_at)
_IN_A_SPEC = sa.exists().where(
    recipe_assets.c.sha256 == assets.c.sha256, recipe_assets.c.owner == assets.c.owner
)


class AssetTable:
    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._db = database
        self._blobs = blobs
        # One owner's upload must not race the deletion of another's copy of the same blob.
        self._blob_locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._blob_locks_lock = threading.Lock()

    def add(
        self, owner: str, sha256: str, path: Path, check: Callable[[], object] = lambda: None
    ) -> Asset:
        """Move a file, whose hash the caller has verified, into the store.

        `check` runs under the database's write lock, and raises to refuse the asset.
        """
        asset = Asset(sha256, path.stat().st_size, time.time())
        with self._blob_lock(sha256):
            self._blobs.put_file(asset_key(sha256), path, move=True)
            try:
                with self._db.write() as connection:
                    check()
                    connection.execute(assets.delete().where(_is(owner, sha256)))
                    connection.execute(assets.insert(), asset._asdict() | {"owner": owner})
                    connection.execute(deleted_assets.delete().filter_by(sha256=sha256))
            except Exception:
                with suppress(StoreError):
                    self._delete_blob_if_unowned(sha256)
                raise
        return asset

    def get(self, owner: str, sha256: str) -> Asset | None:
        rows = self._db.rows(_COLUMNS.where(_is(owner, sha256)))
        return Asset(*rows[0]) if rows else None

    def owned(self, owner: str) -> set[str]:
        query = sa.select(assets.c.sha256).where(assets.c.owner == owner)
        return {row.sha256 for row in self._db.rows(query)}

    def missing(self, owner: str, sha256s: Collection[str]) -> set[str]:
        query = sa.select(assets.c.sha256).where(assets.c.owner == owner)
        pieces = (self._db.rows(query.where(assets.c.sha256.in_(c))) for c in chunks(sha256s))
        return set(sha256s) - {row.sha256 for rows in pieces for row in rows}

    def to_upload(self, owner: str, sha256s: Collection[str]) -> set[str]:
        """Return the hashes that the owner has not uploaded, or whose blobs are lost or damaged."""
        query = _COLUMNS.where(assets.c.owner == owner)
        pieces = (self._db.rows(query.where(assets.c.sha256.in_(c))) for c in chunks(sha256s))
        known = [Asset(*row) for rows in pieces for row in rows]

        def seems_intact(asset: Asset) -> bool:
            return self._blobs.seems_intact(asset_key(asset.sha256), asset.sha256, asset.size)

        with ThreadPoolExecutor(_MAX_CHECKS_AT_ONCE) as pool:
            intact = compress(known, pool.map(seems_intact, known))
            return set(sha256s) - {asset.sha256 for asset in intact}

    def discard_if_damaged(self, sha256: str) -> bool:
        """Read the blob again, and return whether it is damaged. If so, it is deleted.

        That is how `to_upload` learns of damage on S3, which the blob's size does not show.
        """
        with self._blob_lock(sha256):
            with suppress(NotFound):
                if self._blobs.sha256(asset_key(sha256)) == sha256:
                    return False
            self._blobs.delete(asset_key(sha256))
            return True

    def page(self, owner: str, after: str, limit: int) -> list[Asset]:
        query = _COLUMNS.where(assets.c.owner == owner, assets.c.sha256 > after)
        return [Asset(*row) for row in self._db.rows(query.order_by(assets.c.sha256).limit(limit))]

    def in_use(self, owner: str, sha256s: Collection[str]) -> set[str]:
        """Return the hashes that a stored job refers to. Such assets do not expire."""
        query = sa.select(assets.c.sha256).where(assets.c.owner == owner, _IN_A_SPEC)
        return {row.sha256 for row in self._db.rows(query.where(assets.c.sha256.in_(sha256s)))}

    def unused(self, owner: str, used_before: float) -> list[Asset]:
        query = _COLUMNS.where(assets.c.owner == owner, assets.c.used_at < used_before, ~_IN_A_SPEC)
        return [Asset(*row) for row in self._db.rows(query.order_by(assets.c.sha256))]

    def unused_since(self, cutoff: float) -> list[tuple[str, str]]:
        query = sa.select(assets.c.owner, assets.c.sha256)
        rows = self._db.rows(query.where(assets.c.used_at < cutoff, ~_IN_A_SPEC))
        return [(row.owner, row.sha256) for row in rows]

    def delete(self, owner: str, sha256: str) -> bool:
        """Delete an owner's asset, and return whether that was its last owner.

        A blob in a folder is deleted at once, and one on S3 by the next `finish_deleting`.
        """
        needed = sa.exists().where(
            (recipe_assets.c.owner == owner) & (recipe_assets.c.sha256 == sha256),
            (jobs.c.recipe == recipe_assets.c.recipe) & jobs.c.status.in_(UNFINISHED),
        )
        with self._db.write(use_reserve=True) as connection:
            if connection.scalar(sa.select(needed)):
                raise Conflict("an unfinished job needs this asset: cancel that job first")
            if not connection.execute(assets.delete().where(_is(owner, sha256))).rowcount:
                raise NotFound("there is no such asset")
            if connection.scalar(sa.select(sa.exists().where(assets.c.sha256 == sha256))):
                return False
            connection.execute(deleted_assets.insert(), {"sha256": sha256})
        if self._blobs.is_local:
            self.finish_deleting()
        return True

    def finish_deleting(self) -> None:
        """Remove the blobs of deleted assets, also where a crash or an outage came in between."""
        for (sha256,) in self._db.rows(deleted_assets.select()):
            with self._blob_lock(sha256):
                if self._delete_blob_if_unowned(sha256):
                    with self._db.write(use_reserve=True) as connection:
                        connection.execute(deleted_assets.delete().filter_by(sha256=sha256))

    def _delete_blob_if_unowned(self, sha256: str) -> bool:
        """Call it with the blob's lock, and never the database's: S3 can take a minute."""
        if self._db.rows(sa.select(assets.c.owner).filter_by(sha256=sha256).limit(1)):
            return False
        self._blobs.delete(asset_key(sha256))
        return True

    def _blob_lock(self, sha256: str) -> threading.Semaphore:
        with self._blob_locks_lock:
            return self._blob_locks.setdefault(sha256, threading.Semaphore())


def _is(owner: str, sha256: str) -> sa.ColumnElement[bool]:
    return (assets.c.owner == owner) & (assets.c.sha256 == sha256)
