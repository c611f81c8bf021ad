"""Counts what a COLLADA scene expands to. A few nested <instance_node> can make billions."""

from collections import Counter
from xml.etree.ElementTree import Element

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats.collada.document import ColladaDocument
from rayfarm_core.importers.formats.collada.geometry import SURFACES
from rayfarm_core.importers.limits import (
    MAX_DEPTH,
    MAX_INSTANCES,
    MAX_LIGHTS,
    MAX_PARTS,
    check_count,
)


def check_size(document: ColladaDocument, scene: Element) -> None:
    """Raise AssetError if the scene is past a limit, or its nodes form a cycle."""
    counted: dict[Element, tuple[Counter[str], int]] = {}

    def count(node: Element, depth: int) -> tuple[Counter[str], int]:
        """Return what a node expands to, and how many levels that takes."""
        if depth + (counted[node][1] if node in counted else 0) > MAX_DEPTH:
            raise AssetError(
                f"has nodes that contain themselves, or nest more than {MAX_DEPTH} deep"
            )
        if node not in counted:
            total, height = Counter(node=1), 0
            for child in node:
                url = child.get("url", "#")
                inner = document.find("node", url) if child.tag == "instance_node" else child
                if inner is not None and inner.tag == "node":
                    inside, levels = count(inner, depth + 1)
                    total.update(inside)
                    height = max(height, levels + 1)
                elif child.tag in ("instance_geometry", "instance_controller"):
                    total["part"] += _primitive_count(document.find("geometry", url))
                elif child.tag in ("instance_light", "instance_camera"):
                    total["light or camera"] += 1
            counted[node] = total, height
        return counted[node]

    total, _ = count(scene, 0)
    check_count(total["part"], MAX_PARTS, "separately placed shapes")
    check_count(total["light or camera"], MAX_LIGHTS, "lights and cameras")
    check_count(total["node"], MAX_INSTANCES, "nodes, with those of each <instance_node>")


def _primitive_count(geometry: Element | None) -> int:
    primitives = () if geometry is None else geometry.iterfind("mesh/*")
    return sum(primitive.tag in SURFACES for primitive in primitives) or 1
