"""A ZIP archive that holds one model, with the files that the model names."""

import hashlib
import tempfile
from pathlib import Path

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import archives, registry
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.file_types import is_archive
from rayfarm_core.importers.files import SourceFile, SourceFiles
from rayfarm_core.importers.main_file import file_names, main_files, several_files_error
from rayfarm_core.resources import Asset


def read(file: SourceFile, builder: ModelBuilder) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for warning in archives.unpack(file.path, folder):
            builder.warn(warning)
        name, *others = choices = main_files(folder)
        if others:
            remedy = "Unpack the one that you want with `rayfarm convert` or POST /v1/conversions"
            raise several_files_error(choices, remedy)
        assets = {each: _asset(folder / each) for each in file_names(folder)}
        # The archive's own hash covers its entries, so their lookups stay out of the cache key.
        outer, builder.files = builder.files, SourceFiles(name, assets, builder.variant)
        with error_context(name):
            if is_archive(name):
                raise AssetError("is an archive inside an archive: unpack it first")
            registry.read_into(builder)
        builder.files = outer


def _asset(path: Path) -> Asset:
    with path.open("rb") as file:
        return Asset(hashlib.file_digest(file, "sha256").hexdigest(), path)
