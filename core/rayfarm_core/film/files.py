"""Naming output files, and making each appear whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def frame_path(pattern: str | os.PathLike[str], frame: int) -> Path:
    """Put the frame's number, padded with zeros and never cut, for each run of `#` in the name."""
    path = Path(pattern)
    sign = "-" if frame < 0 else ""
    return path.with_name(
        re.sub("#+", lambda run: sign + str(abs(frame)).zfill(len(run[0])), path.name)
    )


@contextmanager
def replacing(path: Path, suffix: str = "") -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` unless the block raises."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial{suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
