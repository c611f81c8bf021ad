"""glTF 2.0 and GLB."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.rig import Binding, Rig
from rayfarm_core.importers.animation.skinning import Deformable
from rayfarm_core.importers.bad_values import bad_rows, first_place, replace_bad_rows
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion.lights import normalize_exposure
from rayfarm_core.importers.errors import check_indices, error_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.gltf import animations
from rayfarm_core.importers.formats.gltf.cameras import add_camera
from rayfarm_core.importers.formats.gltf.document import (
    MESHOPT,
    GltfDocument,
    extension,
    item_at,
    read_json,
)
from rayfarm_core.importers.formats.gltf.lights import add_light
from rayfarm_core.importers.formats.gltf.materials import MaterialReader
from rayfarm_core.importers.formats.gltf.primitives import DRACO, PrimitiveReader
from rayfarm_core.importers.formats.gltf.size import check_size
from rayfarm_core.importers.names import node_names, unique_name
from rayfarm_core.importers.parts import ModelPart
from rayfarm_core.importers.references import Reference, ReferenceKind

EXTENSIONS = {
    DRACO,
    *MESHOPT,
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_basisu",
    "KHR_texture_transform",
    "MSFT_texture_dds",
}
_NO_INSTANCES = np.empty((0, 4, 4))


def references(path: Path) -> Iterator[Reference]:
    root, _ = read_json(path)
    kinds: dict[ReferenceKind, str] = {"buffer": "buffers", "image": "images"}
    for kind, key in kinds.items():
        for item in root.get(key, []):
            uri = item.get("uri", "data:")
            if not uri[:5].lower().startswith("data:"):
                yield Reference(kind, uri, int(item.get("byteLength", 0)))


def read(file: SourceFile, builder: ModelBuilder) -> None:
    document = GltfDocument(file, builder.files)
    required = set(document.root.get("extensionsRequired", []))
    for name in sorted(required - EXTENSIONS):
        builder.report_missing(f"the required extension {name!r}", "is not supported")
    for name in sorted(set(document.root.get("extensionsUsed", [])) - EXTENSIONS - required):
        builder.ignore(f"the extension {name}")
    _GltfSceneReader(document, builder).read()


class _SceneNode(NamedTuple):
    number: int
    node: Json
    names: tuple[str, ...]  # From its root down.
    is_visible: bool


class _GltfSceneReader:
    def __init__(self, document: GltfDocument, builder: ModelBuilder) -> None:
        self._document, self._builder = document, builder
        self._materials = MaterialReader(document, builder)
        self._primitives = PrimitiveReader(document, builder)
        self._graph, self._broken_nodes = animations.read_scene_graph(document, builder)
        self._matrices = self._graph.to_model({})
        self._skin = cache(partial(animations.read_skin, document, builder))
        self._mesh_primitives = cache(self._read_mesh)
        self._bindings: list[Binding] = []

    def read(self) -> None:
        document, builder = self._document, self._builder
        for variant in self._extension_list("KHR_materials_variants", "variants"):
            builder.variants.append(unique_name(variant["name"], builder.variants))
        nodes = list(self._walk())
        check_size(document, [(each.number, each.node) for each in nodes if each.is_visible])
        camera_nodes, light_nodes = [], []
        for index, node, names, is_visible in nodes:
            matrix, place = self._matrices[index], f"nodes[{index}]"
            if "mesh" in node and is_visible:
                with error_context(place):
                    self._place(index, node, names)
            if "camera" in node:  # KHR_node_visibility does not hide cameras.
                with builder.optional(f"{place}, camera {node['camera']}", "it was left out"):
                    camera = document.item("cameras", node["camera"])
                    name = node.get("name") or camera.get("name") or f"camera {node['camera']}"
                    add_camera(builder, camera, name, matrix)
                    camera_nodes.append(index)
            if is_visible and (use := extension(node, "KHR_lights_punctual")):
                with builder.optional(f"{place}, light", "it was left out"):
                    lights = self._extension_list("KHR_lights_punctual", "lights")
                    add_light(builder, item_at(lights, use["light"], "lights"), matrix, names)
                    light_nodes.append(index)
        builder.parts = [binding.part for binding in self._bindings if len(binding.part.to_model)]
        builder.ignore_count(len(self._bindings) - len(builder.parts), "shapes scaled to nothing")
        normalize_exposure(builder)
        if clips := animations.read_clips(document, builder):
            builder.rig = Rig(self._graph, self._bindings, camera_nodes, light_nodes, clips)

    def _extension_list(self, name: str, key: str) -> list[Json]:
        return (extension(self._document.root, name) or {}).get(key, [])

    def _walk(self) -> Iterator[_SceneNode]:
        """Yield the nodes of the default scene, but for those under a broken transform."""
        document = self._document
        roots = np.flatnonzero(self._graph.parents < 0).tolist()
        if scenes := document.all("scenes"):
            roots = document.item("scenes", document.root.get("scene", 0)).get("nodes", [])
            self._builder.ignore_count(len(scenes) - 1, "scenes other than the default")
            roots = animations.existing_nodes(document, self._builder, roots, "the scene")
        pending = [_SceneNode(root, {}, (), True) for root in reversed(roots)]
        seen = set(self._broken_nodes)
        while pending:
            index, _, names, is_visible = pending.pop()
            node = document.item("nodes", index)
            if index in seen:
                continue
            seen.add(index)
            is_visible &= bool((extension(node, "KHR_node_visibility") or {}).get("visible", True))
            if "mesh" in node and not self._has_primitives(index, node):
                del node["mesh"]
            name = node.get("name")
            if not name and "mesh" in node:
                name = document.item("meshes", node["mesh"]).get("name") or f"node {index}"
            names += node_names([name or ""])
            yield _SceneNode(index, node, names, is_visible)
            children = reversed(node.get("children", []))
            pending += [_SceneNode(child, {}, names, is_visible) for child in children]

    def _has_primitives(self, index: int, node: Json) -> bool:
        with self._builder.optional(f"nodes[{index}]", "its mesh was left out", is_geometry=True):
            return bool(self._document.item("meshes", node["mesh"])["primitives"])
        return False

    def _read_mesh(self, index: int) -> list[tuple[Deformable, str, dict[str, str]]]:
        """Return each primitive's shape, its material, and its materials by variant."""
        primitives = []
        for number, primitive in enumerate(self._document.item("meshes", index)["primitives"]):
            place = f"meshes[{index}].primitives[{number}]"
            with error_context(place):
                material = self._materials.existing(primitive.get("material"), place)
                shape = self._primitives.shape(
                    primitive, self._materials.is_opaque(material), place
                )
            if not shape:
                continue
            name_of = partial(self._materials.name, vertex_colors=shape.mesh.colors is not None)
            name, variants = name_of(material), {}
            for mapping in (extension(primitive, "KHR_materials_variants") or {}).get(
                "mappings", []
            ):
                for variant in mapping["variants"]:
                    key = item_at(self._builder.variants, variant, "variants")
                    variants[key] = name_of(mapping["material"])
            primitives.append((shape, name, variants))
        return primitives

    def _place(self, index: int, node: Json, names: tuple[str, ...]) -> None:
        mesh = self._document.item("meshes", node["mesh"])
        weights = np.array(node.get("weights", mesh.get("weights", [])), np.float64)
        weights = replace_bad_rows(self._builder, weights, "a weight", lambda n: f"nodes[{index}]")
        instances = self._instance_matrices(index, node)
        for shape, material, variants in self._mesh_primitives(node["mesh"]):
            skin = None
            if "skin" in node and shape.joints is not None:
                skin = self._skin(node["skin"])
                check_indices(shape.joints, len(skin.joints), "joint")
            part = ModelPart(
                shape.deformed(weights, skin, self._matrices),
                _NO_INSTANCES,
                material,
                names,
                variants,
            )
            binding = Binding(part, index, shape, weights, skin, instances)
            part = replace(part, to_model=binding.placed(self._matrices))
            self._bindings.append(replace(binding, part=part))

    def _instance_matrices(self, index: int, node: Json) -> np.ndarray | None:
        attributes = (extension(node, "EXT_mesh_gpu_instancing") or {}).get("attributes", {})
        trs = {
            path: self._document.floats(attributes[path.upper()], len(rest)).astype(np.float64)
            for path, rest in animations.REST_POSE.items()
            if path.upper() in attributes
        }
        if len({len(values) for values in trs.values()}) > 1:
            raise AssetError("has instance attributes of different lengths")
        if not trs:
            return None
        matrices = transforms.compose(**trs)
        if (bad := bad_rows(matrices)) is not None:
            place = first_place(bad, lambda n: f"nodes[{index}], instance {n}")
            self._builder.leave_out(
                f"{place}: has a transform that is not finite", "it was left out"
            )
            matrices = matrices[~bad]
        return matrices
