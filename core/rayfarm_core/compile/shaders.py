"""The tables of shaders, BSDF parameters and textures. A material's fields are packed by name."""

import math
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.assembly.world import Shader, World
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.bsdfs import BSDF_TYPES, DISCARDED_KEY, EMISSIVE_KEY, MAX_PARAMETER_WORDS
from rayfarm_core.kernel.shapes.ray import ALL_RAYS, BACK_FACE_SHIFT, INDIRECT_RAY, SHADOW_RAY
from rayfarm_core.kernel.textures.image import ALL_COLORS, AS_NORMAL, CLAMP, MIRROR, REPEAT, TEXTURE
from rayfarm_core.kernel.textures.shader import (
    ALPHA_TESTED,
    CULL_FOR_ALL,
    CULL_FOR_CAMERA,
    DIFFUSE,
    EMISSIVE,
    EMISSIVE_BACK,
    NEEDS_TANGENT,
    NON_SPECULAR,
    PARAMETERS_OFFSET,
    SHADER,
    SHADOW_CATCHER,
    TEXTURED,
    TRANSMISSIVE,
    UNLIT,
)
from rayfarm_core.resources import Image
from rayfarm_core.scene import Diffuse, Texture

from .energy_tables import EnergyTables
from .struct import Array, KernelStruct

_WRAPS = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}
_HIDDEN_FROM = {"none": 0, "camera": CULL_FOR_CAMERA, "all": CULL_FOR_ALL}
_HIDDEN_FROM["outline"] = CULL_FOR_ALL | INDIRECT_RAY | SHADOW_RAY
_OVERREAD_WORDS = MAX_PARAMETER_WORDS + 8  # Each lane of a batch reads every type's parameters.


class _TextureUse(NamedTuple):
    texture: Texture
    target_offset: int
    channel: int  # As in TEXTURE.
    max_value: float


def _offset(dtype: np.dtype[Any], *path: str) -> int:
    """The word at which a field lies in a struct, or in a struct within it."""
    field, offset = dtype.fields[path[0]][:2]  # type: ignore[index]
    return offset // 4 + (_offset(field, *path[1:]) if path[1:] else 0)


def _uv_rotation(across: Array, up: Array) -> Array:
    """The transpose of a texture's matrix, less its scale, so that tiling leaves slopes alone."""
    lengths = np.maximum(np.sqrt(across * across + up * up), 1e-30)
    return np.column_stack([across / lengths, up / lengths])[:2].ravel()


def _pack_texture(scene: KernelStruct, row: Any, use: _TextureUse, image: Image) -> None:
    texture, texels = use.texture, np.ascontiguousarray(image.texels)
    across, up = np.array(texture.uv_matrix())
    row["texels"], row["matrix"] = scene.keep(texels), [*across, *((0, 0, 1) - up)]
    row["uv_rotation"] = _uv_rotation(across, up)
    row["height"], row["width"], row["channel_bytes"] = *texels.shape[:2], texels.itemsize
    row["wrap"], row["uv_set"] = [_WRAPS[wrap] for wrap in texture.wrap], texture.uv_set
    row["is_nearest"], row["channel"] = texture.filter == "nearest", use.channel
    row["is_srgb"] = use.channel == ALL_COLORS and texels.itemsize < 4
    row["target_offset"], row["max_value"] = use.target_offset, use.max_value


