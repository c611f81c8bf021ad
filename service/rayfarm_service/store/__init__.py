"""The farm's truth: rows in SQL and bytes in a blob store. Calls block, and are thread-safe."""

from rayfarm_service.settings import Settings
from rayfarm_service.store.assets import Assets
from rayfarm_service.store.batches import Batches
from rayfarm_service.store.blobs import Blobs
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import (
    Conflict,
    DiskFull,
    IllegalMove,
    NotFound,
    StoreError,
    StoreUnavailable,
)
from rayfarm_service.store.frames import Frames
from rayfarm_service.store.jobs import Jobs
from rayfarm_service.store.ledger import Ledger
from rayfarm_service.store.outbox import Outbox
from rayfarm_service.store.records import (
    Frame,
    Job,
    NewJob,
    Recipe,
    Status,
    WorkerHistory,
    asset_key,
    job_prefix,
)
from rayfarm_service.store.tokens import Tokens
from rayfarm_service.store.workers import Workers

__all__ = [
    "Conflict",
    "DiskFull",
    "Frame",
    "IllegalMove",
    "Job",
    "NewJob",
    "NotFound",
    "Recipe",
    "Status",
    "Store",
    "StoreError",
    "StoreUnavailable",
    "WorkerHistory",
    "asset_key",
    "job_prefix",
]


class Store:
    """Opening it claims the database, migrates it, and clears what a crash left half-written.

    Raises StoreUnavailable, with a message for the operator, if another server has the database.
    """

    def __init__(self, settings: Settings) -> None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        url = settings.database_url and settings.database_url.get_secret_value()
        self.database = Database(url or settings.data_dir / "rayfarm.db")
        try:
            self.blobs = Blobs(settings.blob_url, settings.data_dir, settings.download_cache_bytes)
            self.blobs.check()
        except BaseException:
            self.database.close()
            raise
        self.jobs = Jobs(self.database)
        self.frames = Frames(self.database, self.jobs, self.blobs)
        self.assets = Assets(self.database, self.blobs)
        self.ledger = Ledger(self.database, self.jobs, self.assets, self.blobs)
        self.batches = Batches(self.database)
        self.workers = Workers(self.database)
        self.tokens = Tokens(self.database)
        self.outbox = Outbox(self.database)

    def close(self) -> None:
        self.database.close()
