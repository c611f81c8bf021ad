"""Unpacks ZIP archives. Sizes and names are checked before anything is written."""

import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.file_types import is_archive
from rayfarm_core.importers.limits import check_count
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import escape_non_utf8

MAX_ENTRIES = 100_000
MAX_UNPACKED_BYTES = 8 << 30
MAX_RATIO = 200  # Of unpacked to packed bytes. Text meshes reach about 10, and a bomb 1,000.
MIN_RATIO_CHECKED_BYTES = 256 << 20  # A smaller archive may well be one flat, uncompressed image.
_ENCRYPTED, _UTF8_NAME = 1, 1 << 11  # Bits of an entry's flags (APPNOTE.TXT, 4.4.4).
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open an archive that is within the limits. Damage, now or when read, raises AssetError."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_entries(archive.infolist(), path.stat().st_size)
            yield archive
    except _DAMAGE as error:
        cause = clean_name(error) or "it ends early"
        raise AssetError(f"is damaged, truncated or not a ZIP archive ({cause})") from None


def unpack(path: Path, folder: Path) -> list[str]:
    """Unpack an archive into an empty folder, and return warnings.

    An archive that only wraps another, as some shops' do, is unpacked in turn.
    """
    warnings = _unpack_one(path, folder)
    inner = [
        each
        for each in folder.rglob("*")
        if is_archive(each.name) and not is_system_file(each.relative_to(folder).as_posix())
    ]
    if len(inner) == 1 and inner[0].is_file():
        try:
            with open_archive(inner[0]) as archive:
                _check_entries(archive.infolist(), path.stat().st_size)
            warnings += _unpack_one(inner[0], inner[0].parent)
        except AssetError as error:
            warnings.append(f"{clean_name(inner[0].name)} {error}, so it was not unpacked in full")
        inner[0].unlink()
    return warnings


def is_system_file(name: str) -> bool:
    """Recognise hidden files and the resource forks that macOS adds."""
    return any(step.startswith(".") or step == "__MACOSX" for step in name.split("/"))


def _check_entries(entries: Sequence[zipfile.ZipInfo], packed_bytes: int) -> None:
    """Check the declared sizes, which is enough: `zipfile` reads no more of an entry than that."""
    check_count(len(entries), MAX_ENTRIES, "entries")
    size = sum(entry.file_size for entry in entries)
    check_count(size, MAX_UNPACKED_BYTES, "bytes when unpacked")
    if size > max(MIN_RATIO_CHECKED_BYTES, MAX_RATIO * packed_bytes):
        raise AssetError(
            f"unpacks to {size // packed_bytes:,} times its size; the limit is {MAX_RATIO}"
        )
    for entry in entries:
        if entry.header_offset < 0:
            raise zipfile.BadZipFile("an entry starts before the file does")
        if entry.flag_bits & _ENCRYPTED:
            raise AssetError("needs a password: unpack it first")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = zipfile.compressor_names.get(entry.compress_type, entry.compress_type)  # type: ignore[attr-defined]
            raise AssetError(f"is compressed with {method}, and not deflate: unpack it first")


def _unpack_one(path: Path, folder: Path) -> list[str]:
    warnings = []
    with open_archive(path) as archive:
        files = [(entry, _names_of(entry)) for entry in archive.infolist() if not _is_folder(entry)]
        for entry, (name, *aliases) in files:
            if name.startswith("__MACOSX/"):
                continue
            if stat.S_ISLNK(entry.external_attr >> 16):
                warnings.append(f'"{clean_name(name)}" is a symbolic link, so it was left out')
                continue
            target = folder / name
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as source, target.open("xb") as output:
                    shutil.copyfileobj(source, output)
            except (FileExistsError, NotADirectoryError):
                warnings.append(f'"{clean_name(name)}" is stored twice, so the first was used')
            except OSError as error:
                problem = f"cannot be unpacked ({error.strerror})"
                raise AssetError(f'has the entry "{clean_name(name)}", which {problem}') from None
            for alias in aliases:
                with suppress(OSError):
                    (folder / alias).parent.mkdir(parents=True, exist_ok=True)
                    (folder / alias).hardlink_to(target)
    return warnings


def _is_folder(entry: zipfile.ZipInfo) -> bool:
    return entry.filename.endswith(("/", "\\"))


def _names_of(entry: zipfile.ZipInfo) -> list[str]:
    """Return an entry's name, and the spelling by which a model in its code page would find it.

    Without the UTF-8 flag a name is in code page 437, but macOS writes UTF-8 all the same.
    """
    names = [entry.filename]
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeEncodeError):  # The name came from a Unicode path field.
            text = entry.filename.encode("cp437").decode(errors="surrogateescape")
            escaped = escape_non_utf8(text)
            names = [text] if escaped == text else [entry.filename, escaped]
    return list(map(path_inside, names))


def path_inside(name: str) -> str:
    """Normalise a relative path. Raises AssetError if any system would read it as leading out."""
    steps = [step for step in re.split(r"[/\\]", name) if step not in ("", ".")]
    is_absolute = name.startswith(("/", "\\")) or any(re.match(r"\w:", step) for step in steps)
    if is_absolute or not steps or any(not step.strip(". ") for step in steps):
        raise AssetError(f'has the file "{clean_name(name)}", which would lie outside its folder')
    return "/".join(steps)
