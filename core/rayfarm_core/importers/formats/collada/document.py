"""A COLLADA file's XML, without its namespaces."""

import codecs
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.limits import MAX_ELEMENTS, MAX_VALUE

_TEACHING_PROFILES = "CGL", "CMU462"


def _parse_xml(data: bytes) -> Element:
    """Expat opens no external entity, and limits how far the others may expand."""
    encoding = None  # Overrides the declaration, which editors and .NET leave wrong.
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        raise AssetError("is saved as UTF-32; save it as UTF-8")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "UTF-16"
    elif b"\0" not in data[:2]:
        has_mark = data.startswith(codecs.BOM_UTF8)
        data = data.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\0\x1a")
        encoding = "UTF-8" if has_mark or _declared(data).upper().startswith("UTF") else None
    try:
        try:
            return ElementTree.fromstring(data, ElementTree.XMLParser(encoding=encoding))
        except ValueError:  # Expat knows no multi-byte encoding but UTF-8 and UTF-16.
            return ElementTree.fromstring(data.decode(_declared(data)))
    except (LookupError, UnicodeError):
        raise AssetError(f"is not in {_declared(data)}, the encoding that it declares") from None
    except ElementTree.ParseError as error:
        number = error.position[0]
        line = b"".join(data.splitlines()[number - 1 : number])
        if encoding == "UTF-8" and text.decode(line) != line.decode(errors="ignore"):
            raise AssetError(f"line {number} is not UTF-8; save the file as UTF-8") from None
        raise AssetError(f"is truncated or is not XML ({error})") from None


def _declared(data: bytes) -> str:
    found = re.match(rb"<\?xml[^>]*?encoding\s*=\s*[\"']([\w.-]+)", data)
    return found[1].decode() if found else "UTF-8"


class ColladaDocument:
    def __init__(self, path: Path) -> None:
        self.root = _parse_xml(path.read_bytes())
        self._by_id: dict[tuple[str, str], Element] = {}
        for element in self.root.iter():
            element.tag = element.tag.rpartition("}")[2]
            if "id" in element.attrib:
                self._by_id.setdefault((element.tag, element.attrib["id"]), element)
        if self.root.tag != "COLLADA":
            raise AssetError(f"is not COLLADA: its root is {text.quote(self.root.tag)}")
        profiles = (each.get("profile") for each in self.root.iter("technique"))
        self.is_teaching = any(profile in _TEACHING_PROFILES for profile in profiles)

    def find(self, tag: str, url: str) -> Element | None:
        """Find an element by tag and id. Exporters reuse one id for elements of different tags."""
        name = url.strip().removeprefix("#")
        return self._by_id.get((tag, name), self._by_id.get((tag, unquote(name))))

    def get(self, tag: str, url: str) -> Element:
        element = self.find(tag, url)
        if element is None:
            raise AssetError(f"refers to the {tag} {text.quote(url)}, which is not in the file")
        return element


def teaching_block(element: Element) -> Element | None:
    """Return the teaching dialect's description of an element, which replaces the standard one."""
    blocks = (
        e for e in element.iterfind(".//extra/technique") if e.get("profile") in _TEACHING_PROFILES
    )
    return next((block[0] for block in blocks if len(block)), None)


def name_of(element: Element) -> str:
    return element.get("name") or element.get("id") or ""


def floats(element: Element, *, lenient: bool = False) -> np.ndarray:
    return text.numbers((element.text or "").encode(), lenient=lenient)


def integers(element: Element, *, lenient: bool = False) -> np.ndarray:
    return text.numbers((element.text or "").encode(), np.int64, lenient=lenient)


def numeric_attribute(element: Element | None, name: str, default: float) -> float:
    given = None if element is None else element.get(name)
    if given is None:
        return default
    with error_context(f'the attribute "{name}"'):
        found = text.numbers(given.encode())
        if len(found) != 1:
            raise AssetError(f"{text.quote(given)} is not a number")
    return float(found[0])


def count_attribute(element: Element | None, name: str, default: int) -> int:
    value = numeric_attribute(element, name, default)
    if not (0 <= value <= MAX_ELEMENTS and value == int(value)):
        raise AssetError(f'the attribute "{name}" is {value:g}, which is not a count')
    return int(value)


def values(parent: Element, path: str, default: float) -> np.ndarray:
    element = parent.find(path)
    found = np.empty(0) if element is None else floats(element)
    if not (abs(found) < MAX_VALUE).all():
        raise AssetError(f"has a number that is not finite in <{path}>")
    return found if len(found) else np.array([default], np.float64)


def number(parent: Element, path: str, default: float = 0) -> float:
    return float(values(parent, path, default)[0])


def image_path(image: Element) -> str:
    return (image.findtext("init_from/ref") or image.findtext("init_from") or "").strip()
