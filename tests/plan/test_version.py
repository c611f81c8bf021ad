"""The renderer's version covers every file of the renderer."""

import shutil
from pathlib import Path

import rayfarm_core
from rayfarm_core.plan.version import hash_sources, renderer_version

ROOT = Path(rayfarm_core.__file__).parent


def test_the_version_changes_with_any_file_and_with_nothing_else(tmp_path):
    root = shutil.copytree(ROOT, tmp_path / "core", ignore=shutil.ignore_patterns("__pycache__"))
    original = hash_sources(root)
    assert renderer_version().endswith(f"+{original[:12]}")

    folders = {path.parent for path in root.rglob("*.py")}
    for source in (max(folder.glob("*.py")) for folder in folders):
        content = source.read_bytes()
        source.write_bytes(content + b"\n")
        assert hash_sources(root) != original, source
        source.write_bytes(content)

    (root / "__pycache__").mkdir()
    (root / "__pycache__" / "cache.pyc").write_text("bytecode")
    (root / ".cache.py.swp").write_text("an editor's")
    assert hash_sources(root) == original

    (root / "cache.py").rename(root / "caches.py")
    assert hash_sources(root) != original
