"""Replaces what a graph reads from the object or from the ray by constants."""

from collections.abc import Container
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

InstanceInput = tuple[str, str]  # A node's kind, and its output or the name of its attribute.
InstanceValues = tuple[tuple[InstanceInput, tuple[float, ...]], ...]
RANDOM: InstanceInput = "ObjectInfo", "Random"
COLOR: InstanceInput = "ObjectInfo", "Color"  # An instance has its instancer's.


def for_ray(value: Value, ray: str) -> Value:
    def replace(link: Link) -> Value:
        if link.node.kind == "LightPath":
            return float(link.output in RAYS[ray] or link.output == "Ray Length")
        if link.node.kind == "LightFalloff":
            return link.node["Strength"]
        return 0.0 if link.output == "Backfacing" else fold_link(link)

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
            return _object_info(export, obj, material)[link.output]
        if node.kind in PER_ELEMENT:
            return 0.5 if link.type == "VALUE" else BLACK
        if not reads_object(link):
            return fold_link(link)
        kind, name = node.settings["attribute_type"], node.settings["attribute_name"]
        owners = (export.scene, export.scene.world) if kind == "VIEW_LAYER" else (obj, obj.data)
        of_instance = kind == "INSTANCER" and export.instance_values.get(("Attribute", name))
        *color, alpha = of_instance or property_of(owners, name) or (0.0,) * 4
        outputs = {"Alpha": alpha, "Fac": as_number(tuple(color), (1 / 3,) * 3)}
        return outputs.get(link.output, tuple(color))

    return rewrite(value, replace)


def with_uv_map(value: Value, default: str, uv_maps: Container[str]) -> Value:
    """Name the uv map wherever the default one is meant, so that a bake's own can be added."""
    uv = Link(Node("UVMap", {}, {"uv_map": default}), "UV", "VECTOR")

    def replace(link: Link) -> Value:
        node = link.node
        if node.kind == "TexImage" and node["Vector"] is None:
            return link._replace(node=node.changed({"Vector": uv}))
        name = node.settings.get("attribute_name")  # How uvs from geometry nodes are read.
        if node.kind == "Attribute" and link.output == "Vector" and name in uv_maps:
            return uv._replace(node=uv.node.changed(uv_map=name))
        if node.settings.get("uv_map") == "":
            return link._replace(node=node.changed(uv_map=default))
        return uv if (node.kind, link.output) == ("TexCoord", "UV") else link

    return rewrite(value, replace)


def _object_info(export: Export, obj: Any, material: Any) -> dict[str, Value]:
    *color, alpha = export.instance_values.get(COLOR, obj.color)
    random, *_ = export.instance_values.get(RANDOM) or [_random(obj.name)]
    return {
        "Location": tuple(obj.matrix_world.translation),
        "Color": tuple(color),
        "Alpha": alpha,
        "Object Index": float(obj.pass_index),
        "Material Index": float(material.pass_index),
        "Random": random,
    }


def property_of(owners: tuple[Any, ...], name: str) -> tuple[float, ...] | None:
    for owner in filter(None, owners):
        value: Any = owner.get(name, getattr(owner, name, None))
        if isinstance(value, float | int):
            return (*as_color(float(value)), 1.0)
        if hasattr(value, "__len__") and all(isinstance(each, float | int) for each in value):
            return (*map(float, value), *(0.0, 0.0, 0.0, 1.0)[len(value) :])[:4]
    return None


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
