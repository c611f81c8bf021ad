"""glTF 2.0 and GLB."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import lamps
from rayfarm_core.importers.deforming import Deformable
from rayfarm_core.importers.draft import Draft, Json, node_names, unique_name
from rayfarm_core.importers.faults import check_indices, within
from rayfarm_core.importers.files import File
from rayfarm_core.importers.gltf import animations, lights
from rayfarm_core.importers.gltf.document import MESHOPT, Document, extension, pick, read_json
from rayfarm_core.importers.gltf.materials import Materials
from rayfarm_core.importers.gltf.primitives import DRACO, Primitives
from rayfarm_core.importers.model import Part
from rayfarm_core.importers.references import Kind, Reference
from rayfarm_core.importers.rig import Member, Rig

EXTENSIONS = {
    DRACO,
    *MESHOPT,
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_lights_punctual",
    "KHR_materials_clearcoat",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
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
_NOWHERE = np.empty((0, 4, 4))


def references(path: Path) -> Iterator[Reference]:
    root, _ = read_json(path)
    kinds: dict[Kind, str] = {"buffer": "buffers", "image": "images"}
    for kind, key in kinds.items():
        for item in root.get(key, []):
            uri = item.get("uri", "data:")
            if not uri[:5].lower().startswith("data:"):
                yield Reference(kind, uri, int(item.get("byteLength", 0)))


def read(file: File, draft: Draft) -> None:
    document = Document(file, draft.files)
    required = set(document.root.get("extensionsRequired", []))
    for name in sorted(required - EXTENSIONS):
        draft.lack(f"the required extension {name!r}", "is not supported")
    for name in sorted(set(document.root.get("extensionsUsed", [])) - EXTENSIONS - required):
        draft.ignore(f"the extension {name}")
    _SceneReader(document, draft).read()


class _SceneReader:
    def __init__(self, document: Document, draft: Draft) -> None:
        self._document, self._draft = document, draft
        self._materials = Materials(document, draft)
        self._primitives = Primitives(document, draft)
        self._tree = animations.read_tree(document)
        self._matrices = self._tree.to_model({})
        self._skin = cache(partial(animations.read_skin, document))
        self._pieces = cache(self._read_mesh)
        self._members: list[Member] = []

    def read(self) -> None:
        document, draft = self._document, self._draft
        for variant in self._listed("KHR_materials_variants", "variants"):
            draft.variants.append(unique_name(variant["name"], draft.variants))
        camera_nodes, light_nodes = [], []
        for index, node, names in self._walk():
            matrix = self._matrices[index]
            with within(f"nodes[{index}]"):
                if "mesh" in node:
                    self._place(index, node, names)
                if "camera" in node:
                    camera = document.item("cameras", node["camera"])
                    name = node.get("name") or camera.get("name") or f"camera {node['camera']}"
                    lights.add_camera(draft, camera, name, matrix)
                    camera_nodes.append(index)
                if use := extension(node, "KHR_lights_punctual"):
                    light = pick(
                        self._listed("KHR_lights_punctual", "lights"), use["light"], "lights"
                    )
                    lights.add_light(draft, light, matrix)
                    light_nodes.append(index)
        draft.parts = [member.part for member in self._members if len(member.part.to_model)]
        draft.ignore_some(len(self._members) - len(draft.parts), "shapes scaled to nothing")
        lamps.expose_lights(draft)
        if clips := animations.read_clips(document, draft):
            draft.rig = Rig(self._tree, self._members, camera_nodes, light_nodes, clips)

    def _listed(self, name: str, key: str) -> list[Json]:
        return (extension(self._document.root, name) or {}).get(key, [])

    def _walk(self) -> Iterator[tuple[int, Json, tuple[str, ...]]]:
        """The visible nodes of the default scene, each with its ancestors' names and its own."""
        document = self._document
        roots = np.flatnonzero(self._tree.parents < 0).tolist()
        if scenes := document.all("scenes"):
            roots = document.item("scenes", document.root.get("scene", 0)).get("nodes", [])
            self._draft.ignore_some(len(scenes) - 1, "scenes other than the default")
        pending: list[tuple[int, tuple[str, ...]]] = [(root, ()) for root in reversed(roots)]
        seen = set()
        while pending:
            index, names = pending.pop()
            node = document.item("nodes", index)
            if index in seen or not (extension(node, "KHR_node_visibility") or {}).get(
                "visible", 1
            ):
                continue
            seen.add(index)
            name = node.get("name")
            if not name and "mesh" in node:
                name = document.item("meshes", node["mesh"]).get("name") or f"node {index}"
            names += node_names([name or ""])
            yield index, node, names
            pending += [(child, names) for child in reversed(node.get("children", []))]

    def _read_mesh(self, index: int) -> list[tuple[Deformable, str, dict[str, str]]]:
        """Each primitive's shape, its material, and its materials in the variants."""
        pieces = []
        for number, primitive in enumerate(self._document.item("meshes", index)["primitives"]):
            with within(f"meshes[{index}].primitives[{number}]"):
                material = primitive.get("material")
                shape = self._primitives.shape(primitive, self._materials.is_opaque(material))
            if not shape:
                continue
            name_of = partial(self._materials.name, vertex_colors=shape.mesh.colors is not None)
            name, variants = name_of(material), {}
            for mapping in (extension(primitive, "KHR_materials_variants") or {}).get(
                "mappings", []
            ):
                for variant in mapping["variants"]:
                    key = pick(self._draft.variants, variant, "variants")
                    variants[key] = name_of(mapping["material"])
            pieces.append((shape, name, variants))
        return pieces

    def _place(self, index: int, node: Json, names: tuple[str, ...]) -> None:
        mesh = self._document.item("meshes", node["mesh"])
        weights = np.array(node.get("weights", mesh.get("weights", [])), np.float64)
        copies = self._copies(node)
        for shape, material, variants in self._pieces(node["mesh"]):
            skin = None
            if "skin" in node and shape.joints is not None:
                skin = self._skin(node["skin"])
                check_indices(shape.joints, len(skin.joints), "joint")
            part = Part(
                shape.deformed(weights, skin, self._matrices), _NOWHERE, material, names, variants
            )
            member = Member(part, index, shape, weights, skin, copies)
            part = replace(part, to_model=member.placed(self._matrices))
            self._members.append(replace(member, part=part))

    def _copies(self, node: Json) -> np.ndarray | None:
        attributes = (extension(node, "EXT_mesh_gpu_instancing") or {}).get("attributes", {})
        trs = {
            path: self._document.floats(attributes[path.upper()], len(rest)).astype(np.float64)
            for path, rest in animations.REST.items()
            if path.upper() in attributes
        }
        if len({len(values) for values in trs.values()}) > 1:
            raise AssetError("has instance attributes of different lengths")
        return transforms.compose(**trs) if trs else None
