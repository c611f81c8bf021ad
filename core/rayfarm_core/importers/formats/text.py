"""Parsing for the text formats, vectorised: whole arrays of numbers, not line by line."""

import codecs
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.errors import AssetError

_INTEGER = re.compile(rb"[-+]?\d+")
_REAL = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)


def read_text(path: Path) -> bytes:
    """Read a text file, dropping its byte order mark and ending every line with a line feed."""
    data = path.read_bytes()
    refuse_utf16(data)
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0\x1a")
    if b"\0" in data:
        raise AssetError("holds binary data where text is expected")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def refuse_utf16(data: bytes) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise AssetError("is saved as UTF-16; save it as UTF-8")


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def quote(token: bytes | str) -> str:
    return repr((decode(token) if isinstance(token, bytes) else token)[:40])


def numbers(text: bytes, dtype: Any = np.float64, whole_file: bytes = b"") -> NDArray[Any]:
    """Parse numbers between white space. With `whole_file`, an error gives the line."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # Before NumPy 2.3, stopping early is only a warning.
            return np.fromstring(text, dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        pass
    valid, kind = (_REAL, "number") if np.dtype(dtype).kind == "f" else (_INTEGER, "whole number")
    tokens = (match[0] for match in re.finditer(rb"\S+", text))
    wrong = next((token for token in tokens if not valid.fullmatch(token)), b"")
    found = re.search(rb"(?<![^\s/])" + re.escape(wrong[:200]) + rb"(?![^\s/])", whole_file)
    line = f"line {line_at(whole_file, found.start())}: " if found and whole_file else ""
    raise AssetError(f"{line}{quote(wrong)} is not a {kind}")


def line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def token_starts(characters: NDArray[np.uint8]) -> NDArray[np.int64]:
    is_token = characters > 32
    is_token[1:] &= ~is_token[:-1]
    return np.flatnonzero(is_token)


def tokens_per_line(characters: NDArray[np.uint8], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.diff(np.searchsorted(starts, np.flatnonzero(characters == 10)), prepend=0)
