"""Checking a farm's database, and every blob against its checksum."""

from contextlib import nullcontext

import sqlalchemy as sa

from rayfarm_service.maintenance.databases import claimed, snapshot
from rayfarm_service.maintenance.inventory import (
    Findings,
    OnProgress,
    expected_blobs,
    find_defect,
    open_blobs,
)
from rayfarm_service.settings import Settings
from rayfarm_service.store import asset_key, job_prefix
from rayfarm_service.store.database import check_integrity
from rayfarm_service.store.tables import deleted_assets, deleted_jobs


def verify(
    settings: Settings, *, delete_orphans: bool = False, on_progress: OnProgress = lambda _: None
) -> Findings:
    """Read every film and asset. A server may be running, unless `delete_orphans` is set."""
    location = settings.database_location
    with snapshot(location) as connection:
        check_integrity(connection)
    # A running server writes a blob before its row, so its newest blobs look like orphans.
    with claimed(location) if delete_orphans else nullcontext():
        with snapshot(location) as connection:
            expected = expected_blobs(connection)
        blobs, defects = open_blobs(settings), {}
        stored = blobs.keys("jobs") | blobs.keys("assets")
        for index, blob in enumerate(expected):
            on_progress(index / len(expected))
            defects[blob] = find_defect(blob, blobs.sha256)

        # What was added or deleted during the check is neither orphaned nor missing.
        with snapshot(location) as connection:
            current, being_deleted = set(expected_blobs(connection)), _being_deleted(connection)
        findings = Findings()
        for blob in filter(current.__contains__, expected):
            findings.add(blob, defects[blob])
        unknown = stored.keys() - {blob.key for blob in (*expected, *current)}
        findings.orphans = sorted(key for key in unknown if not key.startswith(being_deleted))
        for key in findings.orphans if delete_orphans else ():
            blobs.delete(key)
        return findings


def _being_deleted(connection: sa.Connection) -> tuple[str, ...]:
    """The key prefixes of the blobs that the server has yet to delete."""
    prefixes = [f"{job_prefix(job)}/" for job in connection.scalars(deleted_jobs.select())]
    if sa.inspect(connection).has_table(deleted_assets.name):  # Not in the first release.
        prefixes += map(asset_key, connection.scalars(deleted_assets.select()))
    return tuple(prefixes)
