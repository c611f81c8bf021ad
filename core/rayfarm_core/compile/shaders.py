"""The tables of shaders, BSDF parameters and textures. A material's fields are packed by name."""

import dataclasses
import math
from typing import Any

import numpy as np

from rayfarm_core.assembly.world import Shader, World
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.bsdfs import BSDF_TYPES, DISCARDED_KEY, EMISSIVE_KEY, MAX_PARAMETER_WORDS
from rayfarm_core.kernel.bsdfs.interface import BSDFProperties
from rayfarm_core.kernel.integrators.see_through import MAX_POLISHED_ROUGHNESS
from rayfarm_core.kernel.shapes.ray import ALL_RAYS, BACK_FACE_SHIFT
from rayfarm_core.kernel.textures.image import ALL_COLORS, AS_NORMAL
from rayfarm_core.kernel.textures.shader import (
    ALPHA_TESTED,
    DIFFUSE,
    EMISSIVE,
    EMISSIVE_BACK,
    GLOSSY_CASTER,
    HOLDOUT,
    INVISIBLE,
    NEEDS_TANGENT,
    NON_SPECULAR,
    PARAMETERS_OFFSET,
    POLISHED,
    SHADER,
    SHADOW_CATCHER,
    SUBSURFACE,
    TAKES_PHOTONS,
    TEXTURED,
    THIN_TRANSPARENT,
    TRANSMISSIVE,
    UNLIT,
)
from rayfarm_core.scene import Diffuse, Mix, Texture, Unlit
from rayfarm_core.scene.materials import mixed_materials
from rayfarm_core.scene.textures import BaseTexture

from .casters import caustic_flags
from .energy_tables import EnergyTables
from .light_groups import light_group_flags
from .struct import Array, KernelStruct
from .texture_programs import ProgramTable, ShaderPrograms, has_holes, product
from .textures import ALPHA, RED, TextureTable
from .visibility import pack_visibility, transparency_flags

_ALONG_TANGENT = 1, 0.5, 0.5  # As a texel of a normal map.
_OVERREAD_WORDS = MAX_PARAMETER_WORDS + 8  # Each lane of a batch reads every type's parameters.


def _offset(dtype: np.dtype[Any], *path: str) -> int:
    """The word at which a field lies in a struct, or in a struct within it."""
    field, offset = dtype.fields[path[0]][:2]  # type: ignore[index]
    return offset // 4 + (_offset(field, *path[1:]) if path[1:] else 0)


def _append_sides(shaders: list[Shader]) -> dict[int, int]:
    """Append a shader for each side of each mix. Return where each mix's first side lies."""
    first_sides = {}
    for index, shader in enumerate(shaders):
        if isinstance(shader.material, Mix):
            first_sides[index] = len(shaders)
            shaders += [dataclasses.replace(shader, material=s) for s in shader.material.sides]
    return first_sides


