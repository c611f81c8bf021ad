"""Which renderer this is. Samples of two versions are never mixed in one film."""

import hashlib
from functools import cache
from pathlib import Path

import rayfarm_core

_DECIDE_PIXELS = [
    "scene/**/*",
    "importers/**/*",
    "world/**/*",
    "build/**/*",
    "kernel/**/*",
    "tracing/**/*",
    "film/channels.py",
    "portable.py",
]


@cache
def renderer_version() -> str:
    """Such as `0.1.0+5d41402abc4b`. The sources are read, not imported, so numba stays unloaded."""
    root = Path(rayfarm_core.__file__).parent
    digest = hashlib.sha256()
    for pattern in _DECIDE_PIXELS:
        for path in sorted(root.glob(pattern)):
            name = path.relative_to(root)
            if path.is_file() and "__pycache__" not in name.parts and path.name[0] != ".":
                digest.update(name.as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"{rayfarm_core.__version__}+{digest.hexdigest()[:12]}"
