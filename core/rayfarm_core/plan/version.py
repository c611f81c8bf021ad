"""Which renderer this is. Samples of two versions are never mixed in one film."""

import hashlib
from functools import cache
from pathlib import Path

import rayfarm_core


def hash_sources(root: Path) -> str:
    """Hash the name and content of every file under `root`, so that no move can drop one."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file()):
        if "__pycache__" not in name.parts and not name.name.startswith("."):
            content = hashlib.sha256((root / name).read_bytes()).digest()
            digest.update(name.as_posix().encode() + content)
    return digest.hexdigest()


@cache
def renderer_version() -> str:
    """Such as `0.1.0+5d41402abc4b`. The sources are read, not imported, so numba stays unloaded."""
    return f"{rayfarm_core.__version__}+{hash_sources(Path(rayfarm_core.__file__).parent)[:12]}"
