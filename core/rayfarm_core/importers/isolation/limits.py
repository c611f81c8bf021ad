"""The time and memory that parsing one file may take."""

import os
from typing import NamedTuple

GIB = 2**30


class ProcessLimits(NamedTuple):
    seconds: float
    memory: int  # Bytes of address space.

    @property
    def decoded(self) -> int:
        return self.memory // 2

    @classmethod
    def from_environment(cls) -> "ProcessLimits":
        seconds = float(os.environ.get("RAYFARM_IMPORT_SECONDS") or 300)
        return cls(seconds, int(float(os.environ.get("RAYFARM_IMPORT_MEMORY_GB") or 16) * GIB))
