"""A paused frame's preview, as a small film beside its checkpoint.

Only a worker can load a frame, so a server that has restarted could not otherwise show it.
"""

from contextlib import closing, suppress
from pathlib import Path

from rayfarm_core.checksums import has_sha256, sha256_of
from rayfarm_core.errors import InputError
from rayfarm_core.film import Film
from rayfarm_core.film.buffers import File
from rayfarm_core.film.stored import file_buffers, finalize

SNAPSHOT_SIZE = 1024
_NAME, _CHECKSUM = "paused.film", "paused.film.sha256"


def save_snapshot(film: Film, folder: Path) -> None:
    pixels = film.buffers["pixels"].read(film.rect)
    dtypes, partial = {"pixels": pixels.dtype}, folder / f"{_NAME}.partial"
    try:
        with closing(File(partial, writable=True)) as file:
            file_buffers(file, film.rect, dtypes)["pixels"].write(film.rect, pixels)
            finalize(file, film.info, dtypes)
            file.sync()
        (folder / _CHECKSUM).write_text(sha256_of(partial))
        partial.replace(folder / _NAME)
    finally:
        partial.unlink(missing_ok=True)


def open_snapshot(path: Path) -> Film | None:
    """Open a snapshot, unless it is damaged, or gone because its frame has been stored."""
    checksum = path.with_name(_CHECKSUM)
    with suppress(FileNotFoundError, InputError):
        # The first release wrote no checksum.
        if not checksum.exists() or has_sha256(path, checksum.read_text("latin-1")):
            return Film.open(path)
    return None


def find_snapshot(job_folder: Path) -> Path | None:
    """Find the earliest frame's snapshot. Its folder's name is the frame's number."""
    return min(job_folder.glob(f"*/{_NAME}"), key=lambda path: int(path.parent.name), default=None)
