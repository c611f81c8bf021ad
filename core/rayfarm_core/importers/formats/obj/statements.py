"""An OBJ file's lines, sorted by kind and parsed a kind at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.polygons import starts_of
from rayfarm_core.importers.bad_values import Locate, first_place
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import is_stray
from rayfarm_core.importers.formats import text

BULK = b"v", b"vt", b"vn", b"f", b"l", b"p"
_SPACE, _SLASH = b" /"
_LOWER_CASE = 0x20  # The bit that makes an ASCII letter lower case.


class Faces(NamedTuple):
    lines: np.ndarray  # From 0.
    sizes: np.ndarray
    corners: np.ndarray  # (corners, 3): the row of v, vt and vn, or -1 for none.


class Statements:
    def __init__(self, data: bytes, builder: ModelBuilder) -> None:
        self._builder = builder
        data = data.replace(b"\t", b" ").lstrip(b" ")
        has_backslash = b"\\" in data  # One byte is found far faster than two.
        if has_backslash and b"\\ " in data:
            data = re.sub(rb"\\ +\n", b"\\\\\n", data)
        if has_backslash and b"\\\n" in data:
            # In a comment, a final backslash ends a folder name, not a line.
            data = re.sub(rb"(?m)^( *#.*)\\$", rb"\1", data)
            # After a high byte, it is the second half of a Shift JIS or GBK character.
            data = re.sub(rb"\\(?<![\x80-\xff]\\)\n", b" ", data) + b"\n"
        self._split_lines(data)
        if (self._characters.take(self._starts, mode="clip") == _SPACE).any():
            self._split_lines(re.sub(rb"\n +", b"\n", data))
        heads = [self._characters.take(self._starts + n, mode="clip") for n in range(3)]
        self.lines: dict[bytes, np.ndarray] = {}
        self._other = (heads[0] != 10) & (heads[0] != ord("#"))
        for keyword in BULK:
            matches = heads[len(keyword)] <= _SPACE
            for head, letter in zip(heads, keyword, strict=False):
                matches &= head | _LOWER_CASE == letter
            self.lines[keyword] = np.flatnonzero(matches)
            self._other &= ~matches

    def _split_lines(self, data: bytes) -> None:
        self._data = data
        self._characters = np.frombuffer(data, np.uint8)
        self._ends = np.flatnonzero(self._characters == 10) + 1
        self._starts = np.concatenate([[0], self._ends[:-1]])

    def others(self) -> Iterator[tuple[int, str, str]]:
        """Yield the number, keyword and arguments of each line that is not parsed in bulk."""
        for line in np.flatnonzero(self._other):
            statement = text.decode(self._data[self._starts[line] : self._ends[line]])
            keyword, _, rest = statement.strip().partition(" ")
            yield int(line), keyword.lower(), rest.strip()

    def locator(self, keyword: bytes) -> Locate:
        """Return a function that names the line of a keyword's nth statement."""
        return lambda row: f"line {self.lines[keyword][row] + 1}"

    def table(
        self, keyword: bytes, min_count: int, max_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Parse the lines of one keyword to rows, padded with NaN. Also return their lengths."""
        values, counts = text.number_rows(self._arguments(keyword), self._data)
        if not len(counts):
            return np.empty((0, min_count)), counts
        short = counts < min_count
        if short.any() and not is_stray(np.count_nonzero(short), len(counts)):
            place = self.locator(keyword)(int(short.argmax()))
            raise AssetError(f"{place}: {keyword.decode()} needs {min_count} numbers")
        return text.padded_rows(values, counts, min(max_count, counts.max())), counts

    def polypaint(self) -> np.ndarray:
        """Return the (n, 3) bytes of ZBrush's vertex colours, from its "#MRGB" comments."""
        blocks = re.findall(rb"#MRGB +((?:[0-9a-fA-F]{8})+)", self._data)
        stored = np.frombuffer(bytes.fromhex(b"".join(blocks).decode()), np.uint8)
        return stored.reshape(-1, 4)[:, 1:]  # The first is a mask for sculpting.

    def faces(self) -> Faces:
        """Parse the faces, leaving out any that refers to a vertex that does not exist."""
        body = self._arguments(b"f").replace(b"//", b"/0/")
        sizes = text.tokens_per_line(body)
        spaced = body.replace(b"/", b" ")
        values = text.numbers(spaced, np.int64, self._data, lenient=True)
        if b"/" in body:
            starts = text.token_starts(spaced)
            first = np.flatnonzero(np.frombuffer(body, np.uint8)[starts - 1] != _SLASH)
            is_well_formed = len(first) and first[0] == 0 and len(starts) == len(values)
            counts = np.diff(first, append=len(starts))
            corners = text.padded_rows(values, counts, 3, 0).copy() if is_well_formed else None
        else:
            corners = np.zeros((len(values), 3), np.int64)
            corners[:, 0] = values
        if corners is None or len(corners) != sizes.sum():
            raise AssetError("has a face with a corner that is not v, v/vt, v//vn or v/vt/vn")
        for column, keyword in zip(corners.T, BULK, strict=False):
            self._make_absolute(column, keyword, sizes)
        lines, is_missing = self.lines[b"f"], corners[:, 0] < 0
        if not is_missing.any():
            return Faces(lines, sizes, corners)
        kept = ~_faces_with(is_missing, sizes)
        return Faces(lines[kept], sizes[kept], corners[np.repeat(kept, sizes)])

    def _make_absolute(self, column: np.ndarray, keyword: bytes, sizes: np.ndarray) -> None:
        """Turn one column of indices into rows from 0, with -1 for none or for a stray bad one."""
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
            faces, index = _faces_with(wrong, sizes), column[wrong.argmax()]
            shown = "that is no number" if index == text.NOT_AN_INDEX else index
            error = (
                f"{first_place(faces, self.locator(b'f'))}: a face refers to {keyword.decode()}"
                f" {shown}, but the file has {count:,}"
            )
            if not is_stray(np.count_nonzero(faces), len(faces)):
                raise AssetError(error)
            what = "the face" if keyword == b"v" else f"that {keyword.decode()}"
            self._builder.leave_out(error, f"{what} was left out")
            rows[wrong] = -1
        column[:] = rows

    def _arguments(self, keyword: bytes) -> bytes:
        """Join the lines of one keyword, without the keyword and without comments."""
        lines = self.lines[keyword]
        lengths = self._ends - self._starts
        if len(lines) and lines[-1] - lines[0] < len(lines):  # They follow each other.
            characters = self._characters[self._starts[lines[0]] : self._ends[lines[-1]]].copy()
        else:
            chosen = np.zeros(len(lengths), bool)
            chosen[lines] = True
            characters = self._characters[np.repeat(chosen, lengths)]
        starts = starts_of(lengths[lines])
        for offset in range(len(keyword)):
            characters[starts + offset] = _SPACE
        return text.without_comments(characters.tobytes())


def _faces_with(marked_corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Mark the faces that have a marked corner."""
    faces = np.zeros(len(sizes), bool)
    faces[np.repeat(np.arange(len(sizes)), sizes)[marked_corners]] = True
    return faces
