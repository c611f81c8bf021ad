"""Finds, on the user's disk, the files that a model refers to, so that a client can upload them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import images, registry
from rayfarm_core.importers.errors import ImporterBugError, error_context
from rayfarm_core.importers.file_types import file_type, is_model
from rayfarm_core.importers.isolation import parent
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import (
    NESTING_KINDS,
    Reference,
    candidates,
    escape_non_utf8,
    fold_name,
    suffix_of,
    why_missing,
    with_tiles,
)
from rayfarm_core.importers.registry import format_module

_SUFFIXES = {"materialx": ".mtlx", "profile": ".ies"}
_BUFFER_SUFFIXES = ".bin", ".glbin", ".glbuf"


class Dependencies(NamedTuple):
    files: dict[str, Path]  # By asset name. The model itself is the first.
    missing: list[str]  # A message for each. Only loading shows whether the model needs them.


def find_files(
    name: str | Path, folder: Path | None = None, root: Path | None = None
) -> Dependencies:
    """Find a file and all that it refers to. Raises AssetError if the file itself is missing.

    `name` is as a scene in `folder` spells it, or without a folder, the path of a bare model.
    No file outside `root` is found. Damage only shortens the list; loading the model reports it.
    """
    if folder is None:
        name, folder = Path(name).name, Path(name).parent
    name, disk = str(name), DiskFolder(folder, root)
    spelling = disk.locate(name)
    if spelling is None:
        raise AssetError(f"{name}: there is no such file in {folder.absolute()}")
    found = Dependencies({name: disk.path(spelling)}, [])
    with parent.using(parent.ParserProcess()):  # It starts only if a file needs it.
        _add_references([name] if is_model(name) else [], disk, found)
    return found


def _add_references(pending: list[str], disk: "DiskFolder", found: Dependencies) -> None:
    while pending:
        referrer = pending.pop()
        locate = partial(_existing, disk, referrer)
        for reference in with_tiles(_references_on_disk(referrer, found.files[referrer]), locate):
            existing = locate(reference.text)
            chosen = next((each for each in existing if is_kind(disk.path(each), reference)), None)
            if chosen is None:
                problem = (
                    f"is not a valid {reference.kind} file"
                    if existing
                    else why_missing(reference.text, "was not found")
                )
                text = clean_name(reference.text)
                found.missing.append(f'{referrer} refers to "{text}", which {problem}')
            elif chosen not in found.files:
                found.files[chosen] = disk.path(chosen)
                if reference.kind in NESTING_KINDS:
                    pending.append(chosen)


def _existing(disk: "DiskFolder", referrer: str, text: str) -> list[str]:
    return list(filter(None, map(disk.locate, candidates(referrer, text))))


def find_tiles(
    name: str, tile_names: Iterable[str], folder: Path, root: Path | None = None
) -> Dependencies:
    """Find those of a UDIM set's tiles that exist. Raises AssetError if none does."""
    disk = DiskFolder(folder, root)
    spellings = {tile: disk.locate(tile) for tile in tile_names}
    if not any(spellings.values()):
        raise AssetError(f"{name}: there is no tile of this UDIM set in {folder.absolute()}")
    return Dependencies({tile: disk.path(each) for tile, each in spellings.items() if each}, [])


def references_in(name: str, path: Path) -> Iterator[Reference]:
    """List the references of a model or a material file, up to any damage in the file."""
    with suppress(AssetError, ImporterBugError, OSError), error_context():
        if is_model(name):
            yield from registry.references(name, path)
        elif suffix_of(name) == ".mtlx":  # USD's reader takes it for one more layer.
            yield from registry.references(f"{name}.usd", path)
        else:
            yield from format_module("obj.mtl").references(path)


def _references_on_disk(name: str, path: Path) -> Iterable[Reference]:
    """List a file's references, in a subprocess if that takes a library, which may crash."""
    found = file_type(f"{name}.usd" if suffix_of(name) == ".mtlx" else name)
    if not (found and found.libraries and found.has_references):
        return references_in(name, path)
    with error_context(name):
        found.require_libraries()
        rows, _ = parent.run(f"{__name__}:_list", {"name": name, "path": str(path.absolute())})
    return [Reference(*row) for row in rows]


def _list(name: str, path: str) -> list[Reference]:
    return list(references_in(name, Path(path)))


def is_kind(path: Path, reference: Reference) -> bool:
    """Check a file's type, so that a crafted model cannot upload the user's other files."""
    try:
        with path.open("rb") as file:
            head = file.read(65536)
    except OSError:
        return False
    target = path.resolve().name  # A symbolic link's own name proves nothing.
    if reference.kind == "image":
        kind = images.image_format(head)
        return suffix_of(target) == ".tga" if kind == "targa" else kind is not None
    if reference.kind == "materials":
        return suffix_of(target) == ".mtl" or format_module("obj.mtl").defines_materials(head)
    if reference.kind in _SUFFIXES:
        return suffix_of(target) == _SUFFIXES[reference.kind]
    if reference.kind == "model":
        return is_model(target)
    # A buffer has no signature, so one outside the folder must also have the declared length.
    is_inside = ".." not in unquote(reference.text)
    has_length = 0 <= path.stat().st_size - reference.size < 16
    return suffix_of(target) in _BUFFER_SUFFIXES and (
        has_length or (is_inside and not path.is_symlink())
    )


class DiskFolder:
    """Finds files by names relative to a folder. With a `root`, none outside the root is found."""

    def __init__(self, folder: Path, root: Path | None = None) -> None:
        self._folder = folder
        self._root = root and root.resolve()
        self._listings: dict[Path, dict[str, str]] = {}
        self._escaped: dict[str, Path] = {}  # The files whose names on disk are not UTF-8.

    def path(self, spelling: str) -> Path:
        return self._folder / self._escaped.get(spelling, spelling)

    def locate(self, name: str) -> str | None:
        """Return a name as the disk spells it, ignoring letter case, or None if there is none."""
        spelling = self._spelling(name)
        if spelling and self._root and not self.path(spelling).resolve().is_relative_to(self._root):
            return None
        return spelling

    def _spelling(self, name: str) -> str | None:
        with suppress(OSError, ValueError, KeyError):
            if (self._folder / name).is_file():
                return name
            path = Path()
            for step in Path(name.replace("\\", "/")).parts:
                here = self._folder / path
                path /= step if (here / step).exists() else self._listing(here)[fold_name(step)]
            if (self._folder / path).is_file():
                spelling = escape_non_utf8(path.as_posix())
                if spelling != path.as_posix():
                    self._escaped[spelling] = path
                return spelling
        return None

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            names = sorted((entry.name for entry in folder.iterdir()), reverse=True)
            self._listings[folder] = {fold_name(escape_non_utf8(name)): name for name in names}
        return self._listings[folder]
