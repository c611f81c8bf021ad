"""FBX, binary and text, through ufbx."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.rig import Binding, Rig
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.fbx import animations, library, lights
from rayfarm_core.importers.formats.fbx.cameras import add_camera
from rayfarm_core.importers.formats.fbx.materials import MaterialReader
from rayfarm_core.importers.formats.fbx.meshes import MeshReader
from rayfarm_core.importers.formats.fbx.startup_scene import leftover_nodes
from rayfarm_core.importers.formats.fbx.textures import TextureReader, external_names
from rayfarm_core.importers.limits import MAX_LIGHTS, MAX_PARTS, check_count
from rayfarm_core.importers.names import node_names
from rayfarm_core.importers.parts import ModelPart
from rayfarm_core.importers.references import Reference

_UNSUPPORTED = {
    "nurbs_surfaces": "NURBS surfaces",
    "nurbs_curves": "curves",
    "line_curves": "curves",
    "procedural_geometries": "procedural shapes",
    "cache_deformers": "geometry caches",
    "constraints": "constraints",
}
_DAMAGE = {
    ufbx.WarningType.TRUNCATED_ARRAY,
    ufbx.WarningType.MISSING_GEOMETRY_DATA,
    ufbx.WarningType.INDEX_CLAMPED,
    ufbx.WarningType.BAD_BASE64_CONTENT,
    ufbx.WarningType.UNSUPPORTED_VERSION,
}
_COLLISION_PREFIXES = "UCX_", "UBX_", "USP_", "UCP_"  # Unreal's, which enclose the visible mesh.
_UP_AXES = {ufbx.CoordinateAxis.POSITIVE_X: "x", ufbx.CoordinateAxis.POSITIVE_Z: "z"}
_MAX_SAMPLES = 2_000
_NO_INSTANCES = np.empty((0, 4, 4))


def references(path: Path) -> list[Reference]:
    with library.open_scene(path, ignore_geometry=True, ignore_animation=True) as scene:
        return [Reference("image", name) for name in external_names(scene)]


def read(file: SourceFile, builder: ModelBuilder) -> None:
    with library.open_scene(file.path) as scene:
        for warning in scene.metadata.warnings:
            if warning.type in _DAMAGE:
                builder.warn(f"is damaged or unusual, and may look wrong ({warning.description})")
        for kind, what in _UNSUPPORTED.items():
            builder.ignore_count(len(getattr(scene, kind)), what)
        check_count(len(scene.nodes), MAX_PARTS, "nodes")
        builder.up_axis = _UP_AXES.get(scene.settings.axes.up, "y")
        _FbxSceneReader(scene, file, builder).read()


class _FbxSceneReader:
    def __init__(self, scene: Any, file: SourceFile, builder: ModelBuilder) -> None:
        self._scene, self._builder = scene, builder
        self._graph, self._broken_nodes = animations.read_scene_graph(scene, builder)
        self._matrices = self._graph.to_model({})
        self._materials = MaterialReader(TextureReader(scene, file, builder), builder)
        self._meshes = MeshReader(builder)
        self._bindings: list[Binding] = []

    def read(self) -> None:
        builder, nodes = self._builder, list(self._walk())
        for node, names in nodes:
            if node.mesh:
                with error_context(f'node "{"".join(names[-1:])}"'):
                    self._place(node, names)
        builder.parts = [binding.part for binding in self._bindings if len(binding.part.to_model)]
        builder.ignore_count(len(self._bindings) - len(builder.parts), "shapes scaled to nothing")
        camera_nodes, light_nodes = [], []
        check_count(
            sum(bool(n.camera or n.light) for n, _ in nodes), MAX_LIGHTS, "lights and cameras"
        )
        points = self._sample_points()
        if leftovers := leftover_nodes([node for node, _ in nodes], self._matrices, points):
            builder.ignore("Blender's startup camera, which cuts off the model, and its lamp")
        for node, names in nodes:
            if node.typed_id in leftovers:
                continue
            matrix = self._matrices[node.typed_id]
            # Old exporters add a "Producer" camera for each of their viewports.
            if node.camera and not node.name.startswith("Producer "):
                with builder.optional(f'camera "{node.name}"', "it was left out"):
                    add_camera(builder, node.camera, node.name, matrix)
                    camera_nodes.append(node.typed_id)
            if node.light and node.light.cast_light:
                with builder.optional(f'light "{node.name}"', "it was left out"):
                    lights.add_light(builder, node.light, matrix, names)
                    light_nodes.append(node.typed_id)
        lights.fit_exposure(builder, points)
        if clips := animations.read_clips(self._scene, builder):
            builder.rig = Rig(self._graph, self._bindings, camera_nodes, light_nodes, clips)

    def _sample_points(self) -> Floats:
        """Return some thousands of the model's vertices."""
        parts = self._builder.parts[:: len(self._builder.parts) // _MAX_SAMPLES + 1]
        meshes = [(part.mesh.positions, part.to_model[0]) for part in parts if part.mesh]
        step = sum(len(positions) for positions, _ in meshes) // _MAX_SAMPLES + 1
        placed = (transforms.transform_points(matrix, each[::step]) for each, matrix in meshes)
        return np.concatenate([np.empty((0, 3)), *placed])

    def _walk(self) -> Iterator[tuple[Any, tuple[str, ...]]]:
        """Yield the nodes that are shown, each with the names from the root down to it."""
        all_names = {node.name for node in self._scene.nodes}
        pending: list[tuple[Any, tuple[str, ...]]] = [(self._scene.root_node, ())]
        while pending:
            node, names = pending.pop()
            if node.typed_id in self._broken_nodes:
                continue
            names += node_names([node.name])
            if reason := _why_not_shown(node, all_names):
                self._builder.ignore_count(1, reason)
            else:
                yield node, names
            children = list(node.children)
            if node.attrib_type == ufbx.ElementType.LOD_GROUP:
                self._builder.ignore_count(len(children[1:]), "lower levels of detail")
                del children[1:]
            pending += [(child, names) for child in reversed(children)]

    def _place(self, node: Any, names: tuple[str, ...]) -> None:
        mesh, index = node.mesh, node.typed_id
        skin = animations.read_skin(node)
        weights = animations.rest_weights(mesh)
        # A geometric transform moves the node's own mesh and not its children. A skin includes it.
        offset = None if skin else library.matrix(node.geometry_to_node)[None]
        for slot, shape in self._meshes.shapes(mesh):
            source = node.materials[slot] if slot < len(node.materials) else None
            material = self._materials.name(source, mesh)
            posed = shape.deformed(weights, skin, self._matrices)
            part = ModelPart(posed, _NO_INSTANCES, material, names)
            binding = Binding(part, index, shape, weights, skin, offset)
            part = replace(part, to_model=binding.placed(self._matrices))
            self._bindings.append(replace(binding, part=part))
        check_count(len(self._bindings), MAX_PARTS, "separately placed shapes")


def _why_not_shown(node: Any, all_names: set[str]) -> str | None:
    if not (node.mesh or node.light):
        return None
    if not node.visible:
        return "hidden nodes"
    if node.name.startswith(_COLLISION_PREFIXES):
        return "collision shapes"
    most_detailed = re.sub(r"(?i)(?<=_LOD)\d+$", "0", node.name)
    is_lower = most_detailed != node.name and most_detailed in all_names
    return "lower levels of detail" if is_lower else None
