"""Turns a graph's value into a constant or a texture, baking only what has no direct form."""

from typing import Any

import numpy as np

from ..options import Json
from . import images
from .baking import emitting
from .coordinates import coordinates_of
from .evaluate import fold
from .expressions import (
    as_part,
    multiplied,
    part_of,
    peak_of,
    read_part,
    saturated,
    size_of,
    square_mask,
)
from .graph import BLACK, Link, Node, Value, as_color, is_number, kinds_in, links_in, rewrite
from .ramps import is_scaled, ramp_stops, ramp_variable
from .slot_baker import SlotBaker

_WRAPS = {"REPEAT": "repeat", "EXTEND": "clamp", "MIRROR": "mirror", "CLIP": "clamp"}
_MAX_DEPTH, _MAX_NODES = 12, 60  # A little below the scene format's limits.
_MAX_STEPS = 2 * _MAX_NODES
_MAX_IMAGE_BAKE = 4096
_WINDOW_FADE = 0.05
_CHECKER_BIAS = 2.0**-9  # What the renderer adds to a checker's coordinates.
# Nodes whose result depends on nothing but their inputs.
_POINTWISE = {
    *("Math", "VectorMath", "MixRGB", "Mix", "MapRange", "Clamp", "ValToRGB", "RGBToBW", "Invert"),
    *("Gamma", "BrightContrast", "HueSaturation", "RGBCurve", "VectorCurve", "FloatCurve"),
    *("SeparateColor", "CombineColor", "SeparateXYZ", "CombineXYZ", "Blackbody", "Wavelength"),
    *("Mapping", "VectorRotate"),
}
_CHANNELS = {"Red": "r", "Green": "g", "Blue": "b"}
_IDENTITY = {"vector_type": "POINT", "translation": (0, 0, 0), "rotation": (0, 0, 0)}
_IDENTITY |= {"scale": (1, 1, 1), "mapping_x": "X", "mapping_y": "Y", "mapping_z": "Z"}


