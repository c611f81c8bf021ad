"""COLLADA 1.4 and 1.5, and the dialect of Berkeley's CS184 and CMU's 15-462 path tracers."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.conversion.lights import normalize_exposure
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.collada import effects, geometry
from rayfarm_core.importers.formats.collada.cameras import add_camera
from rayfarm_core.importers.formats.collada.document import (
    ColladaDocument,
    floats,
    image_path,
    name_of,
    number,
    numeric_attribute,
    teaching_block,
)
from rayfarm_core.importers.formats.collada.lights import add_light
from rayfarm_core.importers.formats.collada.size import check_size
from rayfarm_core.importers.limits import MAX_DEPTH, MAX_VALUE
from rayfarm_core.importers.names import node_names
from rayfarm_core.importers.references import Reference
from rayfarm_core.resources import Mesh

_TRANSFORM_SIZES = {"matrix": 16, "translate": 3, "scale": 3, "rotate": 4, "lookat": 9}
_COURSE_Y_UP = {
    "z": np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]),
    "x": np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]]),
}


def references(path: Path) -> Iterator[Reference]:
    names = map(image_path, ColladaDocument(path).root.iter("image"))
    return (Reference("image", name) for name in names if name)


def read(file: SourceFile, builder: ModelBuilder) -> None:
    _ColladaSceneReader(file, builder).read()


class _ColladaSceneReader:
    def __init__(self, file: SourceFile, builder: ModelBuilder) -> None:
        self._document, self._builder = ColladaDocument(file.path), builder
        self._material = cache(
            partial(effects.add_material, self._document, file=file, builder=builder)
        )
        self._meshes = cache(self._read_meshes)
        self._cameras_and_lights: dict[str, list[tuple[Element, tuple[str, ...], Floats]]] = {
            "camera": [],
            "light": [],
        }

    def read(self) -> None:
        document, root = self._document, self._document.root
        unit = self._unit()
        up = root.findtext("asset/up_axis", "").strip().lower().removesuffix("_up")
        up = self._builder.up_axis = up if up in transforms.TO_Y_UP else "y"
        axes = _COURSE_Y_UP if document.is_teaching and up != "y" else transforms.TO_Y_UP
        to_model = np.eye(4)
        to_model[:3, :3] = axes[up] * unit
        use = root.find("scene/instance_visual_scene")
        scene = (
            root.find(".//visual_scene")
            if use is None
            else document.get("visual_scene", use.get("url", ""))
        )
        if scene is None:
            raise AssetError("has no visual scene")
        check_size(document, scene)
        self._visit(scene, to_model, ())
        for kind, add in [("camera", add_camera), ("light", add_light)]:
            for source, names, matrix in self._cameras_and_lights[kind]:
                with self._builder.optional(f'{kind} "{names[-1]}"', "it was left out"):
                    add(self._builder, source, names, matrix, unit, document.is_teaching)
        if not document.is_teaching:  # Blender writes watts where a colour belongs.
            normalize_exposure(self._builder)
        if root.find("library_animations//channel") is not None:
            self._builder.ignore("animations")

    def _unit(self) -> float:
        with self._builder.optional("<unit>", "metres were assumed"):
            unit = numeric_attribute(self._document.root.find("asset/unit"), "meter", 1)
            if not 1 / MAX_VALUE < unit < MAX_VALUE:
                raise AssetError(f"is {unit:g} metres")
            return unit
        return 1

    def _visit(self, node: Element, matrix: Floats, names: tuple[str, ...]) -> None:
        if node.tag == "node":
            names += node_names([name_of(node)])
            transformed = None
            with self._builder.optional(
                f'node "{name_of(node)}"', "it was left out", is_geometry=True
            ):
                transformed = self._node_transform(node, matrix)
            if transformed is None:
                return
            matrix = transformed
        for child in node:
            kind, url = child.tag.removeprefix("instance_"), child.get("url", "#")
            if child.tag == "node":
                self._visit(child, matrix, names)
            elif url.partition("#")[0] and "#" in url:
                self._builder.report_missing(f"the {kind} {url!r}", "is in another file")
            elif kind in ("node", "geometry", "controller"):
                place = f'node "{name_of(node)}"'
                with self._builder.optional(place, "that was left out", is_geometry=True):
                    if kind == "node":
                        self._visit(self._document.get(kind, url), matrix, names)
                    else:
                        self._place(child, matrix, names)
            elif kind in self._cameras_and_lights:
                if (source := self._document.find(kind, url)) is None:
                    self._builder.ignore(f"the {kind} {url!r}, which is not defined")
                else:
                    self._cameras_and_lights[kind].append((source, names or (kind,), matrix))

    def _node_transform(self, node: Element, matrix: Floats) -> Floats:
        for step in node:
            if step.tag in _TRANSFORM_SIZES and len(floats(step)) != _TRANSFORM_SIZES[step.tag]:
                raise AssetError(f"<{step.tag}> needs {_TRANSFORM_SIZES[step.tag]} numbers")
            match step.tag:
                case "matrix":
                    local = transforms.affine(floats(step))
                case "translate":
                    local = transforms.compose(floats(step).reshape(3))
                case "scale":
                    local = transforms.compose(scale=floats(step).reshape(3))
                case "rotate":
                    *axis, degrees = floats(step).reshape(4)
                    local = transforms.rotation_about(axis, degrees)
                case "lookat":
                    eye, target, up = floats(step).reshape(3, 3)
                    local = transforms.facing(eye, target - eye, up)
                case _:
                    if step.tag == "skew":
                        self._builder.ignore("<skew> transforms")
                    continue
            matrix = deterministic_math.matmul(matrix, local)
        if not (abs(matrix) < MAX_VALUE).all():
            raise AssetError("has a transform that is not finite")
        return matrix

    def _place(self, use: Element, matrix: Floats, names: tuple[str, ...]) -> None:
        source, matrix = self._bind_geometry(use.get("url", ""), matrix)
        bound = {
            each.get("symbol"): each.get("target", "") for each in use.iter("instance_material")
        }
        block = teaching_block(source)
        meshes: list[tuple[Mesh | None, str]] = list(self._meshes(source))
        if block is not None and block.tag == "sphere":
            radius = number(block, "radius", 1) * deterministic_math.length(matrix[:3, 0])
            meshes, matrix = [(None, "")], transforms.compose(matrix[:3, 3], scale=abs(radius))
        elif source.find("mesh") is None:
            self._builder.ignore("geometry that is not a mesh, such as splines")
        for mesh, symbol in meshes:
            url = bound.get(symbol) or next(iter(bound.values()), symbol)
            colored = bool(mesh and mesh.colors is not None)
            material = self._material(url) if url else self._builder.default_material(colored)
            if colored:
                self._builder.materials[material]["vertex_colors"] = True
            self._builder.add_part(mesh, material, matrix, names)

    def _bind_geometry(self, url: str, matrix: Floats) -> tuple[Element, Floats]:
        """Return the geometry under a skin or morph controller, and its bind pose's matrix."""
        for _ in range(MAX_DEPTH):
            controller = self._document.find("controller", url)
            if controller is None or self._document.find("geometry", url) is not None:
                break
            self._builder.ignore("skins and morphs, whose meshes keep their bind pose")
            url = next(
                (each.attrib["source"] for each in controller if "source" in each.attrib), ""
            )
            if (bind := controller.find("skin/bind_shape_matrix")) is not None:
                if len(floats(bind)) != _TRANSFORM_SIZES["matrix"]:
                    raise AssetError(f"<{bind.tag}> needs {_TRANSFORM_SIZES['matrix']} numbers")
                matrix = deterministic_math.matmul(matrix, transforms.affine(floats(bind)))
        return self._document.get("geometry", url), matrix

    def _read_meshes(self, source: Element) -> list[tuple[Mesh, str]]:
        mesh = source.find("mesh")
        with error_context(f"geometry {name_of(source)!r}"):
            return (
                []
                if mesh is None
                else list(
                    geometry.read_meshes(self._document, mesh, name_of(source), self._builder)
                )
            )
