"""Parses Mitsuba's XML into elements that know their lines, with includes and defaults expanded."""

import codecs
import re
from typing import NamedTuple
from xml.parsers import expat

from rayfarm_core.converters.common.files import ConversionFiles
from rayfarm_core.converters.common.includes import IncludeStack
from rayfarm_core.converters.common.parameters import Place, PlacedError, at
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats.text import quote
from rayfarm_core.importers.limits import check_count

MAX_NESTING = 64
_MAX_EXPANDED_CHARACTERS = 1 << 26  # That defaults add, in all.
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)")


class Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    children: "list[Element]"
    place: Place

    def require(self, name: str) -> str:
        if name not in self.attributes:
            raise PlacedError(f'{self.place}: <{self.tag}> needs the attribute "{name}"')
        return self.attributes[name]


def _parse(data: bytes, file: str) -> tuple[Element, int]:
    """Return the root, and the number of elements."""
    if is_wide := data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    # A byte order mark overrides the declaration, which editors leave as it was.
    parser = expat.ParserCreate("UTF-8" if is_wide or data.startswith(codecs.BOM_UTF8) else None)
    # Mitsuba allows "--" in a comment, which XML forbids.
    data = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), data.rstrip(b"\0\x1a"))
    stack, count = [Element("", {}, [], Place(file, 1))], 0

    def here() -> Place:
        return Place(file, parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        if len(stack) > MAX_NESTING:
            raise PlacedError(f"{here()}: elements are nested past the limit of {MAX_NESTING}")
        count += 1
        stack.append(Element(tag.lower(), attributes, [], here()))
        stack[-2].children.append(stack[-1])

    def refuse_entity(*_: object) -> None:
        raise PlacedError(f"{here()}: declares an XML entity, which Mitsuba does not expand")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        line = b"".join(data.splitlines()[error.lineno - 1 : error.lineno])
        cause = f"is truncated or is not XML ({expat.ErrorString(error.code)})"
        if line.decode(errors="ignore").encode() != line:
            cause = "is not UTF-8; save the file as UTF-8"
        raise PlacedError(f"{Place(file, error.lineno)}: {cause}") from None
    except (LookupError, ValueError):
        raise PlacedError(f"{here()}: declares an unknown encoding; save it as UTF-8") from None
    return stack[0].children[0], count


class _Expander:
    def __init__(self, files: ConversionFiles) -> None:
        self._files, self._includes = files, IncludeStack(files.scene_file)
        self._defaults: dict[str, str] = {}
        self._parsed: dict[str, tuple[Element, int]] = {}
        self._expanded_characters = 0

    def _value_of(self, match: re.Match[str]) -> str:
        """Replace the longest name that has a default, as in "$spp" and "$name_1.obj"."""
        for length in range(min(len(match[1]), 200), 0, -1):
            if (value := self._defaults.get(match[1][:length])) is not None:
                self._expanded_characters += len(value)
                check_count(
                    self._expanded_characters, _MAX_EXPANDED_CHARACTERS, "characters from defaults"
                )
                return value + match[1][length:]
        raise AssetError(f"{quote(match[0])} has no value: give it a <default>")

    def expand(self, element: Element, depth: int = 0) -> list[Element]:
        """Return the elements that take the place of one."""
        if depth > 2 * MAX_NESTING:
            raise PlacedError(f"{element.place}: elements are nested past the limit")
        if any("$" in value for value in element.attributes.values()):
            with at(element.place):
                given = element.attributes.items()
                filled = {name: _VARIABLE.sub(self._value_of, value) for name, value in given}
            element = element._replace(attributes=filled)
        match element.tag:
            case "default":
                self._defaults.setdefault(element.require("name"), element.require("value"))
                return []
            case "path":
                self._files.add_search_folder(element.require("value"), element.place)
                return []
            case "include":
                with at(element.place):
                    return self._include(element, depth)
        if not element.children:
            return [element]
        children = [each for child in element.children for each in self.expand(child, depth + 1)]
        return [element._replace(children=children)]

    def _include(self, element: Element, depth: int) -> list[Element]:
        name = self._files.find(element.require("filename"), (".xml",), element.place.file)
        if name not in self._parsed:
            self._parsed[name] = _parse(self._files.path(name).read_bytes(), name)
        root, count = self._parsed[name]
        with self._includes.inside(self._files.path(name), count):
            members = root.children if root.tag == "scene" else [root]
            return [each for member in members for each in self.expand(member, depth + 1)]


def read_scene(files: ConversionFiles) -> Element:
    root, _ = _parse(files.scene_file.read_bytes(), "")
    if root.tag != "scene":
        raise AssetError(f"is not a Mitsuba scene: its root is {quote(root.tag)}, and not <scene>")
    return _Expander(files).expand(root)[0]
