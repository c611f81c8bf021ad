"""The export's folder. Files are named by their content, so what did not change is not resent."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

_MAX_LABEL_LENGTH = 40


class Files:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hashes: dict[str, str] = {}  # The SHA-256 of each file, by its name.
        self._copies: dict[Path, str] = {}
        self._labels: dict[str, str] = {}  # By SHA-256.
        self._members: dict[str, list[str]] = {}  # Of each sequence and UDIM set.

    def add_bytes(self, suffix: str, *chunks: bytes | memoryview, label: str = "") -> str:
        """Write a file, and return its name for the scene. `suffix` is like ".png".

        The name starts with the first `label` that the content came with, since the renderer's
        warnings name files.
        """
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
        label = self._labels.setdefault(digest.hexdigest(), re.sub(r"\W", "_", label, flags=re.A))
        name = _content_name(digest.hexdigest(), suffix, label)
        if name not in self.hashes:
            with self._new(name, digest.hexdigest()).open("wb") as file:
                file.writelines(chunks)
        return name

    def add_file(self, source: Path) -> str:
        """Copy a file, and return its name for the scene. Raises OSError."""
        if source not in self._copies:
            with source.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            name = _content_name(sha256, source.suffix)
            if name not in self.hashes:
                shutil.copyfile(source, self._new(name, sha256))
            self._copies[source] = name
        return self._copies[source]

    def add_sequence(self, names: Mapping[int, str]) -> str:
        """Link added files as a numbered sequence, given each frame's. Return the name with `#`."""
        return self._add_numbered(names, "####")

    def add_tiles(self, names: Mapping[int, str]) -> str:
        """Link added files as a UDIM set, given each tile's. Return the name with `<UDIM>`."""
        return self._add_numbered(names, "<UDIM>")

    def used_by(self, document: object) -> dict[str, str]:
        """Return the SHA-256 of each file that a scene needs, by its name."""
        named = set(re.findall(r'"(files/[^"]+)"', json.dumps(document)))
        names = [name for pattern in named for name in self._members.get(pattern, [pattern])]
        return {name: self.hashes[name] for name in sorted(names) if name in self.hashes}

    def _add_numbered(self, names: Mapping[int, str], placeholder: str) -> str:
        first = next(iter(names.values()))
        sha256 = hashlib.sha256(repr(sorted(names.items())).encode()).hexdigest()
        stem = _content_name(sha256, "", self._labels.get(self.hashes[first], ""))
        pattern = f"{stem}_{placeholder}{Path(first).suffix}"
        self._members[pattern] = [pattern.replace(placeholder, f"{n:04}") for n in names]
        for member, name in zip(self._members[pattern], names.values(), strict=True):
            target = self._new(member, self.hashes[name])
            try:
                os.link(self.folder / name, target)
            except OSError:  # FAT and some network drives have no hard links.
                shutil.copyfile(self.folder / name, target)
        return pattern

    def _new(self, name: str, sha256: str) -> Path:
        self.hashes[name] = sha256
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # An earlier export's file may be linked under another name.
        return path


def _content_name(sha256: str, suffix: str, label: str = "") -> str:
    prefix = f"{label[:_MAX_LABEL_LENGTH]}-" if label else ""
    return f"files/{prefix}{sha256[:20]}{suffix.lower()}"