class ShaderTable:
    def __init__(self, world: World) -> None:
        self._images = world.images
        shaders = dict.fromkeys(each.shader for each in world.instance_sets)
        self._indices = {shader: index for index, shader in enumerate(shaders)}
        self.table = aligned_zeros(len(shaders) + 1, SHADER)
        self._textures: list[_TextureUse] = []
        self._parameters: list[Array] = []
        self._energy_tables = EnergyTables()
        with_vertex_alpha = {
            each.shader
            for each in world.instance_sets
            if each.shader.vertex_colors and each.mesh and each.mesh.colors is not None
            if (each.mesh.colors[:, 3] < 1).any()
        }
        for shader, row in zip(shaders, self.table, strict=False):
            self._pack(shader, row, shader in with_vertex_alpha)
        self._flags = self.table["header"]["flags"].tolist()
        self._hidden_from = self.table["hidden_from"].tolist()

    def index(self, shader: Shader) -> int:
        return self._indices[shader]

    def is_light(self, shader: Shader) -> bool:
        return self._flags[self.index(shader)] & (EMISSIVE | UNLIT) == EMISSIVE

    def filtered_rays(self, shader: Shader) -> int:
        """The visibility mask of the hits on this shader that the hit filter may reject."""
        if self._flags[self.index(shader)] & ALPHA_TESTED:
            return ALL_RAYS | ALL_RAYS << BACK_FACE_SHIFT
        return self._hidden_from[self.index(shader)]

    def store(self, scene: KernelStruct, scale: float) -> None:
        """Give the tables to the scene, whose render space has this scale."""
        absorption = np.minimum(self.table["absorption"].astype(float) / scale, 1e30)
        parameters = np.concatenate([*self._parameters, np.zeros(_OVERREAD_WORDS, np.float32)])
        counts = self.table["parameter_count"].astype(np.int64)
        self.table["absorption"] = absorption
        self.table["parameters"] = scene.keep(parameters) + 4 * (counts.cumsum() - counts)
        textures = np.zeros(len(self._textures), TEXTURE)
        for row, use in zip(textures, self._textures, strict=True):
            _pack_texture(scene, row, use, self._images[use.texture.file])
        scene.set(
            shaders=self.table,
            textures=textures,
            energy_tables=self._energy_tables.cells(),
            is_all_diffuse=all(shader.material.type == "diffuse" for shader in self._indices),
            has_absorption=self.table["absorption"].any(),
        )

    def _add_texture(self, texture: Texture, offset: int, channel: int, max_value: float) -> int:
        if channel >= 0 and texture.channel:
            channel = "rgba".index(texture.channel)
        self._textures.append(_TextureUse(texture, offset, channel, max_value))
        return len(self._textures) - 1

    def _input(self, value: Any, offset: int, *, is_color: bool, max_value: float) -> Any:
        """Return a parameter's constant. For a texture that is its scale, which it multiplies."""
        if not isinstance(value, Texture):
            return value
        self._add_texture(value, offset, ALL_COLORS if is_color else 0, max_value)
        return value.scale if is_color else value.scale[0]

    def _pack(self, shader: Shader, row: Array, has_vertex_alpha: bool) -> None:
        material, header = shader.material, row["header"]
        flags = self._pack_opacity(material, row, has_vertex_alpha)
        row["first_texture"], row["vertex_color_offset"] = len(self._textures), -1
        if material.type == "unlit":  # Emission on a black diffuse surface.
            flags |= UNLIT | self._pack_emission(material.color, row, two_sided=True)
            flags |= self._pack_bsdf(Diffuse(color=(0, 0, 0)), row, vertex_colors=False)
            if shader.vertex_colors:
                row["vertex_color_offset"] = _offset(SHADER, "header", "emission")
        else:
            flags |= self._pack_emission(shader.emission, row, two_sided=shader.emits_both_sides)
            flags |= self._pack_bsdf(material, row, vertex_colors=shader.vertex_colors)
            flags |= self._pack_normal_maps(material, row)
        row["texture_count"] = len(self._textures) - row["first_texture"]
        flags |= TEXTURED * bool(row["texture_count"] or row["vertex_color_offset"] >= 0)
        header["flags"] = flags | SHADOW_CATCHER * shader.shadow_catcher
        row["hidden_from"] = _HIDDEN_FROM[shader.culling]
        row["sort_keys"] = (
            EMISSIVE_KEY if flags & EMISSIVE else (header["bsdf_type"], DISCARDED_KEY)
        )

    def _pack_emission(self, emission: Any, row: Array, *, two_sided: bool) -> int:
        row["emission_texture"] = len(self._textures) if isinstance(emission, Texture) else -1
        offset, header = _offset(SHADER, "header", "emission"), row["header"]
        header["emission"] = self._input(emission, offset, is_color=True, max_value=math.inf)
        return EMISSIVE | EMISSIVE_BACK * two_sided if header["emission"].any() else 0

    def _pack_bsdf(self, material: Any, row: Array, *, vertex_colors: bool) -> int:
        bsdf, header = BSDF_TYPES[material.type], row["header"]
        record, fields = np.zeros(1, bsdf.parameters), dict(material)
        for name in bsdf.parameters.names or ():
            offset = PARAMETERS_OFFSET + _offset(bsdf.parameters, name)
            is_color = bool(bsdf.parameters[name].shape)
            max_value = math.inf if name in bsdf.unbounded else 1
            record[name] = self._input(fields[name], offset, is_color=is_color, max_value=max_value)
            fields[name] = record[name][0]
            if vertex_colors and name == bsdf.color:
                row["vertex_color_offset"] = offset
        self._parameters.append(record.view(np.float32))
        row["parameter_count"] = len(self._parameters[-1])

        textured = {name for name, value in material if isinstance(value, Texture)}
        properties = bsdf.properties(fields | {"textured": textured})
        header["bsdf_type"], header["ior"] = list(BSDF_TYPES).index(material.type), properties.ior
        header["specular_probability"] = properties.specular_probability
        row["absorption"] = properties.absorption
        for index, table in enumerate(properties.energy_tables):
            row["energy_tables"][index] = self._energy_tables.start_of(table)
        return (
            NON_SPECULAR * bool(properties.non_specular)
            | TRANSMISSIVE * bool(properties.transmissive)
            | DIFFUSE * bool(properties.diffuse)
        )

    def _pack_normal_maps(self, material: Any, row: Array) -> int:
        base: Any = getattr(material, "normal", None)
        coat: Any = getattr(material, "clearcoat_normal", None)
        if not (base or coat):
            return 0
        for texture, name in (coat, "coat_normal_map"), (base, "normal_map"):
            if texture:
                self._add_texture(texture, _offset(SHADER, name, "texel"), AS_NORMAL, math.inf)
                row[name]["texel"], row[name]["strength"] = 1, texture.scale[0]
        row["normal_uv_set"] = (base or coat).uv_set
        row["coat_normal_uv_set"] = (coat or base).uv_set
        return NEEDS_TANGENT

    def _pack_opacity(self, material: Any, row: Array, has_vertex_alpha: bool) -> int:
        opacity, cutoff = getattr(material, "opacity", 1.0), getattr(material, "alpha_cutoff", None)
        row["alpha_cutoff"], row["opacity_texture"] = -1 if cutoff is None else cutoff, -1
        if isinstance(opacity, Texture):
            row["opacity_texture"] = self._add_texture(opacity, 0, "rgba".index("a"), 1)
        row["header"]["opacity"] = opacity.scale[0] if isinstance(opacity, Texture) else opacity
        varies = isinstance(opacity, Texture) or (has_vertex_alpha and hasattr(material, "opacity"))
        return ALPHA_TESTED * bool(cutoff != 0 and (varies or row["header"]["opacity"] < 1))
