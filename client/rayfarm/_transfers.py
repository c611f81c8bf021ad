"""Uploads of the assets that a farm lacks, and resumable, verified downloads."""

import hashlib
import io
import json
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx2

from rayfarm._connection import LONG_TIMEOUT, STALL_SECONDS, Connection
from rayfarm._errors import Error, InvalidInput
from rayfarm._progress import ProgressDisplay
from rayfarm._scenes import sha256_of
from rayfarm_core.resources import Asset

_CHUNK_BYTES = 1 << 20
_HASHES_PER_REQUEST = 1000
_MAX_CHECKSUM_ATTEMPTS = 3


def upload(connection: Connection, assets: Iterable[Asset], bar: ProgressDisplay) -> None:
    paths = {asset.sha256: asset.path for asset in assets}
    hashes = list(paths)
    sizes = {
        sha256: paths[sha256].stat().st_size
        for first in range(0, len(hashes), _HASHES_PER_REQUEST)
        for sha256 in connection.post(
            "/v1/assets/missing", {"sha256": hashes[first : first + _HASHES_PER_REQUEST]}
        )["missing"]
    }
    done, total = 0, sum(sizes.values())

    def chunks(sha256: str) -> Iterator[bytes]:
        with paths[sha256].open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                bar.show(f"Uploading {paths[sha256].name}", (done + file.tell()) / max(total, 1))
                yield chunk

    def put(sha256: str) -> None:
        headers = {"Content-Length": str(sizes[sha256]), "Content-Type": "application/octet-stream"}
        connection.retry(
            lambda: connection.raise_for_status(
                connection.http.put(
                    f"/v1/assets/{sha256}",
                    content=chunks(sha256),
                    headers=headers,
                    timeout=LONG_TIMEOUT,
                )
            )
        )

    for sha256, size in sizes.items():
        put(sha256)
        done += size


def download(
    connection: Connection, route: str, query: Mapping[str, Any], path: Path, bar: ProgressDisplay
) -> None:
    """Download to `path` atomically. The next call resumes an interrupted download."""
    stem = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    partial = path.with_name(f".{stem}.partial")
    etag_file = path.with_name(f".{stem}.etag")
    is_intact = _archive_is_intact if route.endswith("/archive") else _image_is_intact

    def on_progress(size: int) -> None:
        bar.note(f"saving {path.name}" + (f", {size / 1e6:.0f} MB" if size >= 1e6 else ""))

    on_progress(0)  # The farm may take a while to encode the file.
    try:
        for _ in range(_MAX_CHECKSUM_ATTEMPTS):
            etag = connection.retry(
                lambda: _fetch(connection, route, query, partial, etag_file, on_progress),
                bytes_done=lambda: partial.stat().st_size if partial.exists() else 0,
            )
            if is_intact(partial, etag):
                partial.replace(path)
                return
            partial.unlink()
        raise Error(
            f"{path} failed its checksum {_MAX_CHECKSUM_ATTEMPTS} times, so it was not saved"
        )
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        bar.note("")
        if not partial.exists():
            etag_file.unlink(missing_ok=True)


def _fetch(
    connection: Connection,
    route: str,
    query: Mapping[str, Any],
    partial: Path,
    etag_file: Path,
    on_progress: Callable[[int], None],
) -> str:
    """Download the rest of the file into `partial`, and return the ETag."""
    headers = {"Accept-Encoding": "identity"}  # So that offsets count the file's own bytes.
    if partial.exists() and etag_file.exists() and (etag := etag_file.read_text()):
        headers |= {"Range": f"bytes={partial.stat().st_size}-", "If-Range": etag}
    request = connection.http.stream(
        "GET", route, params=query, headers=headers, timeout=LONG_TIMEOUT
    )
    with request as response:
        if response.status_code == httpx2.codes.RANGE_NOT_SATISFIABLE and "Range" in headers:
            return headers["If-Range"]  # `partial` is already complete.
        connection.raise_for_status(response)
        response.request.extensions["timeout"]["read"] = STALL_SECONDS  # The body has begun.
        etag = response.headers.get("ETag", "")
        resumed = response.status_code == httpx2.codes.PARTIAL_CONTENT
        with partial.open("ab" if resumed else "wb") as file:
            etag_file.write_text(etag)
            for chunk in response.iter_bytes():
                file.write(chunk)
                on_progress(file.tell())
            file.flush()
            os.fsync(file.fileno())
    return etag


def require_complete_archive(path: Path) -> None:
    if missing := _manifest_of(path)["missing"]:
        first = f"first {missing[0]['name']!r}: {missing[0]['reason']}"
        raise InvalidInput(f"{path} lacks {len(missing)} of the files, {first}")


def _manifest_of(path: Path) -> dict[str, Any]:
    with tarfile.open(path, "r:") as archive:
        return json.load(archive.extractfile("manifest.json") or io.BytesIO())


def _image_is_intact(path: Path, etag: str) -> bool:
    return sha256_of(path) in etag


def _archive_is_intact(path: Path, etag: str) -> bool:
    try:
        with tarfile.open(path, "r:") as archive:
            found = {
                member.name: hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
                for member in archive
                if member.name != "manifest.json" and (content := archive.extractfile(member))
            }
        return found == {entry["file"]: entry["sha256"] for entry in _manifest_of(path)["files"]}
    except (tarfile.TarError, KeyError, ValueError):
        return False
