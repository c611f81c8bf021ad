"""Turns materials and textures into JSON, in the coordinates of the shape that has them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.converters.common import images
from rayfarm_core.converters.common.files import ConversionFiles
from rayfarm_core.converters.common.materials import Warn
from rayfarm_core.converters.common.matrices import chain
from rayfarm_core.converters.common.textures import ImageMap, Json, Pattern, Value, rgb
from rayfarm_core.deterministic_math import Floats

_NUMBER_FIELDS = {
    "anisotropy", "bump", "clearcoat", "clearcoat_roughness", "diffuse_transmission", "factor",
    "metallic", "opacity", "roughness", "subsurface", "transmission",
}  # fmt: skip
_REFLECTANCE_FIELDS = {
    "base_color", "color", "diffuse_transmission_color", "reflectance", "sheen_color",
    "transmittance",
}  # fmt: skip
_SIGNIFICANT_EXCESS = 1.01


class Coordinates(NamedTuple):
    to_uv: Floats  # From the (u, v, 1) of our shape to that of the file's.
    to_world: Floats


def uses_position(value: Any) -> bool:
    """Test whether a material or a texture depends on where its shape stands."""
    if isinstance(value, Pattern):
        return (value.matrix is not None and len(value.matrix) == 4) or uses_position(value.inputs)
    return isinstance(value, dict) and any(map(uses_position, value.values()))


class TextureBinder:
    def __init__(self, files: ConversionFiles, warn: Warn) -> None:
        self._files, self._warn = files, warn
        self._image_names: dict[tuple[object, ...], tuple[str, bool]] = {}

    def material(self, material: Json, coordinates: Coordinates) -> Json:
        bound = {}
        for name, value in material.items():
            is_number = name in _NUMBER_FIELDS
            is_number |= name == "specular" and material["type"] == "principled"
            if isinstance(value, dict):
                value = self.material(value, coordinates)
            elif name == "normal":
                value = self._normal_map(value, coordinates)
            elif isinstance(value, np.ndarray | ImageMap | Pattern):
                if isinstance(value, np.ndarray) and (is_number or name in _REFLECTANCE_FIELDS):
                    if value.max() > _SIGNIFICANT_EXCESS:
                        self._warn(f"a `{name}` above 1 was clamped to 1")
                    value = value.clip(max=1)
                value = self.value(value, coordinates, is_number=is_number)
            bound[name] = value
        return bound

    def value(self, value: Value, coordinates: Coordinates, *, is_number: bool = False) -> Any:
        if isinstance(value, ImageMap):
            return self._image(value, coordinates, is_number)
        if isinstance(value, Pattern):
            return self._pattern(value, coordinates, is_number)
        if value.min() < -1e-3:
            self._warn("a negative colour or number was clamped to 0")
        channels = value.clip(min=0).tolist()
        return channels[0] if is_number or len(set(channels)) == 1 else channels

    def _pattern(self, pattern: Pattern, coordinates: Coordinates, is_number: bool) -> Json:
        bound = {"type": pattern.type, **pattern.options}
        for name, each in pattern.inputs.items():
            if name == "factor" and isinstance(each, np.ndarray):
                each = each.clip(0, 1)
            bound[name] = self.value(each, coordinates, is_number=is_number or name == "factor")
        if pattern.matrix is None:
            return bound
        if len(pattern.matrix) == 3:
            space, rows = "uv", chain(pattern.matrix, coordinates.to_uv)[:2]
        else:
            space, rows = "object", chain(pattern.matrix, coordinates.to_world)
        bound["transform"] = {"matrix": rows.tolist()}
        return bound if pattern.type == "ramp" else bound | {"coordinates": space}

    def _normal_map(self, image: ImageMap, coordinates: Coordinates) -> Json:
        bound = self._image(replace(image, gamma=1.0, scale=rgb(1)), coordinates, False)
        return {"color_space": "srgb"} | bound  # A copy is written as colours are.

    def _image(self, image: ImageMap, coordinates: Coordinates, is_number: bool) -> Json:
        key = image.file, image.gamma, image.channel, image.steps, is_number
        if key not in self._image_names:
            with self._files.reading(image.file) as path:
                if images.is_usable_as_stored(image, path, is_number=is_number):
                    self._image_names[key] = image.file, False
                else:
                    stem = self._files.new_stem(image.file)
                    baked = images.bake(image, path, stem, is_number=is_number)
                    self._image_names[key] = self._files.name_of(baked), True
        name, is_baked = self._image_names[key]
        bound = {"file": name, **image.options, **_uv_transform(image, coordinates)}
        if not is_baked and (image.gamma is None) == is_number:
            bound["color_space"] = "srgb" if is_number else "linear"
        if is_number:
            bound["channel"] = "r" if is_baked else image.channel
        if (image.scale != 1).any():
            bound["scale"] = self.value(image.scale, coordinates)
        return bound


def _uv_transform(image: ImageMap, coordinates: Coordinates) -> Json:
    matrix = chain(image.to_uv, coordinates.to_uv)
    return {} if (matrix == np.eye(3)).all() else {"transform": {"matrix": matrix[:2].tolist()}}
