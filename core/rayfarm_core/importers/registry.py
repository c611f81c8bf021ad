"""The table of model formats. A format's module is imported only when a file needs it."""

import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.files import AssetIndex, SourceFiles
from rayfarm_core.importers.references import Reference, suffix_of
from rayfarm_core.resources import Asset

# By extension, a module of `formats`. It has `read(file, builder)`, and also `references(path)`
# if its files name other files.
FORMATS = {
    ".gltf": "gltf",
    ".glb": "gltf",
    ".obj": "obj",
    ".ply": "ply",
    ".stl": "stl",
    ".dae": "collada",
    ".scn": "scn",
    ".off": "off",
}


def is_model(name: str) -> bool:
    return suffix_of(name) in FORMATS


def format_module(name: str) -> ModuleType:
    """Import a module of `formats` by its name there."""
    return importlib.import_module(f"rayfarm_core.importers.formats.{name}")


def references(name: str, path: Path) -> Iterable[Reference]:
    """List the files that a model names, without loading the model."""
    module = format_module(FORMATS[suffix_of(name)])
    return module.references(path) if hasattr(module, "references") else ()


_last_assets: tuple[object, AssetIndex] = None, AssetIndex()


def _index_of(assets: dict[str, list[str]]) -> AssetIndex:
    """Index a job's assets once: the subprocess passes the same object for each of its models."""
    global _last_assets
    given, index = _last_assets
    if given is not assets:
        index = AssetIndex({key: Asset(sha, Path(path)) for key, (sha, path) in assets.items()})
        _last_assets = assets, index
    return index


def read(name: str, assets: dict[str, list[str]], allow_missing: bool, textures: bool) -> Json:
    """Parse a model into plain data. This is the entry point of the parser subprocess."""
    files = SourceFiles(name, _index_of(assets))
    if not files.main.path.stat().st_size:
        raise AssetError("is empty")
    module = format_module(FORMATS[suffix_of(name)])
    builder = ModelBuilder(files, allow_missing, textures)
    with error_context(), np.errstate(all="ignore"):  # An overflow is caught later, as not finite.
        module.read(files.main, builder)
    return builder.result()
