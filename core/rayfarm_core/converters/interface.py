"""What a converter takes and returns. `importers.file_types` names each type's converter."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.file_types import FileType


class ConversionOptions(NamedTuple):
    frames: Sequence[int] | None = None  # Sorted. None means the file's own.
    root: Path | None = None  # If given, no file outside this folder may be opened.
    # Without `frames`: whether the output takes all frames, or one. None means either.
    animation: bool | None = None
    width: int | None = None  # In place of the file's, so that its field of view can follow.
    height: int | None = None
    bake_size: int | None = None  # Pixels on a side of a baked texture.


class Conversion(NamedTuple):
    # Plain JSON data. A file's name is looked up in the output folder, then beside the source.
    document: dict[str, Any]
    warnings: Sequence[str] = ()


class Converter(Protocol):
    """A converter's module."""

    def convert(self, file: Path, folder: Path, options: ConversionOptions) -> Conversion:
        """Convert `file`, and write any new files in the empty `folder`. Raises InputError."""


def convert(
    file_type: FileType, file: Path, folder: Path, options: ConversionOptions
) -> Conversion:
    """Run a type's converter. Errors get the file's name, and each warning is given once."""
    assert file_type.converter
    with error_context(file.name):
        file_type.require_libraries()
        converter: Converter = importlib.import_module(file_type.converter)
        document, warnings = converter.convert(file.absolute(), folder.absolute(), options)
    return Conversion({"name": file.stem} | document, list(dict.fromkeys(warnings)))
