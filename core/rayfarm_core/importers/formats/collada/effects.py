"""COLLADA's materials: the common profile, and the teaching dialect's own."""

import math
from typing import Any
from xml.etree.ElementTree import Element

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import DEFAULT_MATERIAL, Json, ModelBuilder
from rayfarm_core.importers.conversion import lights, materials
from rayfarm_core.importers.conversion.materials import color, fraction
from rayfarm_core.importers.conversion.normal_maps import as_normal_map
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.collada.document import (
    ColladaDocument,
    image_path,
    name_of,
    number,
    teaching_block,
    values,
)

_SHADERS = "phong", "blinn", "lambert", "constant"
_WRAPS = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}


def add_material(
    document: ColladaDocument, url: str, file: SourceFile, builder: ModelBuilder
) -> str:
    material = document.find("material", url)
    use = None if material is None else material.find("instance_effect")
    effect = None if use is None else document.find("effect", use.get("url", ""))
    if material is None or effect is None:
        builder.warn(f'the material "{url}" is not defined, so it is grey')
        return builder.add_material(url.removeprefix("#"), DEFAULT_MATERIAL)
    fields: Json = {"material": DEFAULT_MATERIAL}
    place = f'material "{name_of(material)}"'
    with builder.optional(place, "it is grey"):
        if document.is_teaching:
            fields = _teaching(effect, builder)
        else:
            fields = _CommonProfile(document, effect, file, builder, place).convert()
    return builder.add_material(name_of(material), **fields)


def _teaching(effect: Element, builder: ModelBuilder) -> Json:
    block = teaching_block(effect)
    material: Json = {
        "type": "diffuse",
        "color": fraction(color(values(effect, ".//phong/diffuse/color", 0.5))),
    }
    if block is None:
        return {"material": material}
    reflectance = fraction(color(values(block, "reflectance", block.tag != "refraction")))
    match block.tag:
        case "emission":
            return {
                "material": lights.BLACK_MATERIAL,
                "emission": color(values(block, "radiance", 0)),
            }
        case "mirror":
            material = {"type": "mirror", "color": reflectance}
        case "glass" | "refraction":
            material = {
                "type": "glass",
                "ior": materials.index_of_refraction(number(block, "ior", 1.5)),
                "roughness": fraction(number(block, "roughness")),
                "reflectance": reflectance,
                "transmittance": fraction(color(values(block, "transmittance", 1))),
            }
        case "microfacet":
            builder.warn("its rough metals use GGX in place of Beckmann, with the same alpha")
            material = {key: color(values(block, key, 1)) for key in ("eta", "k")}
            material |= {"type": "metal", "roughness": math.sqrt(fraction(number(block, "alpha")))}
        case _:
            builder.ignore(f"the kind of material <{block.tag}>")
    return {"material": material}


class _CommonProfile:
    def __init__(
        self,
        document: ColladaDocument,
        effect: Element,
        file: SourceFile,
        builder: ModelBuilder,
        place: str,
    ) -> None:
        self._place = place
        self._document, self._effect, self._file, self._builder = document, effect, file, builder
        self._parameters = {each.get("sid"): each for each in effect.iter("newparam")}

    def convert(self) -> Json:
        shaders = self._effect.iterfind("profile_COMMON/technique/*")
        shader = next((each for each in shaders if each.tag in _SHADERS), None)
        if shader is None:
            self._builder.ignore("shader programs, whose materials are grey")
            return {"material": DEFAULT_MATERIAL}
        emission = self._slot(shader, "emission", 0)
        if shader.tag == "constant":
            return {"material": {"type": "unlit", "color": emission, **self._opacity(shader, None)}}
        diffuse = self._reflectance(shader, "diffuse", 0.5)
        more = self._opacity(shader, diffuse)
        if bump := self._texture(self._effect.find(".//extra//bump/texture")):
            more["normal"] = as_normal_map(self._builder, bump, 1)
        reflective = self._values(shader, "reflective/color", 0)[:3]
        if any(reflective) and self._values(shader, "reflectivity/float", 0)[0]:
            self._builder.ignore("<reflective> colours")
        material = materials.from_blinn_phong(
            diffuse,
            self._reflectance(shader, "specular", 0),
            self._values(shader, "shininess/float", 10)[0],
            **more,
        )
        both = self._effect.findtext(".//double_sided", "").strip().lower() in ("1", "true")
        return {"material": material, "emission": emission, "double_sided": both}

    def _values(self, parent: Element, path: str, default: float) -> list[float]:
        with self._builder.optional(self._place, "that was left out"):
            found = values(parent, path, default)
            if len(found) == 2:
                raise AssetError(f"has two numbers in <{path}>")
            return found.tolist()
        return [default]

    def _reflectance(self, shader: Element, name: str, default: float) -> Any:
        value = self._slot(shader, name, default)
        if isinstance(value, dict):
            return value
        return materials.reflectance(self._builder, value, f"{self._place}: <{name}>")

    def _slot(self, shader: Element, name: str, default: float) -> Any:
        if texture := self._texture(shader.find(f"{name}/texture")):
            return texture
        use = shader.find(f"{name}/param")
        if use is not None and use.get("ref") in self._parameters:
            return color(self._values(self._parameters[use.get("ref")], "float4", default))
        return color(self._values(shader, f"{name}/color", default))

    def _opacity(self, shader: Element, diffuse: Any) -> Json:
        transparent, amount = (
            shader.find("transparent"),
            self._values(shader, "transparency/float", 1)[0],
        )
        mode = "A_ONE" if transparent is None else transparent.get("opaque", "A_ONE").upper()
        texture = self._texture(shader.find("transparent/texture"))
        images = self._builder.images
        if texture:
            channel = "a" if materials.has_alpha(images[texture["file"]]) else "r"
            # Exporters name the colour map here for an alpha that it lacks.
            is_color_map = isinstance(diffuse, dict) and diffuse["file"] == texture["file"]
            if channel == "r" and (mode == "A_ONE" or is_color_map):
                return {}
            return {"opacity": texture | {"channel": channel}}
        if isinstance(diffuse, dict) and materials.is_alpha_mask(images[diffuse["file"]]):
            return {"opacity": diffuse | {"channel": "a"}}
        if transparent is None:
            return {}
        rgba = self._values(transparent, "color", 1)
        coverage = amount * (sum(color(rgba)) / 3 if mode.startswith("RGB") else [*rgba[3:], 1][0])
        opacity = fraction(1 - coverage if mode.endswith("ZERO") else coverage)
        # Several exporters invert transparency, so an opacity of 0 is taken to mean opaque.
        return {"opacity": opacity} if 0 < opacity < 1 else {}

    def _texture(self, use: Element | None) -> Json | None:
        """Follow a texture to its sampler, surface and image. Files may skip any of the steps."""
        if use is None:
            return None
        name, wrap = use.get("texture", ""), ["repeat", "repeat"]
        if (sampler := self._parameters.get(name)) is not None:
            wrap = [
                _WRAPS.get(sampler.findtext(f"*/wrap_{a}", "").strip().upper(), "repeat")
                for a in "st"
            ]
            direct = sampler.find("*/instance_image")
            name = sampler.findtext("*/source", name) if direct is None else direct.get("url", "")
        if (surface := self._parameters.get(name.strip())) is not None:
            name = surface.findtext("surface/init_from", name)
        source = self._document.find("image", name)
        if source is None or not image_path(source):
            if self._builder.wants_textures:
                self._builder.report_missing(f"the texture {name!r}", "names no image file")
            return None
        image = self._builder.image(self._file, image_path(source))
        return {"file": image.key, "wrap": wrap} if image else None
