"""What a background Blender runs: `script.py -- REQUEST`. `process` writes the request."""

from __future__ import annotations  # An old Blender's Python must get as far as the version check.

import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

MIN_VERSION = 4, 2


def main() -> None:
    request = json.loads(Path(sys.argv[-1]).read_bytes())
    Path(request["reply"]).write_text(json.dumps(_reply(request)))


def _reply(request: dict[str, Any]) -> dict[str, Any]:
    try:
        import bpy
    except ImportError as error:
        return {"error": f"{sys.executable} cannot import bpy ({error})"}
    if bpy.app.version < MIN_VERSION:
        found = f"{bpy.app.binary_path or sys.executable} is {bpy.app.version_string}"
        remedy = "set RAYFARM_BLENDER to a later one, from blender.org"
        return {"error": f"needs Blender 4.2 or later, and {found}: {remedy}"}
    sys.setrecursionlimit(5000)  # A chain of shader nodes takes several frames for each.
    # Import the exporter alone: its parent folder may hold packages for another Python.
    folder = Path(__file__).parent
    package = type(sys)("rayfarm_exporter")
    package.__path__ = [str(folder)]
    sys.modules[package.__name__] = package
    options = import_module("rayfarm_exporter.options")
    try:
        result = import_module("rayfarm_exporter.blend_file").export_file(
            Path(request["blend"]),
            Path(request["folder"]),
            options.Options(**request["options"]),
        )
    except (options.ExportError, OSError) as error:
        return {"error": str(error)}
    return asdict(result)


if __name__ == "__main__":
    main()
