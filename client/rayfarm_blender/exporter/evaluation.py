"""Evaluates the scene at render settings.

Blender gives its render dependency graph only to a render engine, so this registers one that draws
nothing. The graph is valid only inside the engine's `render`, where no bake can run.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import bpy

from .context import Export
from .options import ExportError

T = TypeVar("T")
_SIMULATED = {"CLOTH", "DYNAMIC_PAINT", "FLUID", "PARTICLE_SYSTEM", "SOFT_BODY"}


class Graph:
    """The render dependency graph, with a record of what each change of time updated."""

    def __init__(self, engine: Any, depsgraph: Any) -> None:
        self.depsgraph = depsgraph
        self.updated: list[Any] = []  # Original data-blocks, at the last change of time.
        self.reshaped: set[int] = set()  # Original objects' addresses, at any change of time.
        self._engine = engine
        self._note_updates()

    def set_time(self, frame: float) -> None:
        whole = math.floor(frame)
        self._engine.frame_set(whole, frame - whole)
        self._note_updates()

    def _note_updates(self) -> None:
        updates = [(each.id.original, each.is_updated_geometry) for each in self.depsgraph.updates]
        self.updated = [block for block, _ in updates]
        self.reshaped |= {block.as_pointer() for block, is_reshaped in updates if is_reshaped}


class _Engine(bpy.types.RenderEngine):  # type: ignore[misc]
    bl_idname = "RAYFARM_EXPORT"
    bl_label = "rayfarm export"
    callback: Callable[[Graph], None]

    def render(self, depsgraph: Any) -> None:
        _Engine.callback(Graph(self, depsgraph))


class Evaluator:
    """Takes over the scene's render settings, so read them first."""

    def __init__(self, export: Export) -> None:
        self._export, scene = export, export.scene
        self._simulated_until = _simulation_start(scene)
        bpy.utils.register_class(_Engine)
        render = scene.render
        render.engine = _Engine.bl_idname
        render.use_persistent_data = True  # Later frames then evaluate only what changed.
        # The compositor's File Output nodes would write beside the user's file.
        render.use_compositing = render.use_sequencer = False
        render.use_freestyle = render.use_multiview = render.use_border = False
        export.view_layer.use = True
        if self._simulated_until is not None or bpy.data.actions or _has_drivers():
            _show_in_viewport(scene)

    def go_to(self, frame: int, lookahead: int = 0) -> None:
        """Set the scene's frame. Simulations are first run up to `lookahead` frames past it."""
        export = self._export
        with bpy.context.temp_override(scene=export.scene, view_layer=export.view_layer):
            # Only the active graph fills simulations' caches, and animates the original data.
            bpy.context.evaluated_depsgraph_get()
        if self._simulated_until is not None:
            for earlier in range(self._simulated_until, frame + lookahead + 1):
                export.scene.frame_set(earlier)
            self._simulated_until = max(self._simulated_until, frame + lookahead)
        export.scene.frame_set(frame)
        export.frame = frame

    def run(self, function: Callable[[Graph], T]) -> T:
        """Call a function with the graph at the scene's frame."""
        results: list[T] = []
        errors: list[Exception] = []

        def callback(graph: Graph) -> None:
            try:
                results.append(function(graph))
            except Exception as error:  # Blender would only print it.
                errors.append(error)

        _Engine.callback = callback
        export = self._export
        try:
            bpy.ops.render.render(scene=export.scene.name, layer=export.view_layer.name)
        except RuntimeError as error:
            if not results:
                errors.append(ExportError(f"Blender cannot evaluate it: {str(error).strip()}"))
        if errors:
            raise errors[0]
        return results[0]


def is_animated(graph: Graph, scene: Any) -> bool:
    """Test whether anything that renders depends on time."""
    frame = scene.frame_current
    graph.set_time(frame + 1)
    blocks = [b for b in graph.updated if b.id_type not in ("SCENE", "COLLECTION")]
    graph.set_time(frame)
    has_cuts = len({marker.camera for marker in scene.timeline_markers} - {None}) > 1
    has_footage = any(
        each.users and each.source in ("SEQUENCE", "MOVIE") for each in bpy.data.images
    )
    return bool(blocks) or has_cuts or has_footage


def _simulation_start(scene: Any) -> int | None:
    """Return the first frame of the simulations that are not baked, or None if there are none."""
    caches = [scene.rigidbody_world.point_cache] if scene.rigidbody_world else []
    starts = []
    for obj in bpy.data.objects:
        for modifier in obj.modifiers:
            if modifier.type == "PARTICLE_SYSTEM":
                system = modifier.particle_system
                if system.settings.type == "EMITTER" or system.use_hair_dynamics:
                    caches.append(system.point_cache)
                    starts.append(math.floor(system.settings.frame_start))
            elif modifier.type in ("CLOTH", "SOFT_BODY"):
                caches.append(modifier.point_cache)
            elif modifier.type in _SIMULATED:
                starts.append(scene.frame_start)
    nodes = (node for tree in bpy.data.node_groups if tree.users for node in tree.nodes)
    if any(node.bl_idname == "GeometryNodeSimulationOutput" for node in nodes):
        starts.append(scene.frame_start)
    starts += [cache.frame_start for cache in caches if not cache.is_baked]
    return min(starts, default=None)


def _has_drivers() -> bool:
    """Test for drivers on what is read from the original data: materials and their objects."""
    data = bpy.data
    trees = [material.node_tree for material in data.materials if material.node_tree]
    blocks = *trees, *data.node_groups, *data.materials, *data.objects
    return any(block.animation_data and block.animation_data.drivers for block in blocks)


def _show_in_viewport(scene: Any) -> None:
    """Let the active graph evaluate whatever renders."""
    for block in *scene.objects, *scene.collection.children_recursive:
        if block.hide_viewport and not block.hide_render:
            block.hide_viewport = False
    for obj in scene.objects:
        for modifier in obj.modifiers:
            if modifier.type in _SIMULATED and modifier.show_render and not modifier.show_viewport:
                modifier.show_viewport = True
