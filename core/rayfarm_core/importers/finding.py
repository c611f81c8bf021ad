"""Finds, on the user's disk, the files that a model refers to, so that a client can upload them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import images, mtl
from rayfarm_core.importers.faults import within
from rayfarm_core.importers.formats import FORMATS, is_model
from rayfarm_core.importers.references import Reference, candidates, fold, suffix_of
from rayfarm_core.importers.text import clean_name

_BUFFER_SUFFIXES = ".bin", ".glbin", ".glbuf"


class Found(NamedTuple):
    files: dict[str, Path]  # By asset name. The model itself is the first.
    missing: list[str]  # A sentence for each. Only loading tells whether the model needs them.


def find_files(name: str | Path, folder: Path | None = None) -> Found:
    """`name` is as a scene in `folder` spells it. Without a folder, it is a bare model's path.

    Anything that is not a model, such as a texture, refers to nothing. Raises AssetError if the
    file itself is not there. A damaged file refers to less: loading reports the damage.
    """
    if folder is None:
        name, folder = Path(name).name, Path(name).parent
    name, disk = str(name), _Disk(folder)
    spelling = disk.locate(name)
    if spelling is None:
        raise AssetError(f"{name}: there is no such file in {folder.absolute()}")
    found = Found({name: folder / spelling}, [])
    unread = [name] if is_model(name) else []
    while unread:
        referrer = unread.pop()
        for reference in dict.fromkeys(_references(referrer, found.files[referrer])):
            there = list(filter(None, map(disk.locate, candidates(referrer, reference.text))))
            chosen = next((each for each in there if _is_kind(folder / each, reference)), None)
            if chosen is None:
                problem = f"is not a valid {reference.kind} file" if there else "was not found"
                text = clean_name(reference.text)
                found.missing.append(f'{referrer} refers to "{text}", which {problem}')
            elif chosen not in found.files:
                found.files[chosen] = folder / chosen
                if reference.kind in ("materials", "model"):
                    unread.append(chosen)
    return found


def _references(name: str, path: Path) -> Iterator[Reference]:
    read = FORMATS[suffix_of(name)].references if is_model(name) else mtl.references
    with suppress(AssetError, OSError), within():
        yield from read(path)


def _is_kind(path: Path, reference: Reference) -> bool:
    """A model from a stranger must not be able to send the user's other files to the farm."""
    try:
        with path.open("rb") as file:
            head = file.read(65536)
    except OSError:
        return False
    target = path.resolve().name  # A link may be named as anything.
    if reference.kind == "image":
        kind = images.image_format(head)
        return suffix_of(target) == ".tga" if kind == "targa" else kind is not None
    if reference.kind == "materials":
        return suffix_of(target) == ".mtl" or mtl.defines_materials(head)
    if reference.kind == "model":
        return is_model(target)
    # Raw bytes have no signature, so a buffer elsewhere must also have the declared length.
    beside = ".." not in unquote(reference.text)
    fits = 0 <= path.stat().st_size - reference.size < 16
    return suffix_of(target) in _BUFFER_SUFFIXES and (fits or (beside and not path.is_symlink()))


class _Disk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, str]] = {}

    def locate(self, name: str) -> str | None:
        """The spelling that the disk has for a name, whatever its letter case."""
        with suppress(OSError, ValueError, KeyError):
            if (self._folder / name).is_file():
                return name
            path = Path()
            for step in Path(name.replace("\\", "/")).parts:
                here = self._folder / path
                path /= step if (here / step).exists() else self._listing(here)[fold(step)]
            if (self._folder / path).is_file():
                return path.as_posix()
        return None

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            names = sorted((entry.name for entry in folder.iterdir()), reverse=True)
            self._listings[folder] = {fold(name): name for name in names}
        return self._listings[folder]
