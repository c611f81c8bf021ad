"""A COLLADA file's XML, without its namespaces."""

from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text

_TEACHING_PROFILES = "CGL", "CMU462"


class ColladaDocument:
    def __init__(self, path: Path) -> None:
        # Expat opens no external entity, and limits how far the others may expand.
        try:
            self.root = ElementTree.fromstring(path.read_bytes().strip(b" \t\r\n\0\x1a"))
        except (ElementTree.ParseError, LookupError) as error:
            raise AssetError(f"is truncated or is not XML ({error})") from None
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


def floats(element: Element) -> np.ndarray:
    return text.numbers((element.text or "").encode())


def integers(element: Element) -> np.ndarray:
    return text.numbers((element.text or "").encode(), np.int64)


def values(parent: Element, path: str, default: float) -> np.ndarray:
    element = parent.find(path)
    found = np.empty(0) if element is None else floats(element)
    if not np.isfinite(found).all():
        raise AssetError(f"has a number that is not finite in <{parent.tag}>")
    return found if len(found) else np.array([default], np.float64)


def number(parent: Element, path: str, default: float = 0) -> float:
    return float(values(parent, path, default)[0])


def image_path(image: Element) -> str:
    return (image.findtext("init_from/ref") or image.findtext("init_from") or "").strip()
