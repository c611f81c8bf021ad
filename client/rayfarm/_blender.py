"""Converts a .blend: finds Blender, and runs the exporter inside it."""

import glob
import logging
import os
import re
import shutil
import time
from importlib.util import find_spec
from pathlib import Path
from sys import executable

from rayfarm_blender.exporter.options import ExportError, Options
from rayfarm_blender.exporter.process import ExportProcess
from rayfarm_core.cache import cache_folder
from rayfarm_core.converters.interface import Conversion, ConversionOptions
from rayfarm_core.errors import AssetError

log = logging.getLogger("rayfarm")

_USUAL_PLACES = (
    "/Applications/Blender*.app/Contents/MacOS/Blender",
    "~/Applications/Blender*.app/Contents/MacOS/Blender",
    "~/Library/Application Support/Steam/steamapps/common/Blender/*.app/Contents/MacOS/Blender",
    "$ProgramFiles/Blender Foundation/Blender*/blender.exe",
    "${ProgramFiles(x86)}/Steam/steamapps/common/Blender/blender.exe",
    "/snap/bin/blender",
    "/opt/[Bb]lender*/blender",
    "/usr/local/[Bb]lender*/blender",
    "~/[Bb]lender*/blender",
    "~/.local/share/Steam/steamapps/common/Blender/blender",
)
# A .blend is plain, or compressed with gzip (before Blender 3.0) or Zstandard.
_SIGNATURES = b"BLENDER", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_PROGRESS_SECONDS = 5


def convert(file: Path, folder: Path, options: ConversionOptions) -> Conversion:
    _check_signature(file)
    chosen = Options(
        frames=None if options.frames is None else list(options.frames),
        animation=options.animation,
        width=options.width,
        height=options.height,
        bake_size=options.bake_size,
        cache=str(cache_folder() / "bakes"),
    )
    last_shown = time.monotonic()

    def show_progress(done: int, total: int) -> None:
        nonlocal last_shown
        if done and time.monotonic() - last_shown > _PROGRESS_SECONDS:
            last_shown = time.monotonic()
            log.warning("exporting %s: %d of %d frames", file.name, done, total)

    try:
        result = ExportProcess(find_blender(), file, folder, chosen).wait(show_progress)
    except ExportError as error:
        raise AssetError(str(error)) from None
    return Conversion(result.document, result.losses)


def find_blender() -> str:
    """Return Blender's executable, or a Python that has bpy. Raises AssetError."""
    if given := os.environ.get("RAYFARM_BLENDER"):
        path = Path(given.strip('"')).expanduser()
        inside = [path / name for name in ("blender", "blender.exe", "Contents/MacOS/Blender")]
        if found := next(filter(None, (shutil.which(str(each)) for each in [path, *inside])), None):
            return found
        raise AssetError(f"RAYFARM_BLENDER is {given}, which is not a program that can be run")
    if found := shutil.which("blender"):
        return found
    patterns = (os.path.expandvars(Path(place).expanduser()) for place in _USUAL_PLACES)
    installed = [path for pattern in patterns for path in glob.glob(pattern) if shutil.which(path)]  # noqa: PTH207
    if installed:
        return max(installed, key=lambda path: [int(n) for n in re.findall(r"\d+", path)])
    if find_spec("bpy"):
        return executable
    raise AssetError(
        "opening it needs Blender 4.2 or later, which was not found. Install it from blender.org,"
        " or set RAYFARM_BLENDER to its executable, or to a Python that has bpy"
    )


def _check_signature(file: Path) -> None:
    with file.open("rb") as stream:
        head = stream.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise AssetError("is a Git LFS pointer, and not the file itself: run `git lfs pull`")
    if not head.startswith(_SIGNATURES):
        raise AssetError("is not a Blender file" if head else "is empty")
