"""Persistent state: rows in SQL and bytes in a blob store. Calls block, and are thread-safe."""

from rayfarm_service.settings import Settings
from rayfarm_service.store.assets import AssetTable
from rayfarm_service.store.batches import BatchTable
from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.database import Database
from rayfarm_service.store.disk import DiskSpace
from rayfarm_service.store.errors import (
    Conflict,
    DamagedData,
    DiskFull,
    IllegalTransition,
    NotFound,
    StoreError,
    StoreUnavailable,
)
from rayfarm_service.store.frames import FrameTable
from rayfarm_service.store.job_repository import JobRepository
from rayfarm_service.store.jobs import JobTable
from rayfarm_service.store.outbox import Outbox
from rayfarm_service.store.records import (
    Frame,
    Job,
    NewJob,
    Status,
    WorkerHistory,
    asset_key,
    job_prefix,
)
from rayfarm_service.store.tokens import TokenTable
from rayfarm_service.store.tombstones import TombstoneTable
from rayfarm_service.store.usage import UsageTable
from rayfarm_service.store.workers import WorkerTable

__all__ = [
    "Conflict",
    "DamagedData",
    "DiskFull",
    "Frame",
    "IllegalTransition",
    "Job",
    "NewJob",
    "NotFound",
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
        self.disk = DiskSpace()
        self.database = Database(settings.database_location, self.disk)
        try:
            self.blobs = BlobStore(
                settings.blob_url, settings.data_dir, settings.download_cache_bytes, self.disk
            )
            self.blobs.delete_leftovers()
            self.blobs.check()
        except BaseException:
            self.database.close()
            raise
        self.usage = UsageTable(self.database)
        self.jobs = JobTable(self.database, self.usage)
        self.frames = FrameTable(self.database, self.jobs, self.blobs)
        self.assets = AssetTable(self.database, self.blobs)
        self.job_repository = JobRepository(self.database, self.jobs, self.assets, self.blobs)
        self.batches = BatchTable(self.database)
        self.workers = WorkerTable(self.database)
        self.tokens = TokenTable(self.database)
        self.tombstones = TombstoneTable(self.database)
        self.outbox = Outbox(self.database)

    def close(self) -> None:
        self.database.close()
