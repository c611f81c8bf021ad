"""glTF's materials and textures, with their extensions."""

import math
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.importers import images
from rayfarm_core.importers.builder import DEFAULT_MATERIAL, Json, ModelBuilder
from rayfarm_core.importers.conversion import materials
from rayfarm_core.importers.conversion.materials import color, fraction, scaled
from rayfarm_core.importers.errors import resource_context
from rayfarm_core.importers.formats.gltf.document import GltfDocument, data_of, extension
from rayfarm_core.importers.limits import MAX_DISPERSION
from rayfarm_core.resources import Image

_WRAPS: dict[Any, str] = {10497: "repeat", 33071: "clamp", 33648: "mirror"}
_NEAREST = 9728


class MaterialReader:
    """Converts each material when it is first used."""

    def __init__(self, document: GltfDocument, builder: ModelBuilder) -> None:
        self._document, self._builder = document, builder
        self._names: dict[int | None, str] = {}
        self._place = ""  # The material that is being converted.
        self._images: dict[int, Image | None] = {}

    def name(self, index: int | None, vertex_colors: bool) -> str:
        if index not in self._names:
            source = self._source(index)
            self._place = f"materials[{index}]"
            fields: Json = {"material": DEFAULT_MATERIAL}
            with self._builder.optional(self._place, "the material is grey"):
                fields = {"material": self._convert(source), "emission": self._emission(source)}
            double_sided = bool(source.get("doubleSided"))
            self._names[index] = self._builder.add_material(
                source.get("name") or f"material {index}",
                double_sided=double_sided,
                cull_back_faces=not double_sided,
                **fields,
            )
        if vertex_colors:
            self._builder.materials[self._names[index]]["vertex_colors"] = True
        return self._names[index]

    def existing(self, index: int | None, place: str) -> int | None:
        """Return a primitive's material index, or None for the default if there is no such one."""
        with self._builder.optional(place, "it has the default material"):
            self._source(index)
            return index
        return None

    def is_opaque(self, index: int | None) -> bool:
        return _alpha_mode(self._source(index)) == "OPAQUE"

    def _source(self, index: int | None) -> Json:
        return {"name": "default"} if index is None else self._document.item("materials", index)

    def _convert(self, source: Json) -> Json:
        pbr = source.get("pbrMetallicRoughness") or {}
        specular_gloss = extension(source, "KHR_materials_pbrSpecularGlossiness")
        holder, stem = (pbr, "baseColor") if specular_gloss is None else (specular_gloss, "diffuse")
        rgba = np.array(holder.get(f"{stem}Factor", [1, 1, 1]), np.float64).ravel()
        rgb = materials.reflectance(self._builder, rgba, f"{self._place}: {stem}Factor")
        alpha = fraction([*rgba[3:], 1][0] / (255 if rgba[3:].sum() > 2 else 1))
        texture = self._texture(holder.get(f"{stem}Texture"))
        opacity = self._opacity(source, alpha, texture)
        if extension(source, "KHR_materials_unlit") is not None:
            return {"type": "unlit", "color": scaled(rgb, texture), **opacity}
        if "occlusionTexture" in source:
            self._builder.ignore("occlusion textures, since real shadows take their place")
        return {
            "type": "principled",
            "base_color": scaled(rgb, texture),
            "normal": self._normal(source.get("normalTexture")),
            **opacity,
            **(
                self._metallic_roughness(pbr)
                if specular_gloss is None
                else self._specular_gloss(specular_gloss)
            ),
            **self._extension_fields(source),
        }

    def _opacity(self, source: Json, alpha: float, texture: Json | None) -> Json:
        mode = _alpha_mode(source)
        if mode == "OPAQUE":
            return {}
        has_alpha = texture and materials.has_alpha(self._builder.images[texture["file"]])
        fields = {
            "opacity": scaled(alpha, texture | {"channel": "a"} if texture and has_alpha else None)
        }
        if mode == "MASK":
            cutoff = float(source.get("alphaCutoff", 0.5))
            return (
                fields | {"alpha_cutoff": fraction(cutoff)} | ({"opacity": 0} if cutoff > 1 else {})
            )
        return fields

    def _metallic_roughness(self, pbr: Json) -> Json:
        info = pbr.get("metallicRoughnessTexture")
        return {
            "metallic": self._number(pbr.get("metallicFactor", 1), info, "b"),
            "roughness": self._number(pbr.get("roughnessFactor", 1), info, "g"),
        }

    def _specular_gloss(self, specular_gloss: Json) -> Json:
        """Approximate specular-glossiness by a tinted dielectric with roughness = 1 - gloss."""
        gloss = fraction(specular_gloss.get("glossinessFactor", 1))
        reflectance = np.divide(
            color(specular_gloss.get("specularFactor", 1)), materials.DIELECTRIC_REFLECTANCE
        )
        texture = self._texture(specular_gloss.get("specularGlossinessTexture"))
        roughness = 1 - gloss
        if texture:
            texels = self._builder.images[texture["file"]].texels
            rough = np.rint(255 - texels[..., 3:] * (255 * gloss / images.max_value(texels)))
            inverted = np.repeat(rough.clip(0, 255).astype(np.uint8), 4, axis=2)
            image = self._builder.add_image(f"{texture['file']}:roughness:{gloss}", inverted)
            roughness = texture | {"file": image.key}
        return {"specular_color": scaled(color(reflectance), texture), "roughness": roughness}

    def _extension_fields(self, source: Json) -> Json:
        fields: Json = {}
        if ior := extension(source, "KHR_materials_ior"):
            # In glTF, 0 stands for infinity.
            fields["ior"] = materials.index_of_refraction(ior.get("ior", 1.5) or 100)
        if specular := extension(source, "KHR_materials_specular"):
            fields["specular"] = self._slot(specular, "specular", 1, "a")
            tint = color(specular.get("specularColorFactor", 1))
            fields["specular_color"] = scaled(
                tint, self._texture(specular.get("specularColorTexture"))
            )
        if transmission := extension(source, "KHR_materials_transmission"):
            fields["transmission"] = self._slot(transmission, "transmission", 0, "r")
        volume = extension(source, "KHR_materials_volume")
        if volume and volume.get("thicknessFactor", 0) > 0:
            transmittance = np.clip(color(volume.get("attenuationColor", 1)), 1e-6, 1)
            distance = max(volume.get("attenuationDistance") or np.inf, 1e-9)
            fields |= {
                "thin_walled": False,
                "absorption": color(-deterministic_math.log(transmittance) / distance),
            }
        if dispersion := extension(source, "KHR_materials_dispersion"):
            fields["dispersion"] = min(max(dispersion.get("dispersion", 0), 0), MAX_DISPERSION)
        if coat := extension(source, "KHR_materials_clearcoat"):
            fields["clearcoat"] = self._slot(coat, "clearcoat", 0, "r")
            fields["clearcoat_roughness"] = self._slot(coat, "clearcoatRoughness", 0, "g")
            fields["clearcoat_normal"] = self._normal(coat.get("clearcoatNormalTexture"))
        if sheen := extension(source, "KHR_materials_sheen"):
            tint = fraction(color(sheen.get("sheenColorFactor", 0)))
            fields["sheen_color"] = scaled(tint, self._texture(sheen.get("sheenColorTexture")))
            fields["sheen_roughness"] = self._slot(sheen, "sheenRoughness", 0, "a")
        if anisotropy := extension(source, "KHR_materials_anisotropy"):
            fields |= self._anisotropy(anisotropy)
        if iridescence := extension(source, "KHR_materials_iridescence"):
            fields |= self._iridescence(iridescence)
        if diffuse := extension(source, "KHR_materials_diffuse_transmission"):
            tint = fraction(color(diffuse.get("diffuseTransmissionColorFactor", 1)))
            texture = self._texture(diffuse.get("diffuseTransmissionColorTexture"))
            fields["diffuse_transmission"] = self._slot(diffuse, "diffuseTransmission", 0, "a")
            fields["diffuse_transmission_color"] = scaled(tint, texture)
        return fields

    def _anisotropy(self, anisotropy: Json) -> Json:
        strength, info = (
            anisotropy.get("anisotropyStrength", 0),
            anisotropy.get("anisotropyTexture"),
        )
        return {
            "anisotropy": self._number(strength, info, "b"),
            "anisotropy_rotation": anisotropy.get("anisotropyRotation", 0) % math.tau,
            "anisotropy_direction": self._texture(info) if strength else None,
        }

    def _iridescence(self, film: Json) -> Json:
        thinnest = max(film.get("iridescenceThicknessMinimum", 100), 0)
        thickness = max(film.get("iridescenceThicknessMaximum", 400), 0)
        if texture := self._texture(film.get("iridescenceThicknessTexture")):
            factor = texture | {"channel": "g"}
            thickness = {"type": "mix", "a": thinnest, "b": thickness, "factor": factor}
        return {
            "iridescence": self._slot(film, "iridescence", 0, "r"),
            "iridescence_ior": max(
                materials.index_of_refraction(film.get("iridescenceIor", 1.3)), 1
            ),
            "iridescence_thickness": thickness,
        }

    def _emission(self, source: Json) -> Any:
        strength = extension(source, "KHR_materials_emissive_strength") or {}
        factor = np.multiply(source.get("emissiveFactor", 0), strength.get("emissiveStrength", 1))
        if not factor.any() or extension(source, "KHR_materials_unlit") is not None:
            return color(0)
        texture = self._texture(source.get("emissiveTexture"))
        # If the texture was left out, the factor alone would make the whole surface emit.
        return scaled(color(factor), texture) if texture or "emissiveTexture" not in source else 0

    def _slot(self, holder: Json, stem: str, default: float, channel: str) -> Any:
        return self._number(
            holder.get(f"{stem}Factor", default), holder.get(f"{stem}Texture"), channel
        )

    def _number(self, factor: float, info: Json | None, channel: str) -> Any:
        texture = self._texture(info) if factor else None
        return scaled(fraction(float(factor)), texture and texture | {"channel": channel})

    def _normal(self, info: Json | None) -> Json | None:
        texture = self._texture(info)
        return scaled(float(info.get("scale", 1)), texture) if info and texture else None

    def _texture(self, info: Json | None) -> Json | None:
        if not (info and self._builder.wants_textures):
            return None
        texture = None
        with self._builder.optional(self._place, "the texture was left out"):
            texture = self._document.item("textures", info["index"])
        if texture is None:
            return None
        # Where a file has a plain image beside a KTX2 one, that needs no decoder and is sharper.
        choices = [extension(texture, "EXT_texture_webp"), texture]
        choices.append(extension(texture, "KHR_texture_basisu", "MSFT_texture_dds"))
        source = next((each["source"] for each in choices if each and "source" in each), None)
        if source is None:
            self._builder.report_missing(
                f"textures[{info['index']}]", "has no image of a known kind"
            )
        image = None if source is None else self._image(source)
        if not image:
            return None
        sampler = (
            self._document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        )
        transform = extension(info, "KHR_texture_transform") or {}
        uv_set = (transform if "texCoord" in transform else info).get("texCoord", 0)
        if uv_set > 1:
            self._builder.warn(f"a texture uses TEXCOORD_0 in place of TEXCOORD_{uv_set}")
        return {
            "file": image.key,
            "wrap": [_WRAPS.get(sampler.get(axis), "repeat") for axis in ("wrapS", "wrapT")],
            "filter": "nearest" if sampler.get("magFilter") == _NEAREST else "bilinear",
            "uv_set": int(uv_set == 1),
            "transform": {"matrix": _uv_matrix(transform)} if transform else None,
        }

    def _image(self, index: int) -> Image | None:
        source = self._document.item("images", index)
        if index not in self._images:
            data = data_of(source["uri"]) if "uri" in source else None
            if data is None and "uri" in source:
                image = self._builder.image(self._document.file, source["uri"])
            else:
                with resource_context(f"images[{index}]"):
                    if data is None:
                        data = self._document.view(source["bufferView"]).tobytes()
                    image = self._builder.embedded_image(data)
            self._images[index] = image
        return self._images[index]


def _alpha_mode(source: Json) -> str:
    return str(source.get("alphaMode") or "OPAQUE").upper()


def _uv_matrix(transform: Json) -> list[list[float]]:
    """Return KHR_texture_transform's matrix, for our v axis, which is glTF's flipped."""
    (su, sv), (ou, ov) = transform.get("scale", [1, 1]), transform.get("offset", [0, 0])
    angle = transform.get("rotation", 0)
    cos, sin = float(deterministic_math.cos(angle)), float(deterministic_math.sin(angle))
    return [[cos * su, -sin * sv, sin * sv + ou], [sin * su, cos * sv, 1 - cos * sv - ov]]
