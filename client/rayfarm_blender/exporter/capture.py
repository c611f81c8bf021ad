"""Walks the dependency graph at a frame, and keeps what is placed where."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np

from . import shading
from .cameras import convert_camera
from .context import TO_Y_UP, Array, Export
from .evaluation import Graph
from .instance_values import InstanceTable
from .instances import InstanceId, instancer_name, instances_of, places_collection, to_array
from .lights import convert_light
from .options import Json
from .shading.substitutions import InstanceValues
from .shapes import Shape, copy_shape, hair_modifiers, read_positions
from .shutter import Shutter
from .visibility import visibility_fields

# Text, metaballs and legacy curves are absent: the graph lists their meshes as instances.
_LAYER_SWITCHES = {"MESH": "use_solid", "POINTCLOUD": "use_solid", "CURVES": "use_strand"}

Identity = tuple[str, str, str, int]  # The instancer's name, the object's, its kind, and a count.


@dataclass(eq=False)
class Source:
    """One thing that an object places, with all its instances."""

    identity: Identity  # The same in every frame.
    obj: Any  # The original.
    shape: Shape | None = None
    modifier_name: str | None = None  # Of particle hair.
    materials: tuple[Any, ...] = ()
    volumes: Callable[[], list[Json]] = list  # It may bake, so it is called outside the render.
    fields: Json = field(default_factory=dict)  # Its visibility.
    has_blur: bool = False
    variant: int = 0  # Instances with different `values` are different variants.
    values: InstanceValues = ()  # What materials read from the instances, and not the object.
    matrices: Array = field(default_factory=lambda: np.zeros(0))  # (times, instances, 4, 4)


@dataclass(eq=False)
class CapturedFrame:
    cameras: list[Json]  # At each of the shutter's times. It is empty without a camera.
    sources: list[Source] = field(default_factory=list)
    lights: dict[Identity, Json] = field(default_factory=dict)


@dataclass(eq=False)
class _Group:
    """The instances of one object's data by one instancer, or by like ones."""

    sources: list[Source]
    ids: list[InstanceId] = field(default_factory=list)
    matrices: list[Any] = field(default_factory=list)
    table: InstanceTable | None = None  # Only if a material reads from the instances.


