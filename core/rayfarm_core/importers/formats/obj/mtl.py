"""Parses MTL files, which hold the materials of OBJ models."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rayfarm_core.importers.formats import text
from rayfarm_core.importers.references import Reference

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_OPTION = re.compile(
    rf"-(?:([ost]|mm)((?:\s+{_NUMBER}(?=\s)){{1,3}})"
    r"|(blendu|blendv|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+(\S+))\s+",
    re.IGNORECASE,
)
_OPTION_AFTER_NAME = re.compile(
    r"\s(?=-(bm|clamp|imfchan|[os]|mm)\s+(on|off|[-.\d]|[rgbmlz]\b))", re.IGNORECASE
)
_EXTENSION = re.compile(r"\.[A-Za-z]\w{2,3}\b")
_ALIASES = {
    "map_bump": "bump",
    "map_norm": "norm",
    "map_normal": "norm",
    "map_kn": "norm",
    "kt": "tf",
    "map_tr": "map_d",
    "map_opacity": "map_d",
}
_MAPS = "map_kd map_ks map_ke map_ns map_d map_pr map_pm map_ps bump norm".split()  # noqa: SIM905


class MtlStatement(NamedTuple):
    arguments: str
    line: int


class MtlDefinition(NamedTuple):
    statements: dict[str, MtlStatement]  # By keyword, in lower case.
    is_from_blender: bool


def without_comment(line: str) -> str:
    """Strip a comment from a line, but keep the # of "Material #25" or of "oak #dark.png"."""
    for found in re.finditer(r"(?:^|\s)#(?!\d)", line):
        before, after = line[: found.start()], line[found.end() :]
        if _EXTENSION.search(before) or after[:1].isspace() or not _EXTENSION.search(after):
            return before.strip()
    return line.strip()


def display_name(line: str) -> str:
    """Strip a comment from a name, but keep a # that starts a word, as in "paint #FF0000"."""
    return re.split(r"(?:^|\s)#(?!\S)", line)[0].strip()


def defines_materials(head: bytes) -> bool:
    return bool(re.search(r"(?im)^[ \t]*newmtl\s", text.decode(head)))


def references(path: Path) -> Iterator[Reference]:
    for statements, _ in read_definitions(path).values():
        maps = (statements[key].arguments for key in _MAPS if key in statements)
        yield from (Reference("image", parse_map(arguments)[0]) for arguments in maps)


def read_definitions(path: Path) -> dict[str, MtlDefinition]:
    lines = text.decode(text.read_text(path)).split("\n")
    is_from_blender = lines[0].startswith("# Blender")
    definitions: dict[str, MtlDefinition] = {}
    statements: dict[str, MtlStatement] = {}
    for number, line in enumerate(lines, start=1):
        match line.replace("\t", " ").strip().split(maxsplit=1):
            case [keyword, *name] if keyword.lower() == "newmtl":
                statements = {}
                definitions["".join(name)] = MtlDefinition(statements, is_from_blender)
            case [keyword, rest] if not keyword.startswith("#") and without_comment(rest):
                keyword = _ALIASES.get(keyword.lower(), keyword.lower())
                statements[keyword] = MtlStatement(without_comment(rest), number)
    return definitions


def parse_map(line: str) -> tuple[str, dict[str, list[str]]]:
    """Split a map statement into its file name, which may have spaces, and its options."""
    options = {}
    after = _OPTION_AFTER_NAME.search(line)
    if after and not line.startswith("-"):
        line = f"{line[after.end() :]} {line[: after.start()]}"
    while found := _OPTION.match(line):
        options[(found[1] or found[3]).lower()] = (found[2] or found[4]).lower().split()
        line = line[found.end() :]
    return line, options
