"""MTL, the materials of OBJ files, with the usual keys for physically based ones."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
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
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import Reference

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OPTION = re.compile(
    rf"-(?:([ost]|mm)((?:\s+{_NUMBER}(?=\s)){{1,3}})"
    r"|(blendu|blendv|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+(\S+))\s+"
)
_ALIASES = {"map_bump": "bump", "map_norm": "norm", "map_kn": "norm", "kt": "tf", "map_tr": "map_d"}
_MAPS = "map_kd map_ks map_ke map_ns map_d map_pr map_pm map_ps bump norm".split()  # noqa: SIM905
# Keys not worth reporting: ambient light is computed, and the rest apply only to some materials.
_UNUSED_KEYS = {"ka", "map_ka", "sharpness", "ni", "tf", "tr", "ks", "ns", "pcr"}
_MAX_DARK_COLOR = 0.2


def without_comment(line: str) -> str:
    """Strip a comment from a line, but keep the # of a name such as "Material #25"."""
    return re.split(r"(?:^|\s)#(?!\d)", line)[0].strip()


def defines_materials(head: bytes) -> bool:
    return bool(re.search(r"(?im)^[ \t]*newmtl\s", text.decode(head)))


def references(path: Path) -> Iterator[Reference]:
    for keys in _definitions(path).values():
        yield from (Reference("image", _parse_map(keys[key])[0]) for key in _MAPS if key in keys)


def _definitions(path: Path) -> dict[str, dict[str, str]]:
    definitions: dict[str, dict[str, str]] = {}
    keys: dict[str, str] = {}
    for line in text.decode(text.read_text(path)).split("\n"):
        match without_comment(line.replace("\t", " ")).split(maxsplit=1):
            case [keyword, *name] if keyword.lower() == "newmtl":
                keys = definitions["".join(name)] = {}
            case [keyword, rest]:
                keys[_ALIASES.get(keyword.lower(), keyword.lower())] = rest
    return definitions


def _parse_map(line: str) -> tuple[str, dict[str, list[str]]]:
    """Split a map statement into its file name, which may have spaces, and its options."""
    options = {}
    after = re.search(r"\s(?=-(bm|clamp|imfchan|[os]|mm)\s+(on|off|[-.\d]|[rgbmlz]\b))", line)
    if after and not line.startswith("-"):
        line = f"{line[after.end() :]} {line[: after.start()]}"
    while found := _OPTION.match(line):
        options[found[1] or found[3]] = (found[2] or found[4]).split()
        line = line[found.end() :]
    return line, options


class MaterialLibrary:
    """Holds the definitions of a model's MTL files, and converts each one on first use."""

    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._definitions: dict[str, tuple[SourceFile, dict[str, str]]] = {}
        self._made: dict[str, str] = {}
        self._incomplete = False

    def load(self, referrer: SourceFile, names: Sequence[str]) -> None:
        for name in names:
            if file := self._builder.files.find(referrer, name):
                with error_context(file.name):
                    for material, keys in _definitions(file.path).items():
                        self._definitions.setdefault(material, (file, keys))
            else:
                self._incomplete = True
                self._builder.warn(
                    f'the material file "{name}" is missing; any materials in it are grey'
                )

    def material(self, name: str, vertex_colors: bool) -> str:
        name = without_comment(name)
        if name not in self._made:
            self._made[name] = self._make(name, vertex_colors)
        return self._made[name]

    def _make(self, name: str, vertex_colors: bool) -> str:
        builder = self._builder
        if name in self._definitions:
            file, keys = self._definitions[name]
            with error_context(f'{file.name}: material "{clean_name(name)}"'):
                material, emission = _Converter(builder, file, keys).convert()
            vertex_colors &= "map_kd" not in keys  # Scanners store the same colours in both.
            return builder.add_material(
                name, material, emission=emission, vertex_colors=vertex_colors
            )
        if not name:
            return builder.default_material(vertex_colors)
        if not self._incomplete:
            builder.warn(f'no material file defines "{name}", so it is grey')
        material = DEFAULT_MATERIAL | {"color": 1} if vertex_colors else DEFAULT_MATERIAL
        return builder.add_material(name, material, vertex_colors=vertex_colors)


