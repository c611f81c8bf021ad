"""Replaces what a graph reads from the object or from the ray by constants."""

from typing import Any

from ..context import Export
from .evaluate import fold_link
from .graph import BLACK, Link, Node, Value, as_color, as_number, rewrite

# The outputs of the Light Path node that are not 0, for each kind of ray.
RAYS = {
    "camera": {"Is Camera Ray"},
    "shadow": {"Is Shadow Ray"},
    "diffuse": {"Is Diffuse Ray", "Is Reflection Ray", "Ray Depth", "Diffuse Depth"},
    "glossy": {"Is Glossy Ray", "Is Reflection Ray", "Ray Depth", "Glossy Depth"},
}
# Nodes that differ between the strands, points or particles of one object.
PER_ELEMENT = {"HairInfo": "Curves Info", "PointInfo": "Point Info"}
PER_ELEMENT |= {"ParticleInfo": "Particle Info"}


def for_ray(value: Value, ray: str, *, is_back: bool = False) -> Value:
    def replace(link: Link) -> Value:
        if link.node.kind == "LightPath":
            return float(link.output in RAYS[ray] or link.output == "Ray Length")
        if link.node.kind == "LightFalloff":
            return link.node["Strength"]
        return float(is_back) if link.output == "Backfacing" else fold_link(link)

    return rewrite(value, replace)


def reads_object(link: Link) -> bool:
    settings = link.node.settings
    return (
        link.node.kind == "ObjectInfo" or settings.get("attribute_type", "GEOMETRY") != "GEOMETRY"
    )


def for_object(value: Value, export: Export, obj: Any, material: Any) -> Value:
    def replace(link: Link) -> Value:
        node = link.node
        if node.kind == "ObjectInfo":
            if link.output == "Random" and export.instance_random is not None:
                return export.instance_random
            return _object_info(obj, material)[link.output]
        if node.kind in PER_ELEMENT:
            return 0.5 if link.type == "VALUE" else BLACK
        if not reads_object(link):
            return fold_link(link)
        is_global = node.settings["attribute_type"] == "VIEW_LAYER"
        owners = (export.scene, export.scene.world) if is_global else (obj, obj.data)
        *color, alpha = _property(owners, node.settings["attribute_name"])
        outputs = {"Alpha": alpha, "Fac": as_number(tuple(color), (1 / 3,) * 3)}
        return outputs.get(link.output, tuple(color))

    return rewrite(value, replace)


def with_uv_map(value: Value, default: str) -> Value:
    """Name the uv map wherever the default one is meant, so that a bake's own can be added."""
    uv = Link(Node("UVMap", {}, {"uv_map": default}), "UV", "VECTOR")

    def replace(link: Link) -> Value:
        node = link.node
        if node.kind == "TexImage" and node["Vector"] is None:
            return link._replace(node=node.changed({"Vector": uv}))
        if node.settings.get("uv_map") == "":
            return link._replace(node=node.changed(uv_map=default))
        return uv if (node.kind, link.output) == ("TexCoord", "UV") else link

    return rewrite(value, replace)


def _object_info(obj: Any, material: Any) -> dict[str, Value]:
    return {
        "Location": tuple(obj.matrix_world.translation),
        "Color": tuple(obj.color[:3]),
        "Alpha": obj.color[3],
        "Object Index": float(obj.pass_index),
        "Material Index": float(material.pass_index),
        "Random": _random(obj.name),
    }


def _property(owners: tuple[Any, ...], name: str) -> tuple[float, ...]:
    for owner in filter(None, owners):
        value: Any = owner.get(name, getattr(owner, name, None))
        if isinstance(value, float | int):
            return (*as_color(float(value)), 1.0)
        if hasattr(value, "__len__") and all(isinstance(each, float | int) for each in value):
            return (*map(float, value), *(0.0, 0.0, 0.0, 1.0)[len(value) :])[:4]
    return 0.0, 0.0, 0.0, 0.0


def _random(name: str) -> float:
    """An object's random number in Cycles: the final mix of Jenkins' lookup3, on its name."""
    mask, key = 0xFFFFFFFF, 0
    for byte in name.encode():
        key = (key * 37 + (byte ^ 128) - 128) & mask  # The bytes are signed.
    seed = 0xDEADBEEF + (2 << 2) + 13
    older, old, new = (seed + key) & mask, seed, seed
    for bits in 14, 11, 25, 16, 4, 14, 24:
        rotated = (old << bits | old >> 32 - bits) & mask
        older, old, new = old, ((new ^ old) - rotated) & mask, older
    return old / mask
