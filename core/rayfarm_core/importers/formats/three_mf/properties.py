"""3MF's property groups (base materials, colours, textures, composites and layers) as materials."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lib3mf import BlendMethod, CompositeConstituent, PropertyType, TextureFilter

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import vertices
from rayfarm_core.importers.builder import DEFAULT_MATERIAL, Json, ModelBuilder
from rayfarm_core.importers.conversion.materials import has_alpha
from rayfarm_core.importers.errors import resource_context
from rayfarm_core.importers.names import clean_name

_WRAPS = {0: "repeat", 1: "mirror", 2: "clamp", 3: "clamp"}  # By lib3mf.TextureTileStyle.
_UV_SETS = "uvs", "second_uvs"
_MAX_COLORS_UNDER_TEXTURE = 64  # Each takes a material.

# Some of a mesh's triangles, their material, and the attributes of their corners.
Group = tuple[np.ndarray, str, vertices.Corners]


class _Layer(NamedTuple):
    resource: int
    ids: np.ndarray  # Its property for each of the layered group's properties in use.
    multiplies: bool = False  # Or else it covers the layers below, by its alpha.


class PropertyReader:
    def __init__(self, model: Any, builder: ModelBuilder) -> None:
        self._model, self._builder = model, builder
        self._materials: dict[str, str] = {}
        self._textures: dict[int, Json | None] = {}

    def split(self, properties: np.ndarray) -> Iterator[Group]:
        """Group triangles by material. Each row is a resource, then a property for each corner."""
        numbers = np.arange(len(properties))
        for resource, members in vertices.groups(properties[:, 0]):
            if not resource:
                yield numbers[members], self._builder.default_material(), {}
                continue
            ids, rows = np.unique(properties[members, 1:].ravel(), return_inverse=True)
            for chosen, material, tables in self._split_group(resource, ids, rows[::3]):
                corners = rows.reshape(-1, 3)[chosen].ravel()
                attributes = {name: (table, corners) for name, table in tables.items()}
                yield numbers[members][chosen], material, attributes

    def _split_group(
        self, resource: int, ids: np.ndarray, first_corners: np.ndarray
    ) -> Iterator[tuple[np.ndarray | slice, str, dict[str, np.ndarray]]]:
        """Yield triangles, their material, and tables of attributes with a row for each id."""
        if self._kind(resource) == PropertyType.BaseMaterial:
            for row, chosen in vertices.groups(first_corners):
                yield chosen, self._base_material(resource, int(ids[row])), {}
            return
        layers = self._layers(resource, ids)
        name = f"group {self._model.GetResourceByID(resource).GetModelResourceID()}"
        textured = [each for each in layers if self._kind(each.resource) == PropertyType.TexCoord]
        if not textured:
            material = self._material(name, {"type": "diffuse", "color": 1}, vertex_colors=True)
            yield slice(None), material, {"colors": self._blended_colors(layers)}
            return
        if len(textured) > len(_UV_SETS):
            self._builder.ignore("layers of texture beyond the second")
        tables = dict(zip(_UV_SETS, map(self._uvs, textured), strict=False))
        plain = [each.ids for each in layers if not any(each is other for other in textured)]
        _, examples, variant = np.unique(
            np.column_stack([np.zeros_like(ids), *plain]), True, True, axis=0
        )
        if len(examples) > _MAX_COLORS_UNDER_TEXTURE:
            self._builder.warn(f"{name} has too many colours with a texture, so the first is used")
            variant = np.zeros_like(variant)
        for index, chosen in vertices.groups(variant.ravel()[first_corners]):
            color = self._layered_texture(layers, examples[index])
            yield chosen, self._material(name, {"type": "diffuse", "color": color}), tables

    def _kind(self, resource: int) -> int:
        return self._model.GetPropertyTypeByID(resource)

    def _layers(self, resource: int, ids: np.ndarray) -> list[_Layer]:
        if self._kind(resource) != PropertyType.Multi:
            return [_Layer(resource, ids)]
        group = self._model.GetMultiPropertyGroupByID(resource)
        sources = [group.GetLayer(index) for index in range(group.GetLayerCount())]
        room = [0] * len(sources)  # Without a buffer, lib3mf 2.5's query of the size fails.
        table = [group.GetMultiProperty(each, room) for each in ids.tolist()]
        if not sources or any(len(row) != len(sources) for row in table):
            raise AssetError("has <multiproperties> whose entries do not match its layers")
        return [
            _Layer(source.ResourceID, column, source.TheBlendMethod == BlendMethod.Multiply)
            for source, column in zip(sources, np.array(table).T, strict=True)
        ]

    def _base_material(self, resource: int, index: int) -> str:
        *color, alpha = self._colors(resource, [index])[0].tolist()
        material: Json = {"type": "diffuse", "color": color}
        if 0 < alpha < 1:  # Some programs write an alpha of 0 for an opaque material.
            material = {"type": "principled", "base_color": color, "opacity": alpha}
        name = self._model.GetBaseMaterialGroupByID(resource).GetName(index)
        return self._material(name, material)

    def _material(self, name: str, material: Json, **fields: Any) -> str:
        key = json.dumps([name, material])
        if key not in self._materials:
            self._materials[key] = self._builder.add_material(name, material, **fields)
        return self._materials[key]

    def _colors(self, resource: int, ids: list[int]) -> Floats:
        """Return linear RGBA for each property."""
        kind = self._kind(resource)
        if kind == PropertyType.Composite:
            group = self._model.GetCompositeMaterialsByID(resource)
            materials = group.GetBaseMaterialGroup()
            base = materials.GetUniqueResourceID()
            room = [CompositeConstituent()] * materials.GetCount()
            return np.array([self._mixture(base, group.GetComposite(each, room)) for each in ids])
        if kind == PropertyType.BaseMaterial:
            color_of = self._model.GetBaseMaterialGroupByID(resource).GetDisplayColor
        else:
            color_of = self._model.GetColorGroupByID(resource).GetColor
        stored = np.frombuffer(b"".join(bytes(color_of(each)) for each in ids), np.uint8)
        return vertices.linear_colors(stored.reshape(-1, 4), 255).astype(np.float64)

    def _mixture(self, base: int, constituents: list[Any]) -> Floats:
        if not constituents:
            raise AssetError("has a <composite> of no materials")
        ratios = np.clip([each.MixingRatio for each in constituents], 0, 1)
        ratios = ratios if ratios.any() else np.ones_like(ratios)
        colors = self._colors(base, [each.PropertyID for each in constituents])
        return (colors * ratios[:, None]).sum(axis=0) / ratios.sum()

    def _blended_colors(self, layers: list[_Layer]) -> Floats:
        """Blend layers of plain colour. The lowest is opaque, whatever its alpha."""
        result = self._colors(layers[0].resource, layers[0].ids.tolist())
        for layer in layers[1:]:
            above = self._colors(layer.resource, layer.ids.tolist())
            result = (
                result * above if layer.multiplies else result + above[:, 3:] * (above - result)
            )
        result[:, 3] = 1
        return result

    def _layered_texture(self, layers: list[_Layer], row: int) -> Any:
        result: Any = None
        uv_set = 0
        for layer in layers:
            above: Any
            if self._kind(layer.resource) == PropertyType.TexCoord:
                texture, uv_set = self._texture(layer.resource), uv_set + 1
                if not texture or uv_set > len(_UV_SETS):
                    continue
                above = texture | {"uv_set": uv_set - 1}
                is_masked = has_alpha(self._builder.images[texture["file"]])
                alpha = above | {"channel": "a"} if is_masked else 1
            else:
                *above, alpha = self._colors(layer.resource, [int(layer.ids[row])])[0].tolist()
            if result is not None and layer.multiplies:
                result = {"type": "multiply", "a": result, "b": above}
            elif result is not None and alpha != 1:
                result = {"type": "mix", "a": result, "b": above, "factor": alpha}
            else:
                result = above
        return DEFAULT_MATERIAL["color"] if result is None else result

    def _uvs(self, layer: _Layer) -> Floats:
        group = self._model.GetTexture2DGroupByID(layer.resource)
        stored = b"".join(bytes(group.GetTex2Coord(each)) for each in layer.ids.tolist())
        return np.frombuffer(stored, np.float64).reshape(-1, 2)

    def _texture(self, resource: int) -> Json | None:
        if self._builder.wants_textures and resource not in self._textures:
            source = self._model.GetTexture2DGroupByID(resource).GetTexture2D()
            attachment = source.GetAttachment()
            with (
                tempfile.TemporaryDirectory() as folder,
                resource_context(clean_name(attachment.GetPath())),
            ):
                path = Path(folder, "texture")
                attachment.WriteToFile(str(path))  # Its buffer would be a list of Python integers.
                image = self._builder.embedded_image(path.read_bytes())
            is_nearest = source.GetFilter() == TextureFilter.Nearest
            self._textures[resource] = {
                "file": image.key,
                "wrap": [_WRAPS[style] for style in source.GetTileStyleUV()],
                "filter": "nearest" if is_nearest else "bilinear",
            }
        return self._textures.get(resource)
