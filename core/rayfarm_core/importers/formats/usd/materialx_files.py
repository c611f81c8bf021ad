"""Turns a MaterialX document into a layer, as USD's own plug-in does. `usd-core` lacks that.

Each material is at /MaterialX/Materials/NAME, with a copy of the nodes that it uses.
"""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pxr import Sdf, Tf

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.limits import check_count

_MAX_NODES = 200_000  # In all the copies.
_TEXT_TYPES = {"string": Sdf.ValueTypeNames.String, "filename": Sdf.ValueTypeNames.Asset}
_NUMBER_TYPES = {
    1: Sdf.ValueTypeNames.Double,
    2: Sdf.ValueTypeNames.Double2,
    3: Sdf.ValueTypeNames.Double3,
    4: Sdf.ValueTypeNames.Double4,
}


def convert(text: str, layer: Any) -> None:
    try:
        document = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise AssetError(f"is neither USD nor well-formed MaterialX ({error})") from None
    if document.tag != "materialx":
        raise AssetError(
            f"is neither USD nor MaterialX, but XML with the root <{document.tag[:50]}>"
        )
    root = Sdf.PrimSpec(layer, "MaterialX", Sdf.SpecifierDef)
    layer.defaultPrim = root.name
    _Converter(document).add_materials(Sdf.PrimSpec(root, "Materials", Sdf.SpecifierDef))


class _Converter:
    def __init__(self, document: Element) -> None:
        self._document, self._count = document, 0
        self._scope_of = {child: parent for parent in document.iter() for child in parent}
        self._named = {(scope, each.get("name")): each for each, scope in self._scope_of.items()}

    def add_materials(self, parent: Any) -> None:
        for element in self._document.findall("surfacematerial"):
            name = Tf.MakeValidIdentifier(element.get("name", ""))
            given = self._named.get((element, "surfaceshader"))
            shader = None if given is None else self._follow(given)[0]
            if shader is not None and shader.tag != "input" and name not in parent.nameChildren:
                self._add_material(Sdf.PrimSpec(parent, name, Sdf.SpecifierDef, "Material"), shader)

    def _add_material(self, material: Any, shader: Element) -> None:
        prims: dict[Element, Any] = {}
        pending: list[Element] = []

        def connect(prim: Any, name: str, node: Element, output: str) -> None:
            if node not in prims:
                self._count += 1
                check_count(self._count, _MAX_NODES, "nodes in its materials")
                prims[node] = Sdf.PrimSpec(
                    material, f"node{len(prims)}", Sdf.SpecifierDef, "Shader"
                )
                _attribute(prims[node], "info:id").default = f"ND_{node.tag}_{_type_of(node)}"
                pending.append(node)
            source = _attribute(prims[node], f"outputs:{Tf.MakeValidIdentifier(output)}")
            _attribute(prim, name).connectionPathList.explicitItems = [source.path]

        connect(material, "outputs:mtlx:surface", shader, "out")
        for node in pending:
            for given in node.findall("input"):
                name = f"inputs:{Tf.MakeValidIdentifier(given.get('name', ''))}"
                source, output = self._follow(given)
                if source is None or name in prims[node].attributes:
                    continue
                if source.tag == "input":
                    self._set_value(prims[node], name, source)
                else:
                    connect(prims[node], name, source, output)

    def _follow(self, port: Element) -> tuple[Element | None, str]:
        """Follow an input to its node and that node's output, or to the input with its value."""
        for _ in range(16):  # Through the ports of nested graphs.
            owner, output = self._scope_of[port], port.get("output")
            scope = (
                owner
                if owner.tag == "nodegraph" and port.tag == "output"
                else self._scope_of.get(owner, owner)
            )
            if name := port.get("nodename"):
                return self._named.get((scope, name)), output or "out"
            if name := port.get("interfacename"):
                following = self._named.get((scope, name))
            elif (
                graph := self._named.get((self._document, port.get("nodegraph", "")))
            ) is not None:
                following = self._named.get((graph, output)) if output else graph.find("output")
            else:
                return port if port.tag == "input" else None, ""
            if following is None:
                break
            port = following
        return None, ""

    def _set_value(self, prim: Any, name: str, port: Element) -> None:
        kind, text = port.get("type", ""), port.get("value")
        if text is None:
            return
        if kind == "filename":
            attribute = _attribute(prim, name, _TEXT_TYPES[kind])
            attribute.default = Sdf.AssetPath(text and self._inherited(port, "fileprefix") + text)
            is_color = self._scope_of[port].get("type", "color").startswith("color")
            if is_color and (space := self._inherited(port, "colorspace")):
                attribute.colorSpace = space
        elif kind in _TEXT_TYPES:
            _attribute(prim, name, _TEXT_TYPES[kind]).default = text
        elif not kind.endswith("shader"):
            try:
                numbers = [
                    float({"true": "1", "false": "0"}.get(each, each)) for each in text.split(",")
                ]
            except ValueError:
                raise AssetError(f"{port.get('name')} has the value {text[:50]!r}") from None
            if len(numbers) in _NUMBER_TYPES:
                value = tuple(numbers) if len(numbers) > 1 else numbers[0]
                _attribute(prim, name, _NUMBER_TYPES[len(numbers)]).default = value

    def _inherited(self, element: Element, key: str) -> str:
        while key not in element.attrib and element in self._scope_of:
            element = self._scope_of[element]
        return element.get(key, "")


def _type_of(node: Element) -> str:
    """Tell a node that gives one number from the others. No more of its type matters."""
    return "float" if node.get("type") == "float" else "vector"


def _attribute(prim: Any, name: str, kind: Any = Sdf.ValueTypeNames.Token) -> Any:
    return prim.attributes[name] if name in prim.attributes else Sdf.AttributeSpec(prim, name, kind)
