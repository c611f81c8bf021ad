"""A temporary folder that lasts as long as anything refers to it."""

import shutil
import tempfile
import weakref
from pathlib import Path


class TemporaryFolder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="rayfarm-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