class Textures:
    """A `part` is what is wanted of a value: "color", "gray" (its luminance), "r", "g" or "b".

    "data" is a color that is kept linear.
    """

    def __init__(self, baker: SlotBaker) -> None:
        self.baker, self.shape, self.export = baker, baker.shape, baker.export
        self._steps = 0  # Of the current conversion. A graph that shares nodes grows as a tree.

    def color(self, value: Value, maximum: float = 1.0) -> Any:
        return self._finished(value, "color", maximum)

    def number(self, value: Value, maximum: float = 1.0) -> Any:
        return self._finished(value, "gray", maximum)

    def constant(self, value: Value, name: str) -> Any:
        """Return a number or a color for a field that takes no texture."""
        if not isinstance(value := fold(value), Link):
            return value
        if not kinds_in(value) <= _POINTWISE:
            self.baker.warn(f"its {name} cannot vary over the surface, so a mean is used")
        mean = self.baker.mean(value)
        return mean[0] if is_number(value) else tuple(mean)

    def single_image(self, link: Link) -> Json | None:
        """Return a color as one image, exact enough for a normal map, or None if it is not one."""
        is_image = link.node.kind == "TexImage" and link.node.settings["_source"].color_space
        result = self._image(link, "color") if is_image else None
        result = result or self._in_image_space(link, "data")
        return result if isinstance(result, dict) and "file" in result else None

    def _finished(self, value: Value, part: str, maximum: float) -> Any:
        self._steps = 0
        result = self._convert(value := fold(value), part)
        depth, nodes = size_of(result)
        if depth > _MAX_DEPTH or nodes > _MAX_NODES or self._steps > _MAX_STEPS:
            result = self._in_image_space(value, part) or self.baked(value, part)
        return result if isinstance(result, dict) else np.clip(result, 0, maximum).tolist()

    def _convert(self, value: Value, part: str) -> Any:
        if not isinstance(value, Link):
            return part_of(as_color(value), part)
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return 0.0  # The whole graph is baked instead.
        if is_number(value) and part != "color":
            part = "gray"
        if kinds_in(value) <= _POINTWISE:
            return part_of(self.baker.mean(value), part)
        for convert in self._direct, self._as_ramp, self._as_expression, self._in_image_space:
            if (result := convert(value, part)) is not None:
                return result
        return self.baked(value, part)

    def baked(self, value: Link, part: str) -> Any:
        if not self.shape.mesh:
            self.baker.warn("on hair and points, what would need baking shows its mean color")
            return part_of(self.baker.mean(value), part)
        is_gray = is_number(value)
        whole = self.baker.on_mesh(emitting(value), is_color=not is_gray)
        if not isinstance(whole, dict) or self.baker.window is None:
            return read_part(whole, part, is_gray=is_gray)
        near = self.baker.on_mesh(emitting(value), is_color=not is_gray, in_window=True)
        a, b = (read_part(each, part, is_gray=is_gray) for each in (whole, near))
        if not isinstance(near, dict):
            return a
        return {"type": "mix", "a": a, "b": b, "factor": square_mask(near, _WINDOW_FADE)}

    def _direct(self, link: Link, part: str) -> Any:
        node = link.node
        if node.kind == "TexImage" and node.settings["_source"].color_space:
            return self._image(link, part)
        if node.kind == "TexChecker":
            return self._checker(link, part)
        return None

    def placement(self, node: Node) -> Json | None:
        """Return the fields that lay an image on the surface, or None if it must be baked."""
        found, settings, shape = coordinates_of(node), node.settings, self.shape
        if not found or settings["projection"] not in ("FLAT", "BOX"):
            return None
        fields: Json = {"wrap": _WRAPS[settings["extension"]]}
        if settings["interpolation"] == "Closest":
            fields["filter"] = "nearest"
        source: tuple[Any, ...] = "uv", found.uv_map
        if found.space == "uv":
            if settings["projection"] == "BOX":
                return None
            if not np.array_equal(rows := found.matrix[:2, [0, 1, 3]], np.eye(2, 3)):
                fields["transform"] = {"matrix": rows.tolist()}
        elif not shape.mesh or (matrix := shape.from_object_space(found)) is None:
            return None
        else:
            is_blended = settings["projection"] == "BOX" and settings["projection_blend"] > 0
            if is_blended and abs(shape.face_normals[self.baker.faces]).max(axis=1).mean() < 0.95:
                return None
            source = settings["projection"], tuple(map(tuple, matrix[:3].tolist()))
        return fields | {"uv_set": shape.uv_set(source)} if shape.has_room_for(source) else None

    def _image(self, link: Link, part: str) -> Any:
        image, source = link.node.settings["image"], link.node.settings["_source"]
        may_have_alpha = image.alpha_mode != "NONE" and image.file_format != "JPEG"
        if link.output == "Alpha" and not may_have_alpha:
            opaque = part_of(as_color(1.0), part)
            if not _is_clipped(link.node):
                return opaque
            fields = self.placement(link.node)
            return fields and multiplied(opaque, square_mask(fields))
        is_data = image.colorspace_settings.is_data or image.alpha_mode == "CHANNEL_PACKED"
        if link.output == "Color" and may_have_alpha and not is_data:
            is_premultiplied = not link.node.settings["_uses_alpha"]
            if is_premultiplied and not images.content_of(self.export, image, source).is_opaque:
                return None
        if (fields := self.placement(link.node)) is None:
            return None
        file = images.add_file(self.export, image, source)
        texture = {"file": file, "color_space": source.color_space, **fields}
        if link.output == "Alpha":
            result = as_part(texture | {"channel": "a"}, part)
        else:
            is_gray = part == "gray" and images.content_of(self.export, image, source).is_gray
            result = read_part(texture, part, is_gray=is_gray)
        return multiplied(result, square_mask(fields)) if _is_clipped(link.node) else result

    def _checker(self, link: Link, part: str) -> Any:
        node, found = link.node, coordinates_of(link.node)
        sides = (node["Color2"], node["Color1"]) if link.output == "Color" else (0.0, 1.0)
        varies = any(isinstance(each, Link) for each in (*sides, node["Scale"]))
        if varies or not (found and self.shape.mesh):
            return None
        matrix = np.diag([*as_color(node["Scale"]), 1.0])
        if found.space == "uv":
            matrix, source = matrix @ found.matrix, ("uv", found.uv_map)
            if matrix[2, [0, 1, 3]].any() or not self.shape.has_room_for(source):
                return None
            rows = matrix[:2, [0, 1, 3]]
            fields: Json = {"coordinates": "uv", "uv_set": self.shape.uv_set(source)}
        elif (to_pattern := self.shape.from_object_space(found)) is None:
            return None
        else:
            rows, fields = matrix @ to_pattern, {"coordinates": "object"}
            # In Cycles, a face between two cubes shows the one that is nearer to the origin.
            rows[:3] *= 1 - 3e-5
            rows[:3, 3] -= 0.99 * _CHECKER_BIAS
            if abs(np.linalg.det(rows)) < 1e-12:
                return None
        a, b = (self._convert(side, part) for side in sides)
        transform = {"matrix": rows.tolist()}
        return {"type": "checker", "a": a, "b": b, "scale": 1, "transform": transform, **fields}

    def _as_expression(self, link: Link, part: str) -> Any:
        """Keep a tree's images sharp, by converting its mixes and products one by one."""
        if not kinds_in(link) & {"TexImage", "TexChecker"} and not is_scaled(link):
            return None
        result = self._unclamped_expression(link, part)
        is_clamped = result and link.node.settings.get("use_clamp") and peak_of(result) > 1
        return None if is_clamped else result

    def _unclamped_expression(self, link: Link, part: str) -> Any:
        node = link.node
        if node.kind == "RGBToBW":
            return as_part(self._convert(node["Color"], "gray"), part)
        if node.kind == "SeparateColor" and node.settings["mode"] == "RGB":
            return as_part(self._convert(node["Color"], _CHANNELS[link.output]), part)
        if node.kind == "Math" and node.settings["operation"] == "MULTIPLY":
            return self._product(node["Value"], node["Value_001"], part)
        blend_type = node.settings["blend_type"] if node.kind == "MixRGB" else None
        if blend_type == "MULTIPLY" and node["Fac"] == 1:
            return self._product(node["Color1"], node["Color2"], part)
        if blend_type not in ("MIX", "MULTIPLY"):
            return None
        a, b = self._convert(node["Color1"], part), self._convert(node["Color2"], part)
        factor = self._convert(node["Fac"], "gray")
        mixed = {"type": "mix", "a": a, "b": b, "factor": saturated(factor)}
        return mixed if blend_type == "MIX" else multiplied(a, mixed | {"a": 1})

    def _product(self, a: Value, b: Value, part: str) -> Any:
        return multiplied(self._convert(a, part), self._convert(b, part))

    def _as_ramp(self, link: Link, part: str) -> Any:
        if not (variable := ramp_variable(link)):
            return None
        stops, factor = ramp_stops(link, variable, part), self._convert(variable, "gray")
        return {"type": "ramp", "factor": saturated(factor), "stops": stops}

    def _in_image_space(self, link: Link, part: str) -> Any:
        """Bake a function of images that lie alike texel by texel, so that it tiles as they do."""
        found: list[Node] = []

        def on_square(each: Link) -> Link:
            if each.node.kind != "TexImage":
                return each
            found.append(each.node)
            uv = Link(Node("UVMap", {}, {"uv_map": ""}), "UV", "VECTOR")
            mapping = each.node.settings["texture_mapping"] | _IDENTITY
            flat = each.node.changed({"Vector": uv}, projection="FLAT", texture_mapping=mapping)
            return each._replace(node=flat)

        unplaced = rewrite(link, on_square)
        others = [each for each in links_in(unplaced) if each.node.kind != "TexImage"]
        consumers = {v for each in others for v in each.node.inputs.values() if isinstance(v, Link)}
        kinds = {each.node.kind for each in consumers | {unplaced}}
        if not found or not kinds <= _POINTWISE | {"TexImage"}:
            return None
        if any(node.settings["image"].source == "TILED" for node in found):
            return None
        if len({node.settings["extension"] for node in found}) > 1:
            return None
        fields, *rest = (self.placement(node) for node in found)
        if fields is None or any(each != fields for each in rest):
            return None
        sizes = np.max([node.settings["_source"].size for node in found], axis=0)
        width, height = sizes.clip(1, max(_MAX_IMAGE_BAKE, self.export.options.bake_size or 0))
        is_color = part == "color" and not is_number(link)
        baked = self.baker.on_square(unplaced, (int(width), int(height)), is_color=is_color)
        placed = baked | fields if isinstance(baked, dict) else baked
        inside = read_part(placed, part, is_gray=is_number(link))
        if not _is_clipped(found[0]):
            return inside
        outside = self._without_images(link, part)
        return {"type": "mix", "a": outside, "b": inside, "factor": square_mask(fields)}

    def _without_images(self, link: Link, part: str) -> Any:
        """Return the constant that a function of images gives where they are all 0."""

        def blank(each: Link) -> Value:
            if each.node.kind != "TexImage":
                return each
            return 0.0 if is_number(each) else BLACK

        value = fold(rewrite(link, blank))
        return part_of(self.baker.mean(value) if isinstance(value, Link) else as_color(value), part)


def _is_clipped(image: Node) -> bool:
    """Test whether an image node's color and alpha are 0 outside the unit square."""
    return image.settings["extension"] == "CLIP" and image.settings["image"].source != "TILED"
