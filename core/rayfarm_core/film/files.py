"""Naming output files, and writing them atomically."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def frame_path(pattern: str | os.PathLike[str], frame: int) -> Path:
    """Replace each run of `#` in the name with the frame's number, padded with zeros."""
    path = Path(pattern)
    sign = "-" if frame < 0 else ""
    return path.with_name(
        re.sub("#+", lambda run: sign + str(abs(frame)).zfill(len(run[0])), path.name)
    )


@contextmanager
def atomic_write(path: Path, suffix: str = "") -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` unless the block raises."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial{suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
