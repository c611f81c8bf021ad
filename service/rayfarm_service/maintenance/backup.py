"""A farm's backup, which is a folder of the same form whichever stores the farm has.

rayfarm.db    the database, as SQLite
blobs/        the films and assets that the database refers to
join-token    if the data folder has one
backup.json   the format's version and the database's checksum, written last
"""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

from rayfarm_core import __version__
from rayfarm_core.checksums import has_sha256, sha256_of
from rayfarm_core.errors import InputError
from rayfarm_service.maintenance import databases
from rayfarm_service.maintenance.inventory import (
    ExpectedBlob,
    Findings,
    OnProgress,
    expected_blobs,
    find_defect,
    open_blobs,
)
from rayfarm_service.settings import JOIN_TOKEN_FILE, Settings
from rayfarm_service.store.backends import DatabaseBackend
from rayfarm_service.store.files import staged_in, sync

VERSION = 1
_DATABASE, _BLOBS, _MANIFEST = "rayfarm.db", "blobs", "backup.json"
_MAX_SNAPSHOTS = 5


def back_up(settings: Settings, folder: Path, on_progress: OnProgress = lambda _: None) -> Findings:
    """Copy the farm into a new or empty folder, while a server runs or not. Blobs are checked."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty: give each backup a new folder")
    with databases.snapshot(settings.database_location):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Only once there is a farm.
    try:
        findings = _copy_stores(settings, folder, on_progress)
        if (token := settings.data_dir / JOIN_TOKEN_FILE).exists():
            shutil.copy(token, folder)
        for path in folder.rglob("*"):
            sync(path)
        manifest = {
            "version": VERSION,
            "rayfarm": __version__,
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "database_sha256": sha256_of(folder / _DATABASE),
        }
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        sync(folder / _MANIFEST)
        sync(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return findings


def restore(
    settings: Settings,
    folder: Path,
    *,
    replace: bool = False,
    on_progress: OnProgress = lambda _: None,
) -> Findings:
    """Put a backup into the stores of a stopped farm. The database changes last, in one step."""
    _check_manifest(folder)
    if (folder / _DATABASE).resolve() == (settings.data_dir / _DATABASE).resolve():
        raise InputError(f"{folder} is the backup itself: give the farm's folder as --data-dir")
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with databases.claimed(settings.database_location) as backend:
        if not replace and _holds_a_farm(backend):
            raise InputError(
                "there is a farm here already, and restoring would drop its jobs since the "
                "backup: add --replace, or give another --data-dir"
            )
        findings = _restore_blobs(settings, folder, on_progress)
        token = settings.data_dir / JOIN_TOKEN_FILE
        if (folder / JOIN_TOKEN_FILE).exists() and not token.exists():
            shutil.copy(folder / JOIN_TOKEN_FILE, token)
        if file := databases.sqlite_file(backend):
            _replace_sqlite(file, folder / _DATABASE)
        else:
            with databases.snapshot(folder / _DATABASE) as source, backend.engine.begin() as target:
                databases.drop_tables(target)
                databases.copy_tables(source, target)
    return findings


def _copy_stores(settings: Settings, folder: Path, on_progress: OnProgress) -> Findings:
    """Copy the database, and then its blobs: a blob is always stored before its row."""
    blobs = open_blobs(settings)
    defects: dict[ExpectedBlob, str | None] = {}

    def copy_and_hash(key: str) -> str:
        blobs.download(key, folder / _BLOBS / key)
        return sha256_of(folder / _BLOBS / key)

    for _ in range(_MAX_SNAPSHOTS):
        with databases.snapshot(settings.database_location) as connection:
            databases.copy_to_sqlite(connection, folder / _DATABASE)
            expected = expected_blobs(connection)
        new = [blob for blob in expected if blob not in defects]
        for index, blob in enumerate(new):
            on_progress(index / len(new))
            defects[blob] = find_defect(blob, copy_and_hash)
        # A missing blob may just have been deleted, with a row that a later snapshot will lack.
        if not any(defects[blob] == "missing" for blob in new):
            break
    findings = Findings()
    for blob in expected:
        findings.add(blob, defects[blob])
    return findings


def _check_manifest(folder: Path) -> None:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        is_newer, checksum = manifest["version"] > VERSION, manifest.get("database_sha256")
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} is not a finished backup: it lacks a valid {_MANIFEST}"
        ) from None
    if is_newer:
        raise InputError(f"{folder} is a backup of a newer format: upgrade rayfarm to restore it")
    if not has_sha256(folder / _DATABASE, checksum):
        raise InputError(f"{folder / _DATABASE} is missing or damaged, so nothing was restored")


def _holds_a_farm(backend: DatabaseBackend) -> bool:
    if file := databases.sqlite_file(backend):
        return file.exists()
    with backend.engine.connect() as connection:
        return databases.has_tables(connection)


def _restore_blobs(settings: Settings, folder: Path, on_progress: OnProgress) -> Findings:
    """Store each blob that the farm lacks intact. A damaged copy never replaces anything."""
    with databases.snapshot(folder / _DATABASE) as connection:
        expected = expected_blobs(connection)
    blobs, findings = open_blobs(settings), Findings()
    for index, blob in enumerate(expected):
        on_progress(index / len(expected))
        defect = None
        if find_defect(blob, blobs.sha256):
            defect = find_defect(blob, lambda key: sha256_of(folder / _BLOBS / key))
            if not defect:
                blobs.put_file(blob.key, folder / _BLOBS / blob.key)
        findings.add(blob, defect and f"{defect} in the backup")
    return findings


def _replace_sqlite(file: Path, backup: Path) -> None:
    """Set the old file aside with its WAL, which SQLite would replay onto the new file."""
    with staged_in(file.parent) as copy:
        shutil.copyfile(backup, copy)
        sync(copy)
        aside = f"{file}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
        for suffix in ("-wal", "-shm", "-journal", ""):
            if (old := Path(f"{file}{suffix}")).exists():
                old.rename(f"{aside}{suffix}")
        copy.rename(file)
    sync(file.parent)
