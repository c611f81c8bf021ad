"""Finds the material that is bound to a prim, and converts it for that prim's primvars."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pxr import UsdLux, UsdShade

from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion.materials import color, fraction
from rayfarm_core.importers.formats.usd.errors import optional_prim
from rayfarm_core.importers.formats.usd.instancers import Color
from rayfarm_core.importers.formats.usd.layers import Layers
from rayfarm_core.importers.formats.usd.light_inputs import LightInputs
from rayfarm_core.importers.formats.usd.meshes import VertexData
from rayfarm_core.importers.formats.usd.primvars import default_uv_name, find_primvar, read_primvar
from rayfarm_core.importers.formats.usd.shading_graph import (
    ImageSource,
    PrimvarSource,
    ShadingGraph,
    Signal,
    node_kind,
)
from rayfarm_core.importers.formats.usd.surfaces import DISPLAY_COLOR, SURFACES, Surface
from rayfarm_core.importers.formats.usd.textures import TextureReader, Use
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.limits import MAX_VALUE

_UNBOUNDED = "emission", "specular_color", "iridescence_thickness"
_VERTEX_FIELDS = {"base_color": "color", "opacity": "opacity"}  # What vertex colors multiply.


class BoundMaterial(NamedTuple):
    name: str
    vertex_data: VertexData


def shared_path(prim: Any) -> Any:
    """Return a path that is the same for a prim in each instance of its prototype."""
    return (prim.GetPrimInPrototype() if prim.IsInstanceProxy() else prim).GetPath()


class MaterialReader:
    def __init__(
        self, layers: Layers, textures: TextureReader, timeline: Timeline, builder: ModelBuilder
    ) -> None:
        self._layers, self._textures = layers, textures
        self._timeline, self._builder = timeline, builder
        self._surfaces: dict[Any, Surface | None] = {}
        self._names: dict[Hashable, str] = {}
        self._uses: Counter[str] = Counter()

    def bound(self, prim: Any, subset: Any, display_color: Color | None) -> BoundMaterial:
        """Return the material of a shape or of one of its subsets.

        A primvar with one value becomes a part of the material, so instances share their mesh.
        """
        name, surface = self._bound_surface(subset or prim)
        values, varying = dict[str, Signal](), dict[str, str]()
        for field, signal in surface.inputs.items():
            if isinstance(signal.source, PrimvarSource):
                value = self._primvar_value(prim, signal.source, field, display_color)
                if value is None:
                    varying[_VERTEX_FIELDS[field]] = signal.source.name
                values[field] = signal.with_value(np.ones(4) if value is None else value)
        if prim.HasAPI(UsdLux.LightAPI):
            values["emission"] = Signal.constant(LightInputs(prim, self._timeline).radiance())
        uv_names, uv_sets = self._uv_sets(prim, surface)
        numbers = [each.bias.tobytes() for each in values.values()]
        key = id(surface), *numbers, *varying, *uv_sets.items()
        if key not in self._names:
            surface = replace(surface, inputs=surface.inputs | values)
            self._names[key] = self._add(
                name, surface, uv_sets, "opacity" in varying, bool(varying)
            )
        return BoundMaterial(self._names[key], VertexData(uv_names, **varying))

    def _bound_surface(self, prim: Any) -> tuple[str, Surface]:
        for purpose in UsdShade.Tokens.full, UsdShade.Tokens.preview:
            material, binding = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial(purpose)
            if material:
                if (path := shared_path(material.GetPrim())) not in self._surfaces:
                    self._surfaces[path] = None
                    with optional_prim(self._builder, material.GetPrim(), "displayColor is used"):
                        self._surfaces[path] = self._read_surface(material.GetPrim())
                if surface := self._surfaces[path]:
                    return path.name, surface
            elif binding and (targets := binding.GetTargets()):
                self._builder.warn(
                    f"the material {targets[-1]} does not exist, so displayColor is used"
                )
        return "displayColor", DISPLAY_COLOR

    def _read_surface(self, material: Any) -> Surface | None:
        """Read the MaterialX surface, unless it loses images that the preview surface has."""
        surfaces = []
        for output in "outputs:mtlx:surface", "outputs:surface":
            attribute = material.GetAttribute(output)
            found = UsdShade.Output(attribute).GetValueProducingAttributes() if attribute else []
            if found and (read := SURFACES.get(node_kind(found[0].GetPrim()))):
                graph = ShadingGraph(self._layers, self._timeline)
                surfaces.append(replace(read(graph, found[0].GetPrim()), problems=graph.problems))
        place = f'material "{material.GetName()}"'
        for name in ("displacement", "volume"):
            output = material.GetAttribute(f"outputs:mtlx:{name}")
            if output and output.HasAuthoredConnections():
                self._builder.warn(f"{place}: its {name} shader is not supported")
        if not surfaces:
            self._builder.warn(
                f"{place} has no UsdPreviewSurface or MaterialX surface that is supported, so"
                " displayColor is used"
            )
            return None
        surface = surfaces[0]
        if surface.problems and len(surfaces[-1].images) > len(surface.images):
            self._builder.warn(f"{place}: {surface.problems[0]}, so its preview surface is used")
            surface = surfaces[-1]
        for problem in surface.problems:
            self._builder.warn(f"{place}: {problem}")
        return surface

    def _primvar_value(
        self, prim: Any, source: PrimvarSource, field: str, display_color: Color | None
    ) -> np.ndarray | None:
        """Return a primvar's value on a prim, or None if it must go in the vertex colors."""
        if display_color and source.name == "displayColor":
            return np.array(display_color)
        primvar = None
        with optional_prim(self._builder, prim, "that primvar was left out"):
            primvar = read_primvar(prim, source.name, self._timeline)
        if primvar is None:
            return source.fallback
        if len(primvar.rows) > 1 and not primvar.is_uniform_value:
            if field in _VERTEX_FIELDS and prim.GetTypeName() == "Mesh":
                return None
            self._builder.warn(f"where the {primvar.name} varies, {field} has only its first value")
        value = primvar.values[primvar.rows[0]].astype(np.float64)
        if (abs(value) < MAX_VALUE).all():
            return value
        self._builder.warn(
            f"{prim.GetPath()}: its {primvar.name} is not finite, so it was left out"
        )
        return source.fallback

    def _uv_sets(self, prim: Any, surface: Surface) -> tuple[tuple[str, ...], dict[Any, int]]:
        """Return the primvars that become uv sets, and the set for each name that textures read."""
        wanted = dict.fromkeys(image.primvar for image in surface.images)
        default, names, sets = default_uv_name(prim), list[str](), {}
        for asked in wanted or [None]:
            name = asked if asked and find_primvar(prim, asked) else default
            if name and name not in names:
                names.append(name)
            if asked and name != asked and prim.GetTypeName() == "Mesh":
                instead = f"{name} is used" if name else "it has one color there"
                self._builder.warn(
                    f"a texture reads the primvar {asked}, which a mesh lacks, so {instead}"
                )
            sets[asked] = int(name in names[1:2])
        if len(names) > 2:
            self._builder.warn(f"a mesh has two uv sets at most, so {names[0]} replaces {names[2]}")
        return tuple(names[:2]), sets

    def _add(
        self,
        name: str,
        surface: Surface,
        uv_sets: dict[Any, int],
        has_vertex_alpha: bool,
        vertex_colors: bool,
    ) -> str:
        fields = {
            field: self._value(field, each, uv_sets) for field, each in surface.inputs.items()
        }
        fields = {field: value for field, value in fields.items() if value is not None}
        emission, opacity = fields.pop("emission", 0), fields.get("opacity", 1)
        material: Json = {"type": "principled", **fields, **surface.settings}
        if surface.keeps_reflections and not has_vertex_alpha and _is_fraction(opacity):
            pane = {"type": "glass", "thin": True, "ior": material["ior"]}
            material = {"type": "mix", "a": pane, "b": material | {"opacity": 1}, "factor": opacity}
        self._uses[name] += 1
        return self._builder.add_material(
            name if self._uses[name] == 1 else f"{name}.{self._uses[name]}",
            material,
            emission=emission,
            double_sided=True,
            vertex_colors=vertex_colors,
        )

    def _value(self, field: str, signal: Signal, uv_sets: dict[Any, int]) -> Any:
        """Return a field's value or texture, or None to leave it at its default."""
        is_color = field.endswith("color") or field == "emission"
        use: Use = "normal" if field.endswith("normal") else "color" if is_color else "number"
        if isinstance(signal.source, ImageSource) and signal.scale.any():
            return self._textures.texture(signal, use, uv_sets[signal.source.primvar])
        if use == "normal":
            return None
        value = color(signal.picked(range(3)).bias) if is_color else max(float(signal.bias[0]), 0)
        return value if field in _UNBOUNDED else fraction(value)


def _is_fraction(opacity: Any) -> bool:
    return not isinstance(opacity, dict) and opacity < 1
