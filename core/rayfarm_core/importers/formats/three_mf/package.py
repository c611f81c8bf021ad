"""Checks a 3MF's ZIP package before lib3mf, which sets no limits of its own, opens it."""

import re
from collections import defaultdict
from pathlib import Path

from rayfarm_core.importers import archives
from rayfarm_core.importers.assemblies import check_assembly_size
from rayfarm_core.importers.builder import ModelBuilder

_SLICER_SETTINGS = ".config"
_TAG = re.compile(rb"[<:](object|component)\s([^<>]*)")
_ATTRIBUTE = re.compile(rb"""\b(id|objectid|path)\s*=\s*["']\s*([^"']*)""")

ObjectKey = tuple[bytes, bytes]  # The path of a model part, and an id in the part.


def check_package(path: Path, builder: ModelBuilder) -> None:
    components = defaultdict[ObjectKey, list[ObjectKey]](list)
    with archives.open_archive(path) as archive:
        for entry in archive.infolist():
            data = archive.read(entry)  # This also proves the entry's declared size and checksum.
            if b"component" in data:
                _add_components(entry.filename.encode(), data, components)
        if any(name.endswith(_SLICER_SETTINGS) for name in archive.namelist()):
            builder.ignore("a slicer's settings, such as its filament colours and modifiers")
    check_assembly_size(components)  # lib3mf visits every copy while it reads.


def _add_components(part: bytes, data: bytes, components: dict[ObjectKey, list[ObjectKey]]) -> None:
    owner = part, b""
    for tag, text in _TAG.findall(data):
        attributes = dict(_ATTRIBUTE.findall(text))
        if tag == b"object":
            owner = part, attributes.get(b"id", b"")
        else:
            member = attributes.get(b"path", part).lstrip(b"/"), attributes.get(b"objectid", b"?")
            components[owner].append(member)