class Capturer:
    def __init__(self, export: Export, shutter: Shutter, has_camera: bool) -> None:
        self._export, self._shutter, self._has_camera = export, shutter, has_camera
        self._shapes: dict[tuple[int, str | None], Shape] = {}  # By the evaluated data's address.
        self._unused: list[Shape] = []
        self._previous: CapturedFrame | None = None
        self._reshaped: set[int] = set()  # Objects whose cached shapes may be out of date.

    def capture(self, graph: Graph) -> CapturedFrame:
        export = self._export
        camera = export.scene.camera if self._has_camera else None  # Markers change it with time.
        times = self._shutter.times(export.frame + self._shutter.delay)
        middle = len(times) // 2
        is_stale = any(shape.is_stale for shape in self._shapes.values())
        previous = None if is_stale or _moves_objects(graph) else self._previous
        if self._shutter.delay:
            graph.set_time(times[middle])
        captured = replace(previous, cameras=[]) if previous else CapturedFrame([])
        groups = [] if previous else self._walk(graph, captured)
        cameras, samples = {}, {}
        for index in sorted(range(len(times)), key=lambda index: index != middle):
            if index != middle:
                graph.reshaped.clear()
                graph.set_time(times[index])
                if groups and _moves_objects(graph):
                    samples[index] = _sample_motion(graph, groups)
            if camera:
                cameras[index] = convert_camera(export, camera, graph.depsgraph)
        captured.cameras = [cameras[index] for index in sorted(cameras)]
        for group in groups:
            self._finish(group, [samples.get(index) for index in range(len(times))], times)
            captured.sources += _variants(group)
        self._previous, self._reshaped = captured, graph.reshaped if samples else set()
        return captured

    def free_unused_meshes(self) -> None:
        """Call it outside the render, where removing data-blocks is safe."""
        if meshes := [shape.mesh for shape in self._unused if shape.mesh]:
            bpy.data.batch_remove(meshes)
        self._unused = []

    def _walk(self, graph: Graph, captured: CapturedFrame) -> list[_Group]:
        self._export.instance_values = {}  # Or volumes would read those of the previous frame.
        self._reshaped |= graph.reshaped
        cached, self._shapes = self._shapes, {}
        groups: dict[Hashable, _Group] = {}
        counts: Counter[tuple[str, ...]] = Counter()

        instancers: dict[int, Hashable] = {0: None}

        def identify(instance: Any, kind: str) -> Identity:
            names = instancer_name(instance), instance.object.name_full, kind
            counts[names] += 1
            return *names, counts[names]

        for instance, instance_id in instances_of(graph.depsgraph):
            obj = instance.object
            if obj.type == "LIGHT":
                identity = identify(instance, "LIGHT")
                if light := convert_light(self._export, instance):
                    captured.lights[identity] = light
                continue
            if instance_id[0] not in instancers:
                instancers[instance_id[0]] = self._instancer_key(instance.parent)
            key = instancers[instance_id[0]], instance_id[1], obj.data.as_pointer()
            if (group := groups.get(key)) is None:
                group = groups[key] = _Group(list(self._sources(instance, identify, cached)))
                if instance.is_instance:
                    materials = [each for source in group.sources for each in source.materials]
                    table = InstanceTable(self._export, materials)
                    group.table = table if table.inputs else None
            if group.table:
                group.table.add(instance)
            group.ids.append(instance_id)
            group.matrices.append(instance.matrix_world.copy())
        kept = set(self._shapes.values())
        self._unused += [shape for shape in cached.values() if shape not in kept]
        return [group for group in groups.values() if group.sources]

    def _instancer_key(self, instancer: Any) -> Hashable:
        """Return a key that is equal for empties that place a collection with equal switches."""
        if not places_collection(instancer):
            return instancer.original.as_pointer()
        fields = visibility_fields(self._export, instancer, instancer)
        return (
            instancer.instance_collection.name_full,
            repr(fields),
            instancer.cycles.use_motion_blur,
        )

    def _sources(self, instance: Any, identify: Any, cached: dict[Any, Shape]) -> Iterator[Source]:
        export, obj, layer = self._export, instance.object, self._export.view_layer
        if obj.type in ("GPENCIL", "GREASEPENCIL"):
            export.warn(obj.original, "Grease Pencil is left out")
            return
        instancer = instance.parent if instance.is_instance else obj
        override, switch = layer.material_override, _LAYER_SWITCHES.get(obj.type)
        slots = [slot.material and slot.material.original for slot in obj.material_slots]

        def source(kind: str, **content: Any) -> Source:
            return Source(
                identify(instance, kind),
                obj.original,
                materials=tuple(override or material for material in slots or [None]),
                fields=visibility_fields(export, obj, instancer),
                has_blur=obj.cycles.use_motion_blur and instancer.cycles.use_motion_blur,
                **content,
            )

        if instance.show_self and (obj.type == "VOLUME" or _is_smoke_domain(obj)):
            if layer.use_volumes:
                yield source("VOLUME", volumes=shading.export_volume(export, obj))
        elif instance.show_self and switch and getattr(layer, switch):
            yield source(obj.type, shape=self._shape(obj, None, cached))
        if instance.show_particles and obj.type == "MESH" and layer.use_strand:
            for name in [modifier.name for modifier in hair_modifiers(obj)]:
                yield source(name, shape=self._shape(obj, name, cached), modifier_name=name)

    def _shape(self, obj: Any, modifier_name: str | None, cached: dict[Any, Shape]) -> Shape:
        key = obj.data.as_pointer(), modifier_name
        if key not in self._shapes:
            is_reshaped = obj.original.as_pointer() in self._reshaped
            is_current = key in cached and not (is_reshaped or cached[key].is_stale)
            self._shapes[key] = cached[key] if is_current else copy_shape(obj, modifier_name)
        return self._shapes[key]

    def _finish(self, group: _Group, samples: list["_Sample | None"], times: list[float]) -> None:
        """Give the group's sources their matrices, and their shapes' offsets, over the shutter."""
        still = to_array(group.matrices)
        matrices = still[None]
        if any(samples) and group.sources[0].has_blur:
            matrices = np.stack([each.matrices_of(group) if each else still for each in samples])
            matrices = matrices[:1] if (matrices == still).all() else matrices
        for source in group.sources:
            source.matrices = TO_Y_UP @ matrices
            is_blurred = source.has_blur and source.obj.cycles.use_deform_motion and len(times) > 1
            if source.shape and is_blurred and not source.shape.offsets:
                offsets = self._offsets(source, samples, times)
                source.shape.offsets = offsets if any(each.any() for each in offsets) else []

    def _offsets(
        self, source: Source, samples: list["_Sample | None"], times: list[float]
    ) -> list[Array]:
        shape = source.shape
        assert shape
        if shape.velocities is not None:
            middle, fps = times[len(times) // 2], self._export.fps
            return [shape.velocities * np.float32((time - middle) / fps) for time in times]
        if not any(each and shape in each.positions for each in samples):
            return []
        still = shape.positions
        moved = [each.positions.get(shape, still) if each else still for each in samples]
        # As in Cycles, a shape whose number of points changes is not blurred.
        is_comparable = all(each.shape == still.shape for each in moved)
        return [each - still for each in moved] if is_comparable else []


def _variants(group: _Group) -> list[Source]:
    if group.table is None:
        return group.sources
    return [
        replace(source, variant=variant, values=values, matrices=source.matrices[:, indices])
        for variant, values, indices in group.table.variants()
        for source in group.sources
    ]


@dataclass(eq=False)
class _Sample:
    """The scene at one time of the shutter."""

    matrices: dict[InstanceId, Any] = field(default_factory=dict)
    positions: dict[Shape, Array] = field(default_factory=dict)

    def matrices_of(self, group: _Group) -> Array:
        """An instance that does not exist at this time stays where it is at the frame."""
        return to_array(list(map(self.matrices.get, group.ids, group.matrices)))


def _sample_motion(graph: Graph, groups: list[_Group]) -> _Sample:
    sample = _Sample()
    deforming = {
        group.ids[0]: group
        for group in groups
        if group.sources[0].obj.as_pointer() in graph.reshaped
    }
    for instance, instance_id in instances_of(graph.depsgraph):
        sample.matrices[instance_id] = instance.matrix_world.copy()
        for source in deforming[instance_id].sources if instance_id in deforming else ():
            is_same_kind = source.modifier_name or source.identity[2] == instance.object.type
            if source.shape and is_same_kind:
                positions = read_positions(instance.object, source.modifier_name)
                sample.positions[source.shape] = positions
    return sample


def _moves_objects(graph: Graph) -> bool:
    """Test whether the last change of time may have changed more than the camera."""
    return any(
        block.type != "CAMERA" and (block.type != "EMPTY" or block.instance_type != "NONE")
        if block.id_type == "OBJECT"
        else block.id_type not in ("ACTION", "CAMERA", "COLLECTION", "SCENE", "WORLD")
        for block in graph.updated
    )


def _is_smoke_domain(obj: Any) -> bool:
    return any(
        modifier.type == "FLUID"
        and modifier.show_render
        and modifier.fluid_type == "DOMAIN"
        and modifier.domain_settings.domain_type == "GAS"
        for modifier in obj.modifiers
    )
