"""COLLADA's materials: the common profile, and the teaching dialect's own."""

import math
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core.importers import lamps, shading
from rayfarm_core.importers.collada.document import (
    Document,
    image_path,
    name_of,
    number,
    teaching_block,
    values,
)
from rayfarm_core.importers.draft import GREY, Draft, Json
from rayfarm_core.importers.faults import within
from rayfarm_core.importers.files import File
from rayfarm_core.importers.shading import color, fraction

_SHADERS = "phong", "blinn", "lambert", "constant"
_WRAPS = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}


def add_material(document: Document, url: str, file: File, draft: Draft) -> str:
    material = document.find("material", url)
    use = None if material is None else material.find("instance_effect")
    effect = None if use is None else document.find("effect", use.get("url", ""))
    if material is None or effect is None:
        draft.warn(f'the material "{url}" is not defined, so it is grey')
        return draft.add_material(url.removeprefix("#"), GREY)
    with within(f"material {name_of(material)!r}"):
        if document.is_teaching:
            fields = _teaching(effect, draft)
        else:
            fields = _Common(document, effect, file, draft).convert()
    return draft.add_material(name_of(material), **fields)


def _teaching(effect: Element, draft: Draft) -> Json:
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
            return {"material": lamps.BLACK, "emission": color(values(block, "radiance", 0))}
        case "mirror":
            material = {"type": "mirror", "color": reflectance}
        case "glass" | "refraction":
            material = {
                "type": "glass",
                "ior": shading.index_of_refraction(number(block, "ior", 1.5)),
                "roughness": fraction(number(block, "roughness")),
                "reflectance": reflectance,
                "transmittance": fraction(color(values(block, "transmittance", 1))),
            }
        case "microfacet":
            draft.warn("its rough metals use GGX in place of Beckmann, with the same alpha")
            material = {key: color(values(block, key, 1)) for key in ("eta", "k")}
            material |= {"type": "metal", "roughness": math.sqrt(fraction(number(block, "alpha")))}
        case _:
            draft.ignore(f"the kind of material <{block.tag}>")
    return {"material": material}


class _Common:
    def __init__(self, document: Document, effect: Element, file: File, draft: Draft) -> None:
        self._document, self._effect, self._file, self._draft = document, effect, file, draft
        self._parameters = {each.get("sid"): each for each in effect.iter("newparam")}

    def convert(self) -> Json:
        shaders = self._effect.iterfind("profile_COMMON/technique/*")
        shader = next((each for each in shaders if each.tag in _SHADERS), None)
        if shader is None:
            self._draft.ignore("shader programs, whose materials are grey")
            return {"material": GREY}
        emission = self._slot(shader, "emission", 0)
        if shader.tag == "constant":
            return {"material": {"type": "unlit", "color": emission, **self._opacity(shader, None)}}
        diffuse = self._slot(shader, "diffuse", 0.5)
        more = self._opacity(shader, diffuse)
        if bump := self._texture(self._effect.find(".//extra//bump/texture")):
            more["normal"] = shading.as_normal_map(self._draft, bump, 1)
        if np.any(color(values(shader, "reflective/color", 0))) and number(
            shader, "reflectivity/float"
        ):
            self._draft.ignore("<reflective> colours")
        material = shading.glossy(
            diffuse if isinstance(diffuse, dict) else fraction(diffuse),
            self._slot(shader, "specular", 0),
            number(shader, "shininess/float", 10),
            **more,
        )
        both = self._effect.findtext(".//double_sided", "").strip() in ("1", "true")
        return {"material": material, "emission": emission, "double_sided": both}

    def _slot(self, shader: Element, name: str, default: float) -> Any:
        if texture := self._texture(shader.find(f"{name}/texture")):
            return texture
        use = shader.find(f"{name}/param")
        if use is not None and use.get("ref") in self._parameters:
            return color(values(self._parameters[use.get("ref")], "float4", default))
        return color(values(shader, f"{name}/color", default))

    def _opacity(self, shader: Element, diffuse: Any) -> Json:
        transparent, amount = shader.find("transparent"), number(shader, "transparency/float", 1)
        mode = "A_ONE" if transparent is None else transparent.get("opaque", "A_ONE")
        texture = self._texture(shader.find("transparent/texture"))
        images = self._draft.images
        if texture:
            channel = "a" if shading.has_holes(images[texture["file"]]) else "r"
            return (
                {"opacity": texture | {"channel": channel}}
                if mode != "A_ONE" or channel == "a"
                else {}
            )
        if isinstance(diffuse, dict) and shading.is_cut_out(images[diffuse["file"]]):
            return {"opacity": diffuse | {"channel": "a"}}
        if transparent is None:
            return {}
        rgba = values(transparent, "color", 1)
        share = amount * (sum(color(rgba)) / 3 if mode.startswith("RGB") else [*rgba[3:], 1][0])
        opacity = fraction(1 - share if mode.endswith("ZERO") else share)
        # Several exporters write transparency upside down, and nobody means "invisible".
        return {"opacity": opacity} if 0 < opacity < 1 else {}

    def _texture(self, use: Element | None) -> Json | None:
        """A texture names a sampler, that a surface, and that an image. Files skip steps."""
        if use is None:
            return None
        name, wrap = use.get("texture", ""), ["repeat", "repeat"]
        if (sampler := self._parameters.get(name)) is not None:
            wrap = [_WRAPS.get(sampler.findtext(f"*/wrap_{a}", "").strip(), "repeat") for a in "st"]
            direct = sampler.find("*/instance_image")
            name = sampler.findtext("*/source", name) if direct is None else direct.get("url", "")
        if (surface := self._parameters.get(name.strip())) is not None:
            name = surface.findtext("surface/init_from", name)
        source = self._document.find("image", name)
        if source is None or not image_path(source):
            if self._draft.wants_textures:
                self._draft.lack(f"the texture {name!r}", "names no image file")
            return None
        image = self._draft.image(self._file, image_path(source))
        return {"file": image.key, "wrap": wrap} if image else None