class _Converter:
    """Converts one definition. It removes each key as it is used, and reports those left."""

    def __init__(self, builder: ModelBuilder, file: SourceFile, keys: dict[str, str]) -> None:
        self._builder, self._file, self._keys = builder, file, dict(keys)

    def convert(self) -> tuple[Json, Any]:
        emission = self._colored("ke", 0)
        material = self._material()
        for key in sorted(self._keys.keys() - _UNUSED_KEYS):
            self._builder.ignore(f"the material key {text.quote(key)}")
        return material, emission

    def _material(self) -> Json:
        illum = self._number("illum", 2)
        diffuse = self._colored("kd", 0.8)
        diffuse = diffuse if isinstance(diffuse, dict) else fraction(diffuse)
        specular: Any = self._map("map_ks") or self._color("ks", 0)
        more = self._opacity(diffuse) | self._normal() | self._physical()
        plain = not isinstance(diffuse, dict) and not more.keys() - {"opacity"}
        dark = plain and max(diffuse) < _MAX_DARK_COLOR
        tint = np.array(self._color("tf", 1))
        if illum in (6, 7) and plain and (dark or "opacity" in more or tint.min() < 1):
            # Exporters disagree on whether Tf is what passes or what is stopped: keep its hue.
            hue = fraction(tint / tint.max()) if tint.any() else 1
            ior = materials.index_of_refraction(self._number("ni", 1.5))
            return {"type": "glass", "ior": ior, "transmittance": hue}
        reflects = (
            illum in (3, 5, 8) and isinstance(specular, list) and max(specular) > _MAX_DARK_COLOR
        )
        if reflects and dark and not more:
            return {"type": "mirror", "color": fraction(specular)}
        if more.keys() & {"roughness", "metallic"}:
            ior = self._number("ni", 1.5)
            more["ior"] = materials.index_of_refraction(ior if ior > 1 else 1.5)
            specular = color(0.5)
        elif illum < 2:
            specular = color(0)
        return materials.from_blinn_phong(diffuse, specular, self._number("ns", 10), **more)

    def _opacity(self, diffuse: Any) -> Json:
        # MeshLab and others write "Tr 1" for opaque, and nobody means a material to be invisible.
        opacity = fraction(self._number("d", 1 - self._number("tr", 0) or 1))
        images = self._builder.images
        if texture := self._map("map_d"):
            texture.setdefault(
                "channel", "a" if materials.has_alpha(images[texture["file"]]) else "r"
            )
        elif isinstance(diffuse, dict) and materials.is_alpha_mask(images[diffuse["file"]]):
            texture = diffuse | {"channel": "a"}
        return {"opacity": scaled(opacity, texture)} if texture or opacity < 1 else {}

    def _normal(self) -> Json:
        for key in ("norm", "bump"):
            strength = float(_parse_map(self._keys.get(key, ""))[1].get("bm", [1])[0])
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

    def _colored(self, key: str, default: float) -> Any:
        """Return a colour times its map. Beside a map, exporters write black to mean no factor."""
        texture = self._map(f"map_{key}")
        factor = self._color(key, 1 if texture else default)
        if texture and key == "kd":
            factor = fraction(factor)
        return scaled(color(1) if texture and not any(factor) else factor, texture)

    def _map(self, key: str) -> Json | None:
        if key not in self._keys:
            return None
        name, options = _parse_map(self._keys.pop(key))
        image = self._builder.image(self._file, name)
        if not image:
            return None
        texture: Json = {"file": image.key}
        su, sv = map(float, [*options.get("s", []), "1", "1"][:2])
        ou, ov = map(float, [*options.get("o", []), "0", "0"][:2])
        if (su, sv, ou, ov) != (1, 1, 0, 0):
            texture["transform"] = {"scale": [su, sv], "translate": [ou, ov]}
        if options.get("clamp") == ["on"]:
            texture["wrap"] = "clamp"
        if "imfchan" in options:
            channel = options["imfchan"][0]
            texture["channel"] = {"r": "r", "g": "g", "b": "b", "m": "a"}.get(channel, "r")
        for option in sorted(options.keys() & {"mm", "t"}):
            self._builder.ignore(f"the texture option -{option}")
        return texture

    def _numbers(self, key: str) -> np.ndarray:
        words = self._keys.pop(key, "").split("#")[0].removeprefix("-halo")
        if words.startswith(("spectral", "xyz")):
            self._builder.ignore("colours given as spectra or XYZ")
            return np.empty(0)
        with error_context(key):
            values = text.numbers(words.encode())
            if len(values) == 2 or not np.isfinite(values).all():
                raise AssetError("needs one or three finite numbers")
        return values

    def _number(self, key: str, default: float) -> float:
        return float(next(iter(self._numbers(key)), default))

    def _color(self, key: str, default: float) -> list[float]:
        values = self._numbers(key)
        return color(values if len(values) else default)
