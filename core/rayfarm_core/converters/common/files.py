"""A conversion's files: those that the scene names, and those that the conversion writes."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np

from rayfarm_core.converters.common.parameters import Place, at
from rayfarm_core.converters.interface import ConversionOptions
from rayfarm_core.converters.source_folder import SourceFolder
from rayfarm_core.errors import AssetError
from rayfarm_core.file_names import safe_name
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.limits import check_count

MAX_COMPRESSION_RATIO = 200  # Meshes shrink 3 to 20 times; deflate can reach 1,000.
MIN_DECOMPRESSED_LIMIT = 64 << 20
_MAX_SEARCH_FOLDERS = 100
_OUTPUT_FOLDER = "converted"


class ConversionFiles:
    def __init__(self, scene_file: Path, folder: Path, options: ConversionOptions) -> None:
        self.scene_file, self._folder = scene_file, folder
        self._source = SourceFolder(scene_file, options)
        self._found: dict[tuple[object, ...], str] = {}
        self._written = 0
        self._outputs: dict[str, Path] = {}
        self._search_folders: dict[str, None] = {}

    def add_search_folder(self, text: str, place: Place) -> None:
        """Look in a folder, which is relative to the file that names it, before the scene's."""
        self._search_folders[f"{PurePosixPath(place.file).parent}/{text}/"] = None
        with at(place):
            check_count(len(self._search_folders), _MAX_SEARCH_FOLDERS, "search paths")

    def find(self, text: str, extensions: tuple[str, ...] | None, referrer: str = "") -> str:
        """Return the name of an image, or of a file with one of `extensions`. Raises AssetError.

        `text` is relative to the scene's folder, or else to the included file `referrer`.
        """
        key = text, extensions, referrer
        if key not in self._found:
            errors = []
            for base in dict.fromkeys([*reversed(self._search_folders), "", referrer]):
                try:
                    self._found[key] = (
                        self._source.find_file(text, extensions, base)
                        if extensions
                        else self._source.find_image(text, base)
                    )
                    break
                except AssetError as error:
                    errors.append(error)
            else:
                raise errors[-1]
        return self._found[key]

    def path(self, name: str) -> Path:
        return self._outputs.get(name) or self._source.path(name)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Yield the path of a result of `find`, and put the file's name in errors."""
        with error_context(name):
            yield self.path(name)

    def new_stem(self, hint: str) -> Path:
        """Return an unused path in the output folder, with no extension."""
        if not self._written:
            (self._folder / _OUTPUT_FOLDER).mkdir(parents=True, exist_ok=True)
        self._written += 1
        stem = safe_name(PurePosixPath(hint).name.partition(".")[0][:40])
        return self._folder / _OUTPUT_FOLDER / f"{self._written}-{stem}"

    def write_array(self, array: np.ndarray, hint: str) -> str:
        np.save(path := self.new_stem(hint).with_suffix(".npy"), array)
        return self.name_of(path)

    def name_of(self, written: Path) -> str:
        name = written.relative_to(self._folder).as_posix()
        self._outputs[name] = written
        return name


def decompressed_limit(compressed_bytes: int) -> int:
    return max(MAX_COMPRESSION_RATIO * compressed_bytes, MIN_DECOMPRESSED_LIMIT)


def too_compressed() -> AssetError:
    return AssetError(f"unpacks to more than the limit of {MAX_COMPRESSION_RATIO} times its size")


def read_gzip(path: Path) -> bytes:
    limit, chunks = decompressed_limit(path.stat().st_size), []
    try:
        with gzip.open(path) as file:
            while chunk := file.read(1 << 24):
                chunks.append(chunk)
                if file.tell() > limit:
                    raise too_compressed()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AssetError(f"is a truncated or damaged gzip file ({error})") from None
    return b"".join(chunks)
