"""Names of numbered sequences: the last run of `#` in a file's own name is the frame's number."""

import re
from collections.abc import Collection

_PATTERN = re.compile(r"(.*?)(#+)([^#/]*)", re.DOTALL)


def is_sequence(file: str, names: Collection[str]) -> bool:
    """Test whether a name stands for a sequence. It does not if a file has that very name."""
    return "#" in file.rpartition("/")[2] and file not in names


def _parts(file: str) -> tuple[str, int, str]:
    match = _PATTERN.fullmatch(file)
    assert match
    return match[1], len(match[2]), match[3]


def name_at(file: str, frame: int) -> str:
    """Name a sequence's file for one frame."""
    head, width, tail = _parts(file)
    return f"{head}{frame:0{width}}{tail}"


def frames_among(file: str, names: Collection[str]) -> dict[int, str]:
    """Find a sequence's files, by frame."""
    head, width, tail = _parts(file)
    number = rf"[0-9]{{{width}}}|[1-9][0-9]{{{width},{width + 9}}}"
    pattern = re.compile(f"{re.escape(head)}({number}){re.escape(tail)}")
    return {int(match[1]): name for name in names if (match := pattern.fullmatch(name))}
