"""The blobs that a database refers to, and what a check of them found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from rayfarm_service.settings import Settings
from rayfarm_service.store import NotFound, asset_key
from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.records import film_key
from rayfarm_service.store.tables import assets, frames

OnProgress = Callable[[float], object]  # Told the fraction of the blobs that is done.


class ExpectedBlob(NamedTuple):
    key: str
    sha256: str
    size: int
    name: str  # For people, such as "frame 3 of job 5d41".


@dataclass
class Findings:
    blobs: int = 0  # Films and assets that are intact,
    size: int = 0  # and their bytes.
    problems: list[str] = field(default_factory=list)  # One for each that is missing or damaged.
    orphans: list[str] = field(default_factory=list)  # The keys of blobs that no row refers to.

    def add(self, blob: ExpectedBlob, defect: str | None) -> None:
        if defect:
            self.problems.append(f"{blob.name} is {defect} ({blob.key})")
        else:
            self.blobs, self.size = self.blobs + 1, self.size + blob.size


def open_blobs(settings: Settings) -> BlobStore:
    blobs = BlobStore(settings.blob_url, settings.data_dir, cache_bytes=0)
    blobs.check()
    return blobs


def expected_blobs(connection: sa.Connection) -> list[ExpectedBlob]:
    films = sa.select(frames.c.job_id, frames.c.number, frames.c.sha256, frames.c.size)
    uploads = sa.select(assets.c.sha256, assets.c.size).distinct()
    return [
        ExpectedBlob(film_key(job, number), sha256, size, f"frame {number} of job {job}")
        for job, number, sha256, size in connection.execute(films.order_by(*frames.primary_key))
    ] + [
        ExpectedBlob(asset_key(sha256), sha256, size, f"asset {sha256}")
        for sha256, size in connection.execute(uploads.order_by(assets.c.sha256))
    ]


def find_defect(blob: ExpectedBlob, sha256_of_key: Callable[[str], str]) -> str | None:
    """Return "missing", "damaged", or None if the hash of the blob's key is the expected one."""
    try:
        return None if sha256_of_key(blob.key) == blob.sha256 else "damaged"
    except (NotFound, FileNotFoundError):
        return "missing"
