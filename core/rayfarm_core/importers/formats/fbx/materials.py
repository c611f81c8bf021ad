"""FBX's Lambert and Phong materials, and the PBR materials of Blender, 3ds Max and Maya."""

import json
from typing import Any

import numpy as np
from ufbx import ShaderType

from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion import materials
from rayfarm_core.importers.conversion.materials import color, fraction, scaled
from rayfarm_core.importers.conversion.normal_maps import as_normal_map
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.formats.fbx.textures import TextureReader

_CLASSIC = ShaderType.UNKNOWN, ShaderType.FBX_LAMBERT, ShaderType.FBX_PHONG


class MaterialReader:
    def __init__(self, textures: TextureReader, builder: ModelBuilder) -> None:
        self._textures, self._builder = textures, builder
        self._by_use: dict[tuple[int, tuple[str, ...], bool], str] = {}
        self._by_content: dict[str, str] = {}

    def name(self, source: Any, mesh: Any) -> str:
        """Add a material as this mesh uses it, and return the material's name in the model."""
        has_colors = mesh.vertex_color.exists
        if source is None:
            return self._builder.default_material(has_colors)
        uv_sets = tuple(each.name for each in mesh.uv_sets)
        use = source.typed_id, uv_sets, has_colors
        if use not in self._by_use:
            with error_context(f'material "{source.name}"'):
                converter = _Converter(source, uv_sets, self._textures, self._builder)
                self._by_use[use] = self._add(source, *converter.convert(), has_colors)
        return self._by_use[use]

    def _add(self, source: Any, material: Json, emission: Any, has_colors: bool) -> str:
        if has_colors and isinstance(material.get("base_color", material.get("color")), dict):
            self._builder.ignore("the vertex colours of textured meshes, which are often masks")
            has_colors = False
        key = json.dumps([source.typed_id, material, emission, has_colors])
        if key not in self._by_content:
            self._by_content[key] = self._builder.add_material(
                source.name, material, emission=emission, vertex_colors=has_colors
            )
        return self._by_content[key]


