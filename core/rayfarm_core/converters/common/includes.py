"""Refuses includes that form a cycle, or that multiply a small file into a vast scene."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.limits import check_count

MAX_INCLUDE_DEPTH = 50
MAX_REPEATED_INCLUDES = 100_000
MAX_REPEATED_STATEMENTS = 2_000_000


class IncludeStack:
    def __init__(self, scene_file: Path) -> None:
        self._open = [os.path.realpath(scene_file)]
        self._real_paths: dict[Path, str] = {}
        self._seen: set[str] = set()
        self._repeated_includes = self._repeated_statements = 0

    @contextmanager
    def inside(self, path: Path, statement_count: int) -> Iterator[None]:
        if path not in self._real_paths:
            self._real_paths[path] = os.path.realpath(path)
        real = self._real_paths[path]
        if real in self._open:
            cycle = [*self._open[self._open.index(real) :], real]
            raise AssetError(f"includes form a cycle: {' -> '.join(Path(p).name for p in cycle)}")
        check_count(len(self._open), MAX_INCLUDE_DEPTH, "includes within includes")
        if real in self._seen:
            self._repeated_includes += 1
            self._repeated_statements += statement_count
            check_count(self._repeated_includes, MAX_REPEATED_INCLUDES, "repeated includes")
            check_count(
                self._repeated_statements,
                MAX_REPEATED_STATEMENTS,
                "statements from repeated includes",
            )
        self._seen.add(real)
        self._open.append(real)
        try:
            yield
        finally:
            self._open.pop()
