"""The files that a stage can reach: the job's assets, and the entries of USDZ packages."""

import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.files import SourceFile, SourceFiles
from rayfarm_core.importers.references import AssetNames, suffix_of

LAYER_SUFFIXES = ".usd", ".usda", ".usdc"
_MAX_PACKAGE_DEPTH = 8
# USDZ is stored without compression. Packages that people zip themselves shrink far less.
_MAX_COMPRESSION, _SMALL_ENTRY_BYTES = 200, 16 << 20


class StageFile(NamedTuple):
    name: str  # Among the assets, or within its package.
    sha256: str
    path: Path
    owner: "SourceFile | _Package"

    @property
    def is_package(self) -> bool:
        return is_package(self.path)


@dataclass(eq=False)
class _Package:
    archive: zipfile.ZipFile
    names: AssetNames
    depth: int
    entries: dict[str, StageFile] = field(default_factory=dict)


def is_package(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


class StageFiles:
    def __init__(self, files: SourceFiles, scratch: Path, cleanup: ExitStack) -> None:
        self._files, self._scratch, self._cleanup = files, scratch, cleanup
        self._assets: dict[str, StageFile] = {}
        self._packages: dict[StageFile, _Package] = {}
        self._unpacked = 0
        self.main = self._asset(files.main)

    def find(self, referrer: StageFile, text: str, *, is_layer: bool = False) -> StageFile | None:
        """Resolve a path, which may lead into a package as "chair.usdz[0/wood.png]" does."""
        outer, _, inner = text.partition("[")
        if suffix_of(outer) == ".usdz" and inner.endswith("]"):
            package = self.find(referrer, outer, is_layer=is_layer)
            return package and self.find(self.root_layer(package)._replace(name=""), inner[:-1])
        if isinstance(referrer.owner, _Package):
            name = referrer.owner.names.resolve(referrer.name, text)
            return self._entry(referrer.owner, name) if name else None
        file = self._files.find(referrer.owner, text)
        if file and is_layer:
            self._files.geometry(referrer.owner, text)
        return file and self._asset(file)

    def root_layer(self, file: StageFile) -> StageFile:
        """Return a package's first layer, or any other file itself."""
        if not file.is_package:
            return file
        if file not in self._packages:
            depth = file.owner.depth + 1 if isinstance(file.owner, _Package) else 1
            if depth > _MAX_PACKAGE_DEPTH:
                raise AssetError(f"nests packages deeper than the limit of {_MAX_PACKAGE_DEPTH}")
            with _zip_errors():
                archive = self._cleanup.enter_context(zipfile.ZipFile(file.path))
            self._packages[file] = _Package(archive, AssetNames(archive.namelist()), depth)
        package = self._packages[file]
        for name in package.archive.namelist():
            if suffix_of(name) in LAYER_SUFFIXES and not name.startswith("__MACOSX/"):
                return self._entry(package, name)
        raise AssetError("is a package that holds no USD layer")

    def _asset(self, file: SourceFile) -> StageFile:
        return self._assets.setdefault(file.name, StageFile(*file[:3], file))

    def _entry(self, package: _Package, name: str) -> StageFile:
        """Unpack an entry under a name of our own, so that its name leads nowhere."""
        if name not in package.entries:
            entry = package.archive.getinfo(name)
            if entry.file_size > max(_MAX_COMPRESSION * entry.compress_size, _SMALL_ENTRY_BYTES):
                raise AssetError(
                    f"{name} unpacks to {entry.file_size:,} bytes, past the limit of"
                    f" {_MAX_COMPRESSION} times its stored size"
                )
            decoded_size.reserve(entry.file_size)
            self._unpacked += 1
            path, digest = self._scratch / f"entry{self._unpacked}", hashlib.sha256()
            with path.open("wb") as target, _zip_errors(), package.archive.open(entry) as source:
                while block := source.read(1 << 20):
                    digest.update(block)
                    target.write(block)
            package.entries[name] = StageFile(name, digest.hexdigest(), path, package)
        return package.entries[name]


@contextmanager
def _zip_errors() -> Iterator[None]:
    damage = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError
    try:
        yield
    except (*damage, RuntimeError) as error:  # RuntimeError: a password, or an unknown method.
        raise AssetError(f"is a truncated or damaged USDZ package ({error})") from None
