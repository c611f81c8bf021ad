"""How much reading one model or image may take."""

import os
from typing import NamedTuple

GIB = 2**30
MAX_PIXELS = 16384 * 16384
MAX_ELEMENTS = 2**30  # Of one array that a file declares, so that int32 indices reach them all.
MAX_PARTS = 1_000_000
MAX_DEPTH = 200  # Of nested COLLADA nodes and .scn includes.


class Limits(NamedTuple):
    seconds: float
    memory: int  # Bytes of address space.

    @property
    def decoded(self) -> int:
        return self.memory // 2

    @classmethod
    def from_environment(cls) -> "Limits":
        seconds = float(os.environ.get("RAYFARM_IMPORT_SECONDS") or 300)
        return cls(seconds, int(float(os.environ.get("RAYFARM_IMPORT_MEMORY_GB") or 16) * GIB))
