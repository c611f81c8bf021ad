"""Resolves a path inside a model file to an asset. The client and the worker share these rules."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

ReferenceKind = Literal["buffer", "image", "materials", "materialx", "model", "profile"]
NESTING_KINDS = "materials", "materialx", "model"  # Of files that may name further files.
UDIM = "<UDIM>"
_UDIM_TILES = range(1001, 1101)  # Those that USD looks for.


class Reference(NamedTuple):
    kind: ReferenceKind
    text: str  # As the file spells it.
    size: int = 0  # The declared length of a buffer.


def udim_tiles(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the path of each tile that a UDIM set may have."""
    return ((tile, text.replace(UDIM, str(tile))) for tile in _UDIM_TILES)


def with_tiles(
    references: Iterable[Reference], exists: Callable[[str], object]
) -> Iterator[Reference]:
    """Drop repeats, and replace each UDIM set by those of its tiles that exist, if any does."""
    for reference in dict.fromkeys(references):
        tiles = udim_tiles(reference.text) if UDIM in reference.text else ()
        found = [reference._replace(text=text) for _, text in tiles if exists(text)]
        yield from found or [reference]


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def fold_name(name: str) -> str:
    """Normalise a name, so that names of one file on Windows or macOS compare equal."""
    return unicodedata.normalize("NFC", posixpath.normpath(name.replace("\\", "/"))).casefold()


def escape_non_utf8(name: str) -> str:
    """Spell each byte that "surrogateescape" kept as %XX, so different names stay different."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", name)


def why_missing(text: str, plain: str = "is missing") -> str:
    """Say that a file was not found, and also if its name is not UTF-8."""
    try:
        unquote(text, errors="strict")
    except UnicodeDecodeError:
        return f"{plain} (its name is not UTF-8: save the file that names it as UTF-8)"
    return plain


def candidates(referrer: str, text: str) -> Iterator[str]:
    """List the asset names that a path in the file `referrer` may mean, likeliest first.

    An absolute path or a URL is never followed: its last components are tried beside the file.
    """
    folder = posixpath.dirname(referrer.replace("\\", "/"))
    text = text.strip().strip('"')
    paths = [path.replace("\\", "/") for path in dict.fromkeys([unquote(text), text])]
    relative = [path for path in paths if not re.match(r"/|[A-Za-z][\w+.-]*:", path)]
    for path in paths:
        steps = [step for step in path.split("/") if step not in ("", ".", "..")][-4:]
        relative += ["/".join(steps[first:]) for first in range(len(steps))]
        relative += [f"{up}textures/{step}" for step in steps[-1:] for up in ("", "../")]
    for path in dict.fromkeys(relative):
        yield posixpath.normpath(posixpath.join(folder, path))


class AssetNames:
    """The names of a job's assets."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._folded = {fold_name(name): name for name in sorted(self._exact, reverse=True)}

    def match(self, name: str) -> str | None:
        return name if name in self._exact else self._folded.get(fold_name(name))

    def resolve(self, referrer: str, text: str) -> str | None:
        return next(filter(None, map(self.match, candidates(referrer, text))), None)
