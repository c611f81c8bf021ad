"""Hands a model to the reader of its type, which is imported only when a file needs it."""

import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.file_types import model_type
from rayfarm_core.importers.files import AssetIndex, SourceFiles
from rayfarm_core.importers.references import Reference
from rayfarm_core.resources import Asset


def format_module(name: str) -> ModuleType:
    """Import a module of `formats` by its name there."""
    return importlib.import_module(f"rayfarm_core.importers.formats.{name}")


def reader_of(name: str) -> ModuleType:
    """Import a model's reader. Raises AssetError if the reader's extra is not installed."""
    found = model_type(name)
    found.require_libraries()
    return format_module(str(found.reader))


def references(name: str, path: Path) -> Iterable[Reference]:
    """List the files that a model names, without loading the model."""
    return reader_of(name).references(path) if model_type(name).has_references else ()


_last_assets: tuple[object, AssetIndex] = None, AssetIndex()


def _index_of(assets: dict[str, list[str]]) -> AssetIndex:
    """Index a job's assets once: the subprocess passes the same object for each of its models."""
    global _last_assets
    given, index = _last_assets
    if given is not assets:
        index = AssetIndex({key: Asset(sha, Path(path)) for key, (sha, path) in assets.items()})
        _last_assets = assets, index
    return index


def read(
    name: str,
    assets: dict[str, list[str]],
    allow_missing: bool,
    textures: bool,
    variant: str | None = None,
) -> Json:
    """Parse a model into plain data. This is the entry point of the parser subprocess."""
    files = SourceFiles(name, _index_of(assets), variant)
    builder = ModelBuilder(files, allow_missing, textures, variant)
    read_into(builder)
    return builder.result()


def read_into(builder: ModelBuilder) -> None:
    """Read the builder's main file."""
    file = builder.files.main
    if not file.path.stat().st_size:
        raise AssetError("is empty")
    module = reader_of(file.name)
    with error_context(), np.errstate(all="ignore"):  # An overflow is caught later, as not finite.
        module.read(file, builder)
