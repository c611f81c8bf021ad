"""A parser's only access to other files. It records each lookup, for the cache key."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rayfarm_core.importers.errors import ResourceError
from rayfarm_core.importers.references import AssetNames, suffix_of, why_missing
from rayfarm_core.resources import Asset, Assets


class SourceFile(NamedTuple):
    name: str
    sha256: str
    path: Path
    number: int  # 0 for the model itself, n for the result of the nth lookup.


class Lookup(NamedTuple):
    referrer: int  # A `SourceFile.number`.
    text: str
    sha256: str | None


class AssetIndex(dict[str, Asset]):
    """A job's assets, with what the loading of each model would otherwise work out again."""

    @classmethod
    def of(cls, assets: Assets) -> "AssetIndex":
        return assets if isinstance(assets, cls) else cls(assets)

    @cached_property
    def names(self) -> AssetNames:
        return AssetNames(self)

    @cached_property
    def as_json(self) -> dict[str, list[str]]:
        return {name: [sha256, str(path.absolute())] for name, (sha256, path) in self.items()}


class SourceFiles:
    def __init__(self, name: str, assets: Assets, variant: str | None = None) -> None:
        self._assets = AssetIndex.of(assets)
        self.main = SourceFile(name, *assets[name], 0)
        self.lookups: list[Lookup] = []
        self._resolved: dict[tuple[int, str], SourceFile | None] = {}
        # Hashes only the files that hold geometry, so a new texture leaves mesh keys unchanged.
        self._geometry = _digest(self.main.sha256 + suffix_of(name) + (variant or ""))
        self._meshes = 0

    def find(self, referrer: SourceFile, text: str) -> SourceFile | None:
        key = referrer.number, text
        if key not in self._resolved:
            name = self._assets.names.resolve(referrer.name, text)
            file = SourceFile(name, *self._assets[name], len(self.lookups) + 1) if name else None
            self._resolved[key] = file
            self.lookups.append(Lookup(*key, file.sha256 if file else None))
        return self._resolved[key]

    def geometry(self, referrer: SourceFile, text: str) -> SourceFile:
        file = self.find(referrer, text)
        if not file:
            problem = why_missing(text, "is not among the job's files")
            raise ResourceError(f"needs the file {text[:300]!r}, which {problem}")
        self._geometry = _digest(self._geometry + file.sha256)
        return file

    def next_mesh_key(self) -> str:
        self._meshes += 1
        return f"{self._geometry}:{self._meshes}"

    def replay(self, lookups: Sequence[Lookup]) -> tuple[str | None, ...]:
        """Repeat the lookups of an earlier parse against these assets, and return the hashes."""
        found: list[SourceFile | None] = [self.main]
        for lookup in lookups:
            referrer = found[lookup.referrer]
            found.append(referrer and self.find(referrer, lookup.text))
        return tuple(file.sha256 if file else None for file in found[1:])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
