"""An OBJ file's lines, sorted by kind and parsed a kind at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.polygons import starts_of
from rayfarm_core.importers.formats import text

BULK = b"v", b"vt", b"vn", b"f", b"l", b"p"
_SPACE, _SLASH = b" /"


class Faces(NamedTuple):
    lines: np.ndarray  # From 0.
    sizes: np.ndarray
    corners: np.ndarray  # (corners, 3): the row of v, vt and vn, or -1 for none.


class Statements:
    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\t", b" ").lstrip(b" ")
        if b"\\\n" in data:  # In a comment, a final backslash ends a folder name, not a line.
            data = re.sub(rb"(?m)^( *#.*)\\$", rb"\1", data).replace(b"\\\n", b" ") + b"\n"
        if b"\n " in data:
            data = re.sub(rb"\n +", b"\n", data)
        self._data = data
        self._characters = np.frombuffer(data, np.uint8)
        self._ends = np.flatnonzero(self._characters == 10) + 1
        self._starts = np.concatenate([[0], self._ends[:-1]])
        heads = [self._characters.take(self._starts + n, mode="clip") for n in range(3)]
        self.lines: dict[bytes, np.ndarray] = {}
        self._other = (heads[0] != 10) & (heads[0] != ord("#"))
        for keyword in BULK:
            matches = heads[len(keyword)] <= _SPACE
            for head, letter in zip(heads, keyword, strict=False):
                matches &= head == letter
            self.lines[keyword] = np.flatnonzero(matches)
            self._other &= ~matches

    def others(self) -> Iterator[tuple[int, str, str]]:
        """Yield the number, keyword and arguments of each line that is not parsed in bulk."""
        for line in np.flatnonzero(self._other):
            statement = text.decode(self._data[self._starts[line] : self._ends[line]])
            keyword, _, rest = statement.strip().partition(" ")
            yield int(line), keyword, rest.strip()

    def table(self, keyword: bytes, min_count: int, max_count: int) -> np.ndarray:
        """Parse the lines of one keyword to rows of up to `max_count` numbers, padded with NaN."""
        body = self._arguments(keyword)
        values = text.numbers(body, whole_file=self._data)
        characters = np.frombuffer(body, np.uint8)
        counts = text.tokens_per_line(characters, text.token_starts(characters))
        if not len(counts):
            return np.empty((0, min_count))
        if counts.min() < min_count:
            line = self.lines[keyword][counts.argmin()] + 1
            raise AssetError(f"line {line}: {keyword.decode()} needs {min_count} numbers")
        if counts.min() == counts.max():
            return values.reshape(len(counts), -1)[:, :max_count]
        return _padded(values, starts_of(counts), counts, min(max_count, counts.max()), np.nan)

    def faces(self) -> Faces:
        body = self._arguments(b"f").replace(b"//", b"/0/")
        characters = np.frombuffer(body, np.uint8)
        sizes = text.tokens_per_line(characters, text.token_starts(characters))
        spaced = body.replace(b"/", b" ")
        values = text.numbers(spaced, np.int64, self._data)
        if b"/" in body:
            starts = text.token_starts(np.frombuffer(spaced, np.uint8))
            first = np.flatnonzero(characters[starts - 1] != _SLASH)
            corners = _padded(values, first, np.diff(first, append=len(starts)), 3, 0)
        else:
            corners = np.zeros((len(values), 3), np.int64)
            corners[:, 0] = values
        if len(corners) != sizes.sum():
            raise AssetError("has a face with a corner that is not v, v/vt, v//vn or v/vt/vn")
        lines = self.lines[b"f"]
        for column, keyword in zip(corners.T, BULK, strict=False):
            self._make_absolute(column, keyword, sizes)
        return Faces(lines, sizes, corners)

    def _make_absolute(self, column: np.ndarray, keyword: bytes, sizes: np.ndarray) -> None:
        lines, count = self.lines[b"f"], len(self.lines[keyword])
        if keyword != b"v" and not count:  # Exporters write v/vt/vn with no vt at all.
            column[:] = -1
            return
        rows = column - 1
        if (backward := column < 0).any():
            so_far = np.repeat(np.searchsorted(self.lines[keyword], lines), sizes)
            rows[backward] += so_far[backward] + 1
        wrong = (rows >= count) | ((rows < 0) & ((column != 0) | (keyword == b"v")))
        if wrong.any():
            line = np.repeat(lines, sizes)[wrong.argmax()] + 1
            raise AssetError(
                f"line {line}: a face refers to {keyword.decode()} {column[wrong.argmax()]},"
                f" but the file has {count:,}"
            )
        column[:] = rows

    def _arguments(self, keyword: bytes) -> bytes:
        """Join the lines of one keyword, without the keyword and without comments."""
        lines = self.lines[keyword]
        lengths = self._ends - self._starts
        chosen = np.zeros(len(lengths), bool)
        chosen[lines] = True
        characters = self._characters[np.repeat(chosen, lengths)]
        for offset in range(len(keyword)):
            characters[starts_of(lengths[lines]) + offset] = _SPACE
        body = characters.tobytes()
        return re.sub(rb"#.*", b"", body) if b"#" in body else body


def _padded(
    values: np.ndarray, first: np.ndarray, counts: np.ndarray, width: int, filler: float
) -> np.ndarray:
    columns = [
        np.where(counts > n, values.take(first + n, mode="clip"), filler) for n in range(width)
    ]
    return np.stack(columns, axis=1)
