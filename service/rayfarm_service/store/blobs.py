"""Assets and films, in a folder or on S3. A blob appears whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from rayfarm_core.checksums import has_sha256, sha256_of
from rayfarm_service.store.disk import DiskSpace, reporting_full_disk
from rayfarm_service.store.errors import NotFound, StoreUnavailable
from rayfarm_service.store.files import FileCache, staged_in, sync

# No request carries more than a chunk, so one that takes longer than this has stalled.
_REQUEST_TIME = timedelta(seconds=60)
_IDLE_TIME = timedelta(seconds=5)  # Servers and firewalls drop idle connections, some silently.
_RETRY_TIME = timedelta(seconds=10)  # No retry starts later, so a timeout is never repeated.
_CHUNK_BYTES = 8 * 2**20
_MAX_PARTS = 10_000  # S3's limit for one multipart upload.
_MAX_COPY_BYTES = 5 * 10**9  # S3's limit for CopyObject.


class BlobStore:
    """Keys look like paths. Reading a missing one raises NotFound; writing may raise DiskFull."""

    def __init__(
        self, url: str | None, data_dir: Path, cache_bytes: int, disk: DiskSpace | None = None
    ) -> None:
        self._disk = disk or DiskSpace()
        self._folder: Path | None = None
        self._store: ObjectStore
        if url and url.startswith("s3://"):
            _check_credentials()
            with _translated_errors():  # An http:// endpoint is the operator's own choice.
                self._store = S3Store.from_url(
                    url,
                    client_options={
                        "timeout": _REQUEST_TIME,
                        "pool_idle_timeout": _IDLE_TIME,
                        "allow_http": True,
                    },
                    retry_config={"max_retries": 3, "retry_timeout": _RETRY_TIME},
                )
        elif url and not url.startswith("file://"):
            raise StoreUnavailable("RAYFARM_BLOB_URL must start with s3:// or file://")
        else:
            self._folder = Path(url2pathname(urlsplit(url).path)) if url else data_dir / "blobs"
            self._store = LocalStore(self._folder, mkdir=True)
        self._staging = (self._folder or data_dir) / ".staging"
        # Local copies and downloads. Deleting a blob evicts the keys that start with its key.
        self.cache = FileCache(data_dir / "downloads", cache_bytes, self._disk)

    @property
    def is_local(self) -> bool:
        return self._folder is not None

    def check(self) -> None:
        """Raise unless the store answers."""
        self.keys("health")

    def delete_leftovers(self) -> None:
        """Delete an earlier server's temporary files. Only the server that has the database may."""
        for folder in (self._staging, self.cache.folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)

    def require_space(self, size: int = 0) -> None:
        """Make room to stage `size` bytes, or raise DiskFull."""
        with reporting_full_disk():
            self._staging.mkdir(parents=True, exist_ok=True)
        self._disk.require(self._staging, size)

    def staged(self) -> AbstractContextManager[Path]:
        """Give a temporary path, from which `put_file(..., move=True)` copies nothing."""
        return staged_in(self._staging)

    def put_file(self, key: str, path: Path, *, move: bool = False) -> None:
        """Store a file as a blob. With `move`, the file is removed once it is stored."""
        with _translated_errors():
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
                rename = move and path.stat().st_dev == self._folder.stat().st_dev
                if not rename:
                    self.require_space(path.stat().st_size)
                _put_in_folder(self._folder / key, path, self._staging, rename)
            else:
                part_bytes = max(_CHUNK_BYTES, path.stat().st_size // _MAX_PARTS + 1)
                obstore.put(self._store, key, path, chunk_size=part_bytes, max_concurrency=4)
        if move:
            path.unlink(missing_ok=True)
        self.cache.evict(key)

    def put(self, key: str, data: bytes) -> None:
        with self.staged() as path:
            path.write_bytes(data)
            self.put_file(key, path, move=True)

    def get(self, key: str) -> bytes:
        with _translated_errors():
            return bytes(obstore.get(self._store, key).bytes())

    def read(self, key: str, start: int, length: int) -> bytes:
        with _translated_errors():
            return bytes(obstore.get_range(self._store, key, start=start, length=length))

    def size(self, key: str) -> int:
        with _translated_errors():
            return obstore.head(self._store, key)["size"]

    def sha256(self, key: str) -> str:
        """Read the whole blob, and return its hash."""
        if self._folder:
            with _translated_errors():
                return sha256_of(self._folder / key)
        digest = hashlib.sha256()
        for chunk in self._chunks(key):
            digest.update(chunk)
        return digest.hexdigest()

    def seems_intact(self, key: str, sha256: str, size: int) -> bool:
        """Check a blob without downloading it: by its hash in a folder, and by its size on S3."""
        if self._folder:
            return has_sha256(self._folder / key, sha256)
        with suppress(NotFound):
            return self.size(key) == size
        return False

    def download(self, key: str, path: Path) -> None:
        """Write a copy that is the caller's to change."""
        with _translated_errors(), staged_in(path.parent) as partial:
            with partial.open("wb") as file:
                file.writelines(self._chunks(key))
            partial.replace(path)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        """Give the blob as a read-only file. In a folder, nothing is copied."""
        if not self._folder:
            with self.cache.use(key, lambda path: self.download(key, path)) as copy:
                yield copy.path
        elif (self._folder / key).is_file():
            yield self._folder / key
        else:
            raise NotFound(f"{key} is not in the blob store")

    def copy(self, key: str, to: str) -> None:
        if self.is_local or self.size(key) <= _MAX_COPY_BYTES:
            with _translated_errors():
                obstore.copy(self._store, key, to)
        else:  # obstore has no UploadPartCopy, so the bytes pass through the server's disk.
            with self.staged() as path:
                self.download(key, path)
                self.put_file(to, path)

    def keys(self, prefix: str) -> dict[str, float]:
        """List the blobs under a folder-like prefix, each with the time when it was written."""
        with _translated_errors():
            found = obstore.list(self._store, prefix).collect()
        return {blob["path"]: blob["last_modified"].timestamp() for blob in found}

    def delete(self, key: str) -> None:
        with suppress(NotFound), _translated_errors():
            obstore.delete(self._store, key)
        self.cache.evict(key)

    def delete_under(self, prefix: str) -> None:
        if self._folder:
            shutil.rmtree(self._folder / prefix, ignore_errors=True)
        self.cache.evict(f"{prefix}/")
        if keys := list(self.keys(prefix)):
            with _translated_errors():
                obstore.delete(self._store, keys)  # On S3, 1,000 keys to a request.

    def _chunks(self, key: str) -> Iterator[bytes]:
        size = self.size(key)
        for start in range(0, size, _CHUNK_BYTES):
            yield self.read(key, start, min(_CHUNK_BYTES, size - start))


def _check_credentials() -> None:
    """Refuse a profile, which obstore would ignore in favour of the machine's own role."""
    sources = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_")
    if os.environ.get("AWS_PROFILE") and not any(name.startswith(sources) for name in os.environ):
        raise StoreUnavailable(
            "AWS_PROFILE and the files in ~/.aws are not read: set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or unset AWS_PROFILE to use the machine's role"
        )


def _put_in_folder(target: Path, source: Path, staging: Path, rename: bool) -> None:
    # obstore would copy every byte and not flush them, so a power cut could empty a stored film.
    target.parent.mkdir(parents=True, exist_ok=True)
    with staged_in(staging) as copy:
        if not rename:
            source = Path(shutil.copyfile(source, copy))
        sync(source)
        source.replace(target)
    sync(target.parent)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        with reporting_full_disk():
            yield
    except FileNotFoundError as error:
        raise NotFound("that file is not in the blob store") from error
    except BaseError as error:
        reason = str(error).partition("\n")[0]
        raise StoreUnavailable(f"the blob store cannot be used: {reason}") from error