class ShaderTable:
    parameter_words_read = _OVERREAD_WORDS

    def __init__(self, world: World) -> None:
        shaders = list(dict.fromkeys(each.shader for each in world.instance_sets))
        self._indices = {shader: index for index, shader in enumerate(shaders)}
        first_sides = self._first_sides = _append_sides(shaders)
        self.table = aligned_zeros(len(shaders) + 1, SHADER)
        self._textures = TextureTable(world.images)
        self._expressions = ProgramTable(self._textures)
        self._programs: list[ShaderPrograms] = []  # The last is of the row that is being packed.
        self._parameters: list[Array] = []
        self.properties: dict[int, BSDFProperties] = {}  # By row.
        self._energy_tables = EnergyTables()
        self._has_optional_lobes = False
        self._every_gloss_casts = vars(world.render.integrator).get("caustics") is True
        with_vertex_alpha = {
            each.shader
            for each in world.instance_sets
            if each.shader.vertex_colors and each.mesh and each.mesh.colors is not None
            if (each.mesh.colors[:, 3] < 1).any()
        }
        for shader, row in zip(shaders, self.table, strict=False):
            self._programs.append(ShaderPrograms())
            self._pack(shader, row, shader in with_vertex_alpha)
        for index, first_side in reversed(first_sides.items()):
            self._pack_mix(index, shaders[index].material, first_side)
        for index, first_side in first_sides.items():
            self._pass_to_sides(index, first_side)
        for shader, row in zip(shaders, self.table, strict=False):
            pack_visibility(shader, row)
            row["header"]["flags"] |= light_group_flags(world, shader.light_group)
        self.has_varying_emission = self.table["emission_texture"] >= 0
        self.has_varying_emission[:-1] |= np.array([bool(p.emission) for p in self._programs], bool)
        self._flags = self.table["header"]["flags"].tolist()
        self._hidden_from = self.table["hidden_from"].tolist()

    def index(self, shader: Shader) -> int:
        return self._indices[shader]

    def has(self, shader: Shader, flag: int) -> bool:
        return bool(self._flags[self.index(shader)] & flag)

    def any_has(self, flag: int) -> bool:
        return any(flags & flag for flags in self._flags)

    def is_light(self, shader: Shader) -> bool:
        return self._flags[self.index(shader)] & (EMISSIVE | UNLIT) == EMISSIVE

    def emission_varies(self, shader: Shader) -> bool:
        return bool(self.has_varying_emission[self.index(shader)])

    def solid_rows(self, row: int) -> list[int]:
        """List the rows that bound a solid: this one, or those among the sides of a mix."""
        if (first := self._first_sides.get(row)) is not None:
            return [*self.solid_rows(first), *self.solid_rows(first + 1)]
        return [row] if self.properties[row].is_solid else []

    def is_alpha_tested(self, shader: Shader) -> bool:
        return bool(self._flags[self.index(shader)] & ALPHA_TESTED)

    def filtered_rays(self, shader: Shader) -> int:
        """The visibility mask of the hits on this shader that the hit filter may reject."""
        if self.is_alpha_tested(shader):
            return ALL_RAYS | ALL_RAYS << BACK_FACE_SHIFT
        return self._hidden_from[self.index(shader)]

    def store(self, scene: KernelStruct, scale: float) -> None:
        """Give the tables to the scene, whose render space has this scale."""
        absorption = np.minimum(self.table["absorption"].astype(float) / scale, 1e30)
        parameters = np.concatenate([*self._parameters, np.zeros(_OVERREAD_WORDS, np.float32)])
        counts = self.table["parameter_count"].astype(np.int64)
        self.table["absorption"] = absorption
        self.table["parameters"] = scene.keep(parameters) + 4 * (counts.cumsum() - counts)
        self.table["programs"][:-1] = self._expressions.store(scene, self._programs, scale)
        self._textures.store(scene)
        scene.set(
            shaders=self.table,
            energy_tables=self._energy_tables.cells(),
            last_energy_slice=self._energy_tables.last_slice(),
            has_optional_lobes=self._has_optional_lobes,
            is_all_diffuse=all(shader.material.type == "diffuse" for shader in self._indices),
            geometry={"has_alpha_test": (self.table["header"]["flags"] & ALPHA_TESTED).any()},
            has_transparent_shadows=self.table["crossing"].any(),
            has_holdouts=any(shader.holdout for shader in self._indices),
            has_media=self.table["absorption"].any(),
        )

    def _input(self, value: Any, offset: int, *, is_color: bool, max_value: float) -> Any:
        """Return a parameter's constant. A texture multiplies it; an image's is its scale."""
        if not isinstance(value, BaseTexture):
            return value
        channel = ALL_COLORS if is_color else RED
        if isinstance(value, Texture):
            self._textures.add(value, offset, channel, max_value)
            return value.scale if is_color else value.scale[0]
        nodes = self._expressions.expression(value, channel)
        self._programs[-1].inputs.append((nodes, offset, 3 if is_color else 1, max_value))
        return np.sign(value.bound) if is_color else 1

    def _pack(self, shader: Shader, row: Array, has_vertex_alpha: bool) -> None:
        material, header = shader.material, row["header"]
        flags = self._pack_opacity(material, row, has_vertex_alpha)
        row["first_texture"], row["vertex_color_offset"] = len(self._textures), -1
        if material.type == "unlit":  # Emission on a black diffuse surface.
            flags |= UNLIT | self._pack_emission(material.color, row, two_sided=True)
            flags |= self._pack_bsdf(Diffuse(color=(0, 0, 0)), row, vertex_colors=False)
            if shader.vertex_colors:
                row["vertex_color_offset"] = _offset(SHADER, "header", "emission")
        elif material.type == "invisible":
            flags |= INVISIBLE | THIN_TRANSPARENT
            flags |= self._pack_emission(shader.emission, row, two_sided=shader.emits_both_sides)
            flags |= self._pack_bsdf(Diffuse(color=(0, 0, 0)), row, vertex_colors=False)
        elif isinstance(material, Mix):  # Only light sampling and the hit filter read this row.
            flags |= self._pack_emission(shader.emission, row, two_sided=shader.emits_both_sides)
            self._pack_bsdf(Diffuse(), row, vertex_colors=False)
        else:
            flags |= self._pack_emission(shader.emission, row, two_sided=shader.emits_both_sides)
            flags |= self._pack_bsdf(material, row, vertex_colors=shader.vertex_colors)
            flags |= self._pack_normal_maps(material, row)
            self._pack_bump(material)
            properties = self.properties[len(self._parameters) - 1]
            flags |= transparency_flags(shader, properties)
            flags |= caustic_flags(shader, properties, every_gloss=self._every_gloss_casts)
        row["texture_count"] = len(self._textures) - row["first_texture"]
        flags |= TEXTURED * bool(row["texture_count"] or row["vertex_color_offset"] >= 0)
        flags |= TEXTURED * self._programs[-1].runs_at_hits
        header["flags"] = flags | SHADOW_CATCHER * shader.shadow_catcher | HOLDOUT * shader.holdout
        row["sort_keys"] = (
            EMISSIVE_KEY if flags & (EMISSIVE | INVISIBLE) else (header["bsdf_type"], DISCARDED_KEY)
        )

    def _pack_emission(self, emission: Any, row: Array, *, two_sided: bool) -> int:
        row["emission_texture"] = len(self._textures) if isinstance(emission, Texture) else -1
        offset, header = _offset(SHADER, "header", "emission"), row["header"]
        header["emission"] = self._input(emission, offset, is_color=True, max_value=math.inf)
        if isinstance(emission, BaseTexture) and not isinstance(emission, Texture):
            self._programs[-1].emission = self._programs[-1].inputs[-1][0]
        return EMISSIVE | EMISSIVE_BACK * two_sided if header["emission"].any() else 0

    def _pack_bsdf(self, material: Any, row: Array, *, vertex_colors: bool) -> int:
        bsdf, header = BSDF_TYPES[material.type], row["header"]
        record, fields = np.zeros(1, bsdf.parameters), dict(material)
        for name in bsdf.parameters.names or ():
            offset = PARAMETERS_OFFSET + _offset(bsdf.parameters, name)
            if name in bsdf.directions:
                record[name] = _ALONG_TANGENT
                if fields[name]:
                    self._textures.add(fields[name], offset, AS_NORMAL, 1)
                    row["normal_uv_set"] = row["coat_normal_uv_set"] = fields[name].uv_set
                continue
            is_color = bool(bsdf.parameters[name].shape)
            max_value = math.inf if name in bsdf.unbounded else 1
            record[name] = self._input(fields[name], offset, is_color=is_color, max_value=max_value)
            value, fields[name] = fields[name], record[name][0]
            if isinstance(value, BaseTexture):
                fields[name] = np.array(value.bound, np.float32)[slice(3) if is_color else 0]
            if vertex_colors and name == bsdf.color:
                row["vertex_color_offset"] = offset
        self._parameters.append(record.view(np.float32))
        row["parameter_count"] = len(self._parameters[-1])

        textured = {name for name, value in material if isinstance(value, BaseTexture)}
        properties = bsdf.properties(fields | {"textured": textured})
        self.properties[len(self._parameters) - 1] = properties
        header["bsdf_type"], header["ior"] = list(BSDF_TYPES).index(material.type), properties.ior
        header["specular_probability"] = properties.specular_probability
        row["absorption"] = properties.absorption
        self._has_optional_lobes |= bool(properties.has_optional_lobes)
        for index, table in enumerate(properties.energy_tables):
            row["energy_tables"][index] = self._energy_tables.start_of(table)
        return (
            NON_SPECULAR * bool(properties.non_specular)
            | TRANSMISSIVE * bool(properties.transmissive)
            | DIFFUSE * bool(properties.diffuse)
            | POLISHED * bool(fields.get("roughness", 1) <= np.float32(MAX_POLISHED_ROUGHNESS))
            | SUBSURFACE * bool(properties.has_subsurface)
            | (NEEDS_TANGENT | TEXTURED) * bool(properties.needs_tangent)
        )

    def _pack_normal_maps(self, material: Any, row: Array) -> int:
        base: Any = getattr(material, "normal", None)
        coat: Any = getattr(material, "clearcoat_normal", None)
        if not (base or coat):
            return 0
        for texture, name in (coat, "coat_normal_map"), (base, "normal_map"):
            if texture:
                self._textures.add(texture, _offset(SHADER, name, "texel"), AS_NORMAL, math.inf)
                row[name]["texel"], row[name]["strength"] = 1, texture.scale[0]
        row["normal_uv_set"] = (base or coat).uv_set
        row["coat_normal_uv_set"] = (coat or base).uv_set
        return NEEDS_TANGENT

    def _pack_bump(self, material: Any) -> None:
        if isinstance(material.bump, BaseTexture) and material.bump_height:
            self._programs[-1].bump = self._expressions.fraction(material.bump)
            self._programs[-1].bump_height = material.bump_height

    def _pack_mix(self, index: int, mix: Any, first_side: int) -> None:
        """Give a mix its choice and the flags of its sides, once those are complete."""
        programs, row = self._programs[index], self.table[index]
        programs.choice, programs.sides = (
            self._expressions.choice(mix),
            (first_side, first_side + 1),
        )
        own, sides = row["header"]["flags"], self.table[first_side : first_side + 2]
        flags = np.bitwise_or.reduce(sides["header"]["flags"]) & ~ALPHA_TESTED
        if own & EMISSIVE and any(isinstance(each, Unlit) for each in mixed_materials(mix)):
            flags &= ~(UNLIT | EMISSIVE_BACK)  # The other sides make it a light.
            programs.emission = product(programs.emission, self._expressions.lit_share(mix))
        row["header"]["flags"] = own | flags | TEXTURED
        row["sort_keys"] = EMISSIVE_KEY if (own | flags) & EMISSIVE else sides["sort_keys"][0]

    def _pass_to_sides(self, index: int, first_side: int) -> None:
        """Photons must be stored, with the mix's opacity, whichever side they meet."""
        shared, mix = ALPHA_TESTED | DIFFUSE | TAKES_PHOTONS, self.table[index]["header"]
        if mix["flags"] & GLOSSY_CASTER:
            mix["flags"] |= TAKES_PHOTONS
        for side in first_side, first_side + 1:
            row, header = self.table[side], self.table[side]["header"]
            header["flags"] = header["flags"] & ~shared | mix["flags"] & shared
            header["opacity"], row["alpha_cutoff"], row["opacity_texture"] = 1, -1, -1
            self._programs[side].opacity = self._programs[index].opacity

    def _pack_opacity(self, material: Any, row: Array, has_vertex_alpha: bool) -> int:
        opacity, cutoff = getattr(material, "opacity", 1.0), getattr(material, "alpha_cutoff", None)
        row["alpha_cutoff"], row["opacity_texture"] = -1 if cutoff is None else cutoff, -1
        if isinstance(opacity, Texture):
            row["opacity_texture"] = self._textures.add(opacity, 0, ALPHA, 1)
        elif isinstance(opacity, BaseTexture) or (
            isinstance(material, Mix) and has_holes(material)
        ):
            self._programs[-1].opacity = self._expressions.opacity(material)
            row["header"]["opacity"], row["alpha_cutoff"] = 1, -1  # The program applies the cutoff.
            return ALPHA_TESTED
        row["header"]["opacity"] = opacity.scale[0] if isinstance(opacity, Texture) else opacity
        varies = isinstance(opacity, Texture) or (has_vertex_alpha and hasattr(material, "opacity"))
        return ALPHA_TESTED * bool(cutoff != 0 and (varies or row["header"]["opacity"] < 1))
