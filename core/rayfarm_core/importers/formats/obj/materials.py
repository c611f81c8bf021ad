"""Converts MTL definitions to materials, as the programs that wrote them meant them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import DEFAULT_MATERIAL, Json, ModelBuilder
from rayfarm_core.importers.conversion import materials
from rayfarm_core.importers.conversion.materials import color, fraction, scaled
from rayfarm_core.importers.conversion.normal_maps import as_normal_map
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.formats.obj import mtl
from rayfarm_core.importers.limits import MAX_VALUE
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import why_missing

# Keys not worth reporting: ambient light is computed, and the rest apply only to some materials.
_UNUSED_KEYS = {"ka", "map_ka", "sharpness", "ni", "tf", "tr", "ks", "ns", "pcr"}
_MAX_DARK_COLOR = 0.2
_MIN_MIRROR_EXPONENT = 200
_MIN_GLASS_EXPONENT = 50


class MaterialLibrary:
    """Holds the definitions of a model's MTL files, and converts each one on first use."""

    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._definitions: dict[str, tuple[SourceFile, mtl.MtlDefinition]] = {}
        self._by_loose_name: dict[str, str] = {}
        self._made: dict[str, str] = {}
        self._is_incomplete = False
        self._zero_is_opaque = False
        self._has_usemtl = False

    def load(self, referrer: SourceFile, names: Sequence[str]) -> None:
        for name in names:
            if file := self._builder.files.find(referrer, name):
                with error_context(file.name):
                    for material, definition in mtl.read_definitions(file.path).items():
                        self._definitions.setdefault(material, (file, definition))
                        for spelling in material, mtl.without_comment(material):
                            self._by_loose_name.setdefault(_loose(spelling), material)
            else:
                self._is_incomplete = True
                self._builder.warn(
                    f'the material file "{name}" {why_missing(name)}; any materials in it are grey'
                )

    def prepare(self, used: Iterable[str]) -> None:
        """Decide from all the materials in use whether this exporter writes `d 0` for opaque."""
        names = set(used)
        self._has_usemtl = any(names)
        converters = [self._converter(name) for name in names]
        self._zero_is_opaque = not any(each and each.dissolve() == 1 for each in converters)

    def material(self, name: str, vertex_colors: bool) -> str:
        name = self._without_comment(name)
        if name not in self._made:
            self._made[name] = self._make(name, vertex_colors)
        return self._made[name]

    def _without_comment(self, name: str) -> str:
        """Strip what may be a comment from a name, unless a material is defined with all of it."""
        is_defined = name in self._definitions or _loose(name) in self._by_loose_name
        return name if is_defined else mtl.without_comment(name)

    def _converter(self, name: str) -> "_Converter | None":
        name = self._without_comment(name)
        defined = name if name in self._definitions else self._by_loose_name.get(_loose(name))
        if defined is None or (not name and name != defined):
            return None
        return _Converter(self._builder, clean_name(name), *self._definitions[defined])

    def _make(self, name: str, vertex_colors: bool) -> str:
        builder = self._builder
        if converter := self._converter(name):
            with error_context(converter.place):
                fields = converter.convert(vertex_colors, self._zero_is_opaque)
            return builder.add_material(mtl.display_name(name), **fields)
        if not name:
            if self._definitions and not vertex_colors and not self._has_usemtl:
                builder.warn("it has a material file but no usemtl line, so it is grey")
            return builder.default_material(vertex_colors)
        if not self._is_incomplete:
            cause = why_missing(name, "")
            if not (cause or name.isascii()) and why_missing("".join(self._definitions), ""):
                cause = " (a material file is not UTF-8: save it as UTF-8)"
            builder.warn(f'no material file defines "{name}"{cause}, so it is grey')
        material = DEFAULT_MATERIAL | {"color": 1} if vertex_colors else DEFAULT_MATERIAL
        return builder.add_material(name, material, vertex_colors=vertex_colors)


def _loose(name: str) -> str:
    return " ".join(name.strip('"').split()).casefold()


