"""Walks a stage's visible prims. The prims under equal instances are visited once."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pxr import Sdf, Usd, UsdGeom, UsdLux

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.animation.stage.placement import Instances, Placement, extended
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import ResourceError
from rayfarm_core.importers.formats.usd import implicit_shapes, instancers, xforms
from rayfarm_core.importers.formats.usd.composed_size import check_depth
from rayfarm_core.importers.formats.usd.errors import optional_prim
from rayfarm_core.importers.formats.usd.layers import Layers
from rayfarm_core.importers.formats.usd.skeletons import has_joint_weights, inherited_target
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.limits import MAX_INSTANCES, MAX_PARTS, check_count

_CHILDREN = Usd.TraverseInstanceProxies(Usd.PrimIsActive)
_NOT_DRAWN = {"Material", "Shader", "NodeGraph", "GeomSubset", "SkelAnimation", "BlendShape"}
_NOT_SUPPORTED = {"Volume", "GenerativeProcedural", "LightFilter", "PluginLightFilter"}


@dataclass(frozen=True, eq=False)
class Leaf:
    """A shape or a light."""

    prim: Any
    skeleton: Any = None
    color: instancers.Color | None = None  # An instancer's `displayColor` for it.


class Placed(NamedTuple):
    item: "Leaf | Group"
    placement: Placement
    names: tuple[str, ...]


@dataclass(eq=False)
class Group:
    """The content of the stage or of a prototype, in the space of `root`."""

    root: Any
    members: list[Placed] = field(default_factory=list)
    leaf_count: int = 0  # Through all groups within.
    instance_count: int = 0

    def add(self, placed: Placed, copies: int = 1) -> None:
        inner = placed.item if isinstance(placed.item, Group) else Group(None, [], 1, 1)
        if inner.leaf_count:
            self.members.append(placed)
            self.leaf_count += inner.leaf_count
            self.instance_count += inner.instance_count * copies

    def leaves(self, placement: Placement, names: tuple[str, ...] = ()) -> Iterator[Placed]:
        for item, steps, own_names in self.members:
            placed = Placed(item, extended(placement, steps), names + own_names)
            yield from item.leaves(*placed[1:]) if isinstance(item, Group) else [placed]


class _Inherited(NamedTuple):
    placement: Placement = ()
    names: tuple[str, ...] = ()
    purpose: str = "default"
    color: instancers.Color | None = None
    opinions: tuple[Hashable, ...] = ()  # The bindings and primvars that reach into an instance.
    is_shareable: bool = True  # False where a collection or a skeleton makes each instance differ.
    in_skel_root: bool = False
    depth: int = 0


class Traversal:
    def __init__(self, layers: Layers, timeline: Timeline, builder: ModelBuilder) -> None:
        self._layers, self._timeline, self._builder = layers, timeline, builder
        self._groups: dict[tuple[Any, _Inherited], Group] = {}
        self._open_instancers: set[Any] = set()
        self._visits = 0
        self.hidden_purposes: set[str] = set()

    def leaves(self, stage: Any, to_model: np.ndarray) -> list[Placed]:
        group = Group(stage.GetPseudoRoot())
        self._visit_children(group.root, group, _Inherited())
        check_count(group.leaf_count, MAX_PARTS, "separately placed shapes")
        check_count(group.instance_count, MAX_INSTANCES, "instances")
        decoded_size.reserve(group.instance_count * to_model.nbytes)
        return list(group.leaves((to_model[None],)))

    def _visit_children(self, prim: Any, group: Group, state: _Inherited) -> None:
        for child in prim.GetFilteredChildren(_CHILDREN):
            if child.GetSpecifier() == Sdf.SpecifierDef:
                self._visit(child, group, state)

    def _visit(self, prim: Any, group: Group, above: _Inherited) -> None:
        kind, state = prim.GetTypeName(), None
        self._visits += 1
        if self._visits > MAX_INSTANCES:
            raise ResourceError(f"has more prims than the limit of {MAX_INSTANCES:,}")
        check_depth(above.depth)
        if kind in _NOT_DRAWN:
            return
        if prim.HasAuthoredMetadata("clips"):
            self._layers.report_absent_clips(prim)
        with optional_prim(self._builder, prim, is_geometry=True):
            state = self._enter(prim, above)
        if state is None:
            return
        if kind == "PointInstancer":  # What is under it is drawn only as its instances.
            with optional_prim(self._builder, prim, is_geometry=True):
                self._add_instancer(prim, group, state)
            return
        if state.purpose in ("proxy", "guide"):
            self.hidden_purposes.add(state.purpose)
        else:
            with optional_prim(self._builder, prim, is_geometry=True):
                self._add_leaf(prim, group, state)
        if prim.IsInstance() and state.is_shareable:
            inside = state._replace(placement=(), names=())
            key = prim.GetPrototype().GetPath(), inside._replace(depth=0)
            if key not in self._groups:
                self._groups[key] = Group(prim)
                self._visit_children(prim, self._groups[key], inside)
            group.add(Placed(self._groups[key], state.placement, state.names))
        else:
            self._visit_children(prim, group, state)

    def _enter(self, prim: Any, above: _Inherited) -> _Inherited | None:
        """Return what holds for a prim and those under it, or None if it is never visible."""
        timeline, state = self._timeline, above
        if not (shown := xforms.visibility(prim, timeline)):
            return None
        steps, resets = xforms.local_transform(prim, timeline)
        placement = xforms.only_visibility(above.placement) if resets else above.placement
        for name in prim.GetAuthoredPropertyNames():
            if name == "purpose":
                state = state._replace(purpose=timeline.token(prim, name))
            elif re.match("skel:|material:binding:.*collection", name):
                state = state._replace(is_shareable=False)
            elif (
                name.startswith(("primvars:", "material:binding")) and prim.GetTypeName() != "Mesh"
            ):
                state = state._replace(opinions=(*state.opinions, self._opinion(prim, name)))
        return state._replace(
            placement=extended(placement, steps if shown is True else (*steps, shown)),
            names=(*above.names, prim.GetName()),
            in_skel_root=above.in_skel_root or prim.GetTypeName() == "SkelRoot",
            depth=above.depth + 1,
        )

    def _opinion(self, prim: Any, name: str) -> Hashable:
        if relationship := prim.GetRelationship(name):
            return name, *relationship.GetTargets(), relationship.GetMetadata("bindMaterialAs")
        value = prim.GetAttribute(name).Get(self._timeline.time)
        is_long = type(value).__name__.endswith("Array") and len(value) > 4
        return name, prim.GetPath() if is_long else repr(value)

    def _add_leaf(self, prim: Any, group: Group, state: _Inherited) -> None:
        kind, placement = prim.GetTypeName(), state.placement
        if kind == "Points":
            for _, color, instances in instancers.point_spheres(
                prim, self._timeline, self._builder
            ):
                self._add_instances(Leaf(prim, color=color), instances, group, state)
        elif kind == "Mesh" or kind in implicit_shapes.TYPES or is_light(prim):
            skeleton = inherited_target(prim, "skel:skeleton") if state.in_skel_root else None
            if skeleton and has_joint_weights(prim):
                if kind == "Mesh" and skeleton.GetPath().HasPrefix(group.root.GetPath()):
                    steps = xforms.transform_below(group.root, skeleton, self._timeline)
                    placement = extended(steps, xforms.only_visibility(placement))
                else:
                    self._builder.ignore_count(1, "bindings to skeletons that are not a mesh's")
                    skeleton = None
            group.add(Placed(Leaf(prim, skeleton, state.color), placement, state.names))
        elif prim.IsA(UsdGeom.Gprim) or kind in _NOT_SUPPORTED:
            self._builder.ignore_count(1, f"{kind} prims")
        elif kind and prim.GetPrimTypeInfo().GetSchemaType().isUnknown:
            self._builder.ignore_count(1, f"prims of the unknown type {kind}")

    def _add_instancer(self, prim: Any, group: Group, state: _Inherited) -> None:
        if prim in self._open_instancers:
            raise AssetError("is among its own prototypes")
        paths = prim.GetRelationship("prototypes").GetForwardedTargets()
        sets = list(instancers.point_instances(prim, len(paths), self._timeline, self._builder))
        self._open_instancers.add(prim)
        try:
            for index, color, instances in sets:
                prototype = prim.GetStage().GetPrimAtPath(paths[index].GetPrimPath())
                if not prototype:
                    self._builder.leave_out(
                        f"{prim.GetPath()}: its prototype {paths[index]} does not exist",
                        "those instances were left out",
                    )
                    continue
                inside = _Inherited(purpose=state.purpose, color=color or state.color)
                inside = inside._replace(opinions=(paths[index],))
                if (key := (paths[index], inside)) not in self._groups:
                    content = Group(prototype.GetParent())
                    self._visit(prototype, content, inside._replace(depth=state.depth + 1))
                    self._groups[key] = content
                self._add_instances(self._groups[key], instances, group, state)
        finally:
            self._open_instancers.remove(prim)

    def _add_instances(
        self, item: Leaf | Group, instances: Instances, group: Group, state: _Inherited
    ) -> None:
        placement = extended(state.placement, [instances])
        group.add(Placed(item, placement, state.names), instances.chosen.max_length)


def is_light(prim: Any) -> bool:
    return prim.IsA(UsdLux.BoundableLightBase) or prim.IsA(UsdLux.NonboundableLightBase)