class _Converter:
    """Converts one material. In FBX a texture replaces its slot's value, and a factor scales it."""

    def __init__(
        self, source: Any, uv_sets: tuple[str, ...], textures: TextureReader, builder: ModelBuilder
    ) -> None:
        self._source, self._uv_sets = source, uv_sets
        self._textures, self._builder = textures, builder
        self._fbx, self._pbr = source.fbx, source.pbr

    def convert(self) -> tuple[Json, Any]:
        """Return the material and its emission."""
        fbx, pbr, is_classic = self._fbx, self._pbr, self._source.shader_type in _CLASSIC
        material = self._phong() if is_classic else self._principled()
        base = material.get("base_color", material.get("color"))
        more: Json = {}
        if (opacity := self._opacity(base, is_classic)) != 1:
            more["opacity"] = opacity
        if normal := self._texture(pbr.normal_map, fbx.normal_map, fbx.bump):
            more["normal"] = as_normal_map(self._builder, normal, _value(fbx.bump_factor, 1) or 1)
        material = self._phong(**more) if is_classic and more else material | more
        if pbr.displacement_map.texture or fbx.displacement.texture:
            self._builder.ignore("displacement maps")
        if self._source.shader_type == ShaderType.UNKNOWN and self._source.shader:
            self._builder.ignore(f'the shader of "{self._source.name}", but for its Phong values')
        return material, self._emission()

    def _phong(self, **more: Any) -> Json:
        fbx = self._fbx
        diffuse = self._reflectance(fbx.diffuse_color, fbx.diffuse_factor, 0.8)
        is_matt = self._source.shader_type == ShaderType.FBX_LAMBERT
        specular = (
            color(0) if is_matt else self._reflectance(fbx.specular_color, fbx.specular_factor, 0)
        )
        exponent = _value(fbx.specular_exponent, 20)
        material = materials.from_blinn_phong(diffuse, specular, exponent, **more)
        if fbx.specular_exponent.texture or fbx.reflection_color.texture:
            self._builder.ignore("the shininess and reflection maps of Phong materials")
        return material

    def _principled(self) -> Json:
        pbr, kind = self._pbr, self._source.shader_type
        material = {
            "type": "principled",
            "base_color": self._reflectance(pbr.base_color, pbr.base_factor, 0.8),
            "metallic": self._fraction(pbr.metalness, 0),
            "roughness": self._roughness(pbr.roughness, pbr.glossiness, 0.5),
        }
        # ufbx knows this property of 3ds Max's only as "baseColor".
        lower_case = self._source.props.find_prop("3dsMax|main|basecolor")
        if lower_case and not isinstance(material["base_color"], dict):
            material["base_color"] = fraction(lower_case.value_vec4[:3])
        if kind == ShaderType.E3DS_MAX_PBR_SPEC_GLOSS:
            specular, gain = self._texture(pbr.specular_color), 1 / materials.DIELECTRIC_REFLECTANCE
            plain = color(gain * _rgb(pbr.specular_color, materials.DIELECTRIC_REFLECTANCE))
            material["specular_color"] = scaled(gain, specular) if specular else plain
        if kind == ShaderType.BLENDER_PHONG:  # Blender keeps no more of its Principled BSDF.
            return material
        if _value(pbr.specular_ior, 0) >= 1:
            material["ior"] = materials.index_of_refraction(_value(pbr.specular_ior, 0))
        if transmission := self._fraction(pbr.transmission_factor, 0):
            is_thin = self._source.features.thin_walled.enabled
            material |= {"transmission": transmission, "thin_walled": is_thin}
            if transmission == 1:
                material["base_color"] = self._reflectance(pbr.transmission_color, None, 1)
        if coat := self._fraction(pbr.coat_factor, 0):
            roughness = self._roughness(pbr.coat_roughness, pbr.coat_glossiness, 0)
            material |= {"clearcoat": coat, "clearcoat_roughness": roughness}
        if _value(pbr.sheen_factor, 0):
            material["sheen_color"] = self._reflectance(pbr.sheen_color, pbr.sheen_factor, 1)
            material["sheen_roughness"] = self._fraction(pbr.sheen_roughness, 0.3)
        for name in "subsurface_factor", "specular_anisotropy", "thin_film_factor":
            if _value(getattr(pbr, name), 0):
                what = name.removesuffix("_factor").replace("_", " ")
                self._builder.ignore(f'the {what} of the material "{self._source.name}"')
        return material

    def _opacity(self, base: Any, is_classic: bool) -> Any:
        fbx, images = self._fbx, self._builder.images
        uses_classic = is_classic or self._source.shader_type == ShaderType.BLENDER_PHONG
        slots = [fbx.transparency_color, fbx.transparency_factor] if uses_classic else []
        base_file = base.get("file") if isinstance(base, dict) else None
        if mask := self._texture(self._pbr.opacity, *slots):
            if materials.has_alpha(images[mask["file"]]):
                return mask | {"channel": "a"}
            return 1 if mask["file"] == base_file else mask | {"channel": "r"}
        opacity = self._classic_opacity() if uses_classic else _value(self._pbr.opacity, 1)
        if opacity <= 0:
            self._builder.warn(
                f'material "{self._source.name}" would be invisible, so it is opaque'
            )
            opacity = 1
        if is_classic and base_file and materials.is_alpha_mask(images[base_file]):
            return base | {"channel": "a", "scale": fraction(opacity)}
        return fraction(opacity)

    def _classic_opacity(self) -> float:
        """Prefer `Opacity`: exporters disagree on how the transparent colour and factor combine."""
        if given := self._source.props.find_prop("Opacity"):
            return float(given.value_vec4.x)
        factor = _value(self._fbx.transparency_factor, 0)
        if self._source.shader_type == ShaderType.BLENDER_PHONG:
            return 1 - factor
        return 1 - factor * float(_rgb(self._fbx.transparency_color, 1).sum()) / 3

    def _emission(self) -> Any:
        slot, factor = self._pbr.emission_color, max(_value(self._pbr.emission_factor, 1), 0)
        if slot.texture and slot.texture_enabled:  # Without the texture, all of it would glow.
            texture = self._texture(slot) if factor else None
            return scaled(factor, texture) if texture else 0
        return color(factor * _rgb(slot, 0))

    def _texture(self, *slots: Any) -> Json | None:
        found = (self._textures.texture(slot, self._uv_sets) for slot in slots)
        return next(filter(None, found), None)

    def _reflectance(self, slot: Any, factor_slot: Any, default: float) -> Any:
        factor = _value(factor_slot, 1) if factor_slot else 1
        if texture := self._texture(slot):
            return scaled(fraction(factor), texture)
        return fraction(factor * _rgb(slot, default))

    def _fraction(self, slot: Any, default: float) -> Any:
        return self._texture(slot) or fraction(_value(slot, default))

    def _roughness(self, slot: Any, glossiness_slot: Any, default: float) -> Any:
        if glossiness := self._texture(glossiness_slot):
            return {"type": "mix", "a": 1, "b": 0, "factor": glossiness}
        return self._fraction(slot, default)


def _value(slot: Any, default: float) -> float:
    return float(slot.value_vec4.x) if slot.has_value else default


def _rgb(slot: Any, default: float) -> np.ndarray:
    if slot.has_value and slot.value_components >= 3:
        return np.array(slot.value_vec4[:3])
    return np.full(3, _value(slot, default))