class _Converter:
    """Converts one definition. It removes each key as it is used, and reports those left."""

    def __init__(
        self, builder: ModelBuilder, name: str, file: SourceFile, definition: mtl.MtlDefinition
    ) -> None:
        self.place = f'{file.name}: material "{name}"'
        self._builder, self._file = builder, file
        self._keys, self._is_from_blender = dict(definition.statements), definition.is_from_blender

    def convert(self, vertex_colors: bool, zero_is_opaque: bool) -> Json:
        """Return the arguments of `ModelBuilder.add_material`."""
        vertex_colors &= "map_kd" not in self._keys  # Scanners store the same colours in both.
        if "map_ka" in self._keys and "map_kd" not in self._keys:
            self._builder.ignore("ambient maps (map_Ka) of materials that have no map_Kd")
        emission_map = self._map("map_ke")
        emission = _times_map(self._color("ke", 1 if emission_map else 0), emission_map)
        material = self._material(vertex_colors, zero_is_opaque)
        for key in sorted(self._keys.keys() - _UNUSED_KEYS):
            self._builder.ignore(f"the material key {text.quote(key)}")
        return {"material": material, "emission": emission, "vertex_colors": vertex_colors}

    def dissolve(self) -> float:
        """Return the opacity as written, without using up any key."""
        keys = dict(self._keys)
        # MeshLab and others write "Tr 1" for opaque.
        opacity = self._number("d", 1 - self._number("tr", 0) or 1)
        if not keys.keys() & {"d", "tr"} and self._number("illum", 2) == 4:
            opacity = sum(self._color("tf", 1)) / 3 or 1  # Maya writes its opacity only here.
        self._keys = keys
        return fraction(opacity)

    def _material(self, vertex_colors: bool, zero_is_opaque: bool) -> Json:
        dissolve, illum = self.dissolve(), self._number("illum", 2)
        diffuse_map = self._map("map_kd")
        factor = self._reflectance("kd", 1 if diffuse_map else 0.8)
        diffuse = color(1) if vertex_colors and not any(factor) else _times_map(factor, diffuse_map)
        specular: Any = self._map("map_ks") or self._reflectance("ks", 0)
        exponent = self._number("ns", math.nan)
        more = self._normal() | self._physical()
        is_plain = not diffuse_map and not more
        is_dark = is_plain and max(diffuse) < _MAX_DARK_COLOR
        tint = np.array(self._color("tf", 1))
        # Blender writes 6 for a metal with some alpha.
        is_blender_metal = self._is_from_blender and illum in (3, 6)
        is_clear = 0 < dissolve < 1 or (tint.any() and tint.min() < 1)
        is_clear |= is_dark and not exponent < _MIN_GLASS_EXPONENT
        if illum in (6, 7) and is_plain and is_clear and not is_blender_metal:
            self._keys.pop("d", None)
            if not (is_dark or np.ptp(tint)):
                tint = np.array(diffuse)
            # Exporters disagree on whether Tf is what passes or what is stopped: keep its hue.
            hue = fraction(tint / tint.max()) if tint.any() else 1
            ior = materials.index_of_refraction(self._number("ni", 1.5))
            return {"type": "glass", "ior": ior, "transmittance": hue}
        more |= self._opacity(dissolve, diffuse_map, zero_is_opaque)
        if is_blender_metal:
            more = self._blender_metal(exponent) | more
        elif is_dark and not more and _is_mirror(illum, specular, exponent):
            return {"type": "mirror", "color": specular}
        if more.keys() & {"roughness", "metallic"}:
            ior = self._number("ni", 1.5)
            more["ior"] = materials.index_of_refraction(ior if ior > 1 else 1.5)
            specular = specular if is_blender_metal else color(0.5)
        elif illum < 2:
            specular = color(0)
        exponent = 10 if math.isnan(exponent) else exponent
        return materials.from_blinn_phong(diffuse, specular, exponent, **more)

    def _blender_metal(self, exponent: float) -> Json:
        """Blender marks a metal by `illum` 3 or 6, with its metallic in Ka and roughness in Ns."""
        fields = {"metallic": fraction(self._number("ka", 1))}
        return fields | (
            {"roughness": 1 - math.sqrt(min(exponent / 1000, 1))} if exponent >= 0 else {}
        )

    def _opacity(self, dissolve: float, diffuse_map: Json | None, zero_is_opaque: bool) -> Json:
        self._keys.pop("d", None)
        images, texture = self._builder.images, self._map("map_d")
        if texture:
            has_alpha = materials.has_alpha(images[texture["file"]])
            is_color_map = diffuse_map and diffuse_map["file"] == texture["file"]
            if is_color_map and not has_alpha and "channel" not in texture:
                texture = None  # Exporters name the colour map here for an alpha that it lacks.
            else:
                texture.setdefault("channel", "a" if has_alpha else "r")
            dissolve = dissolve or 1
        elif diffuse_map and materials.is_alpha_mask(images[diffuse_map["file"]]):
            texture = diffuse_map | {"channel": "a"}
        if dissolve == 0 and zero_is_opaque:
            self._builder.warn(f"{self.place}: d 0 was read as opaque, since no material has d 1")
            dissolve = 1
        elif dissolve == 0:
            self._builder.warn(f"{self.place}: d 0 makes it fully transparent, so it is not seen")
        return {"opacity": scaled(dissolve, texture)} if texture or dissolve < 1 else {}

    def _normal(self) -> Json:
        for key in ("norm", "bump"):
            if key not in self._keys:
                continue
            strength = self._option(key, "bm", [1])[0]
            if texture := self._map(key):
                self._keys.pop("bump", None)
                if key == "norm":
                    return {"normal": scaled(strength, texture)}
                return {"normal": as_normal_map(self._builder, texture, strength)}
        return {}

    def _physical(self) -> Json:
        fields: Json = {}
        if texture := self._map("map_ns"):  # Where Blender writes a roughness map.
            fields["roughness"] = texture
        for key, field in [("pr", "roughness"), ("pm", "metallic"), ("ps", "sheen_color")]:
            value, texture = self._number(key, -1), self._map(f"map_{key}")
            if texture or value >= 0:
                fields[field] = texture or fraction(value)
        if np.any(fields.get("sheen_color", 0)):
            fields["sheen_roughness"] = 0.5
        if (clearcoat := self._number("pc", 0)) > 0:
            fields["clearcoat"] = fraction(clearcoat)
            fields["clearcoat_roughness"] = fraction(self._number("pcr", 0.03))
        for key in ("aniso", "anisor"):
            if self._number(key, 0):
                self._builder.ignore("anisotropy")
        return fields

    def _map(self, key: str) -> Json | None:
        if key not in self._keys:
            return None
        scale, offset = self._option(key, "s", [1, 1]), self._option(key, "o", [0, 0])
        name, options = mtl.parse_map(self._keys.pop(key).arguments)
        if name.lower() in (".", "none") or name.endswith(("/", "\\")):
            self._builder.warn(f"{self.place}: {key} names no file, so it was left out")
            return None
        image = self._builder.image(self._file, name)
        if not image:
            return None
        texture: Json = {"file": image.key}
        if (scale, offset) != ([1, 1], [0, 0]):
            texture["transform"] = {"scale": scale, "translate": offset}
        if options.get("clamp") == ["on"]:
            texture["wrap"] = "clamp"
        if "imfchan" in options:
            channel = options["imfchan"][0]
            texture["channel"] = {"r": "r", "g": "g", "b": "b", "m": "a"}.get(channel, "r")
        for option in sorted(options.keys() & {"mm", "t"}):
            self._builder.ignore(f"the texture option -{option}")
        return texture

    def _option(self, key: str, option: str, defaults: list[float]) -> list[float]:
        """Return a map option's numbers, with defaults for those that are not given."""
        arguments, line = self._keys[key]
        words = " ".join(mtl.parse_map(arguments)[1].get(option, []))
        given = self._parse(words, f"line {line}: -{option}", (0, 1, 2, 3)).tolist()
        return (given + defaults[len(given) :])[: len(defaults)]

    def _numbers(self, key: str) -> np.ndarray:
        if key not in self._keys:
            return np.empty(0)
        arguments, line = self._keys.pop(key)
        words = arguments.lower().removeprefix("-halo")
        if words.startswith(("spectral", "xyz")):
            self._builder.ignore("colours given as spectra or XYZ")
            return np.empty(0)
        words = arguments[len(arguments) - len(words) :]
        return self._parse(words, f"line {line}: {key.capitalize()}", (0, 1, 3, 4))

    def _parse(self, words: str, place: str, counts: Sequence[int]) -> np.ndarray:
        with self._builder.optional(f"{self._file.name}: {place}", "it was left out"):
            values = text.numbers(text.without_comments(words.encode()))
            if len(values) not in counts or not (abs(values) < MAX_VALUE).all():
                raise AssetError("needs one or three finite numbers")
            return values
        return np.empty(0)

    def _number(self, key: str, default: float) -> float:
        return float(next(iter(self._numbers(key)), default))

    def _color(self, key: str, default: float) -> list[float]:
        values = self._numbers(key)
        return color(values if len(values) else default)

    def _reflectance(self, key: str, default: float) -> list[float]:
        place = f"{self.place}: {key.capitalize()}"
        return materials.reflectance(self._builder, self._color(key, default), place)


def _times_map(factor: list[float], texture: Json | None) -> Any:
    """Return a colour times its map. Beside a map, exporters write black to mean no factor."""
    return scaled(color(1) if texture and not any(factor) else factor, texture)


def _is_mirror(illum: float, specular: Any, exponent: float) -> bool:
    """Test whether a dark material with a reflecting `illum` is a mirror, and not a dark metal."""
    if illum not in (3, 5, 8) or not isinstance(specular, list):
        return False
    if illum == 3 and specular == [0.5] * 3:  # Blender's default for every material.
        return False
    is_rough = exponent < _MIN_MIRROR_EXPONENT and (illum == 3 or max(specular) < 0.75)
    return max(specular) > _MAX_DARK_COLOR and not is_rough
