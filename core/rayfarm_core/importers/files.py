"""The only door through which a reader reaches other files, and a record of what it asked for."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.references import Names, suffix_of
from rayfarm_core.resources import Assets


class File(NamedTuple):
    name: str
    sha256: str
    path: Path
    number: int  # 0 for the model itself, n for the answer to the nth lookup.


class Lookup(NamedTuple):
    referrer: int  # A `File.number`.
    text: str
    sha256: str | None


class Files:
    def __init__(self, name: str, assets: Assets) -> None:
        self._assets = assets
        self._names = Names(assets)
        self.main = File(name, *assets[name], 0)
        self.lookups: list[Lookup] = []
        self._answers: dict[tuple[int, str], File | None] = {}
        # Of the files that have given geometry so far: a new texture leaves meshes' keys alone.
        self._geometry = _digest(self.main.sha256 + suffix_of(name))
        self._meshes = 0

    def find(self, referrer: File, text: str) -> File | None:
        question = referrer.number, text
        if question not in self._answers:
            name = self._names.resolve(referrer.name, text)
            file = File(name, *self._assets[name], len(self.lookups) + 1) if name else None
            self._answers[question] = file
            self.lookups.append(Lookup(*question, file.sha256 if file else None))
        return self._answers[question]

    def geometry(self, referrer: File, text: str) -> File:
        file = self.find(referrer, text)
        if not file:
            raise AssetError(f"needs the file {text[:300]!r}, which is not among the job's files")
        self._geometry = _digest(self._geometry + file.sha256)
        return file

    def next_mesh_key(self) -> str:
        self._meshes += 1
        return f"{self._geometry}:{self._meshes}"

    def replay(self, lookups: Sequence[Lookup]) -> tuple[str | None, ...]:
        """The hashes that these assets give in answer to another reading's lookups."""
        found: list[File | None] = [self.main]
        for lookup in lookups:
            referrer = found[lookup.referrer]
            found.append(referrer and self.find(referrer, lookup.text))
        return tuple(file.sha256 if file else None for file in found[1:])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
