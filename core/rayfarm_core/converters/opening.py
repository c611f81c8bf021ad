"""Opens any file that can be rendered, as a scene document and the folders of its files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rayfarm_core.converters.interface import ConversionOptions, convert
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import archives
from rayfarm_core.importers.dependencies import Dependencies, DiskFolder, find_files, find_tiles
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.file_types import (
    MODEL_EXTENSIONS,
    SCENE_EXTENSIONS,
    advice_for,
    file_type,
    is_archive,
)
from rayfarm_core.importers.main_file import list_names, main_files, several_files_error
from rayfarm_core.scene import model_document, read_document
from rayfarm_core.scene.udim import is_udim, tile_names

NewFolder = Callable[[], Path]  # Makes an empty folder, which the caller later removes.
_BEFORE_JSON = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # White space and byte order marks, in any UTF.


class SceneFiles(NamedTuple):
    """Where the files that a document names are."""

    folder: Path
    converted: Path | None = None  # A converter's output, which is searched first.
    root: Path | None = None  # No file outside this folder is found in `folder`.

    def find(self, name: str) -> Dependencies:
        """Find a file and all that it refers to. Raises AssetError if it is missing."""
        if self.converted and not name.startswith(("../", "/")):
            with suppress(AssetError):
                return _find_in(self.converted, name, None)
        return _find_in(self.folder, name, self.root)

    def existing(self, names: Iterable[str]) -> list[str]:
        """Select the names that have a file, in any letter case."""
        disks = [DiskFolder(self.folder, self.root)]
        disks += [DiskFolder(self.converted)] if self.converted else []
        return [name for name in names if any(disk.locate(name) for disk in disks)]


class OpenedScene(NamedTuple):
    document: dict[str, Any]
    files: SceneFiles
    warnings: Sequence[str] = ()


def open_path(path: Path, options: ConversionOptions, new_folder: NewFolder) -> OpenedScene:
    """Open a file, a folder, an archive, or a file in an archive, such as `pack.zip/a.obj`."""
    if path.is_dir():
        with error_context(str(path)):
            path /= _only_choice(main_files(path), path)
    if not (archive := find_archive(path)):
        return open_file(path, options, new_folder)
    folder, entry = new_folder(), path.relative_to(archive).as_posix()
    with error_context(str(archive)):
        warnings = [f"{archive.name}: {each}" for each in archives.unpack(archive, folder)]
        if path == archive:
            entry = _only_choice(main_files(folder), archive)
        opened = open_entry(folder, entry, options, new_folder)
    return opened._replace(warnings=[*warnings, *opened.warnings])


def find_archive(path: Path) -> Path | None:
    """Return the archive that a path names, or leads into."""
    return next((p for p in (path, *path.parents) if is_archive(p.name) and p.is_file()), None)


def open_entry(
    folder: Path, name: str, options: ConversionOptions, new_folder: NewFolder
) -> OpenedScene:
    """Open a file of an unpacked archive. Nothing outside the archive will be found."""
    disk = DiskFolder(folder, folder)
    if not (spelling := disk.locate(name)):
        raise AssetError(f"has no {name}; it holds {list_names(main_files(folder))}")
    return open_file(disk.path(spelling), options._replace(root=folder), new_folder)


def open_file(path: Path, options: ConversionOptions, new_folder: NewFolder) -> OpenedScene:
    files, known = SceneFiles(path.parent.absolute(), root=options.root), file_type(path.name)
    with path.open("rb") as file:
        if known and known.converter:
            output = new_folder()
            document, warnings = convert(known, path, output, options)
            return OpenedScene(document, files._replace(converted=output), warnings)
        if known:
            return OpenedScene(model_document(path.name), files)
        head = file.read(64)
        if path.suffix.lower() != ".json" and not head.lstrip(_BEFORE_JSON).startswith(b"{"):
            advice = f": {text}" if (text := advice_for(path.name)) else ""
            raise AssetError(
                f"{path.name} is neither a scene ({', '.join(['.json', *SCENE_EXTENSIONS])})"
                f" nor a model ({', '.join(sorted(MODEL_EXTENSIONS))}){advice}"
            )
        return OpenedScene({"name": path.stem} | read_document(head + file.read()), files)


def _only_choice(choices: Sequence[str], container: Path) -> str:
    if len(choices) > 1:
        raise several_files_error(choices, f'Pick one, as in "{container / choices[0]}"')
    return choices[0]


def _find_in(folder: Path, name: str, root: Path | None) -> Dependencies:
    if is_udim(name):
        return find_tiles(name, tile_names(name).values(), folder, root)
    return find_files(name, folder, root)
