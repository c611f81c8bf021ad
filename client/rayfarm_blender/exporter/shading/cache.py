"""Keeps what Blender baked, within an export and between exports."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy

from ..context import Export
from .graph import digest

_VERSION = 1  # Of how things are baked.
_MAX_BYTES = 4 << 30
_RESULT = "result.json"


def cached(export: Export, key: Any, make: Callable[[Path], Any]) -> tuple[Path, Any]:
    """Return a folder that `make` has filled, and the JSON data that `make` returned."""
    folder = _root(export) / digest(_VERSION, bpy.app.version, *key)
    if not (folder / _RESULT).exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (partial := Path(scratch, "partial")).mkdir()
            (partial / _RESULT).write_text(json.dumps(make(partial)))
            try:
                partial.rename(folder)
            except OSError:
                if not (folder / _RESULT).exists():  # Otherwise another export was quicker.
                    raise
    os.utime(folder)
    return folder, json.loads((folder / _RESULT).read_text())


def _root(export: Export) -> Path:
    if "bakes" not in export.memo:
        # Blender deletes its own temporary folder when it ends.
        root = export.memo["bakes"] = Path(export.options.cache or f"{bpy.app.tempdir}/bakes")
        root.mkdir(parents=True, exist_ok=True)
        _evict(root)
    return export.memo["bakes"]


def _evict(root: Path) -> None:
    """Delete the least recently used bakes, beyond the limit."""
    total = 0
    folders = [result.parent for result in root.glob(f"*/{_RESULT}")]
    for folder in sorted(folders, key=lambda each: each.stat().st_mtime, reverse=True):
        total += sum(file.stat().st_size for file in folder.iterdir())
        if total > _MAX_BYTES:
            shutil.rmtree(folder, ignore_errors=True)
