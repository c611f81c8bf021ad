"""Reads Blender's node trees into graphs, and builds graphs back into trees for baking."""

from typing import Any

import bpy

from ..context import Export
from . import images
from .graph import Link, Node, Value, as_color, as_number, blend, mix, rewrite

_NUMBERS = {"VALUE", "INT", "BOOLEAN"}
_PLAIN_PROPERTIES = {"BOOLEAN", "INT", "FLOAT", "STRING", "ENUM"}
_STRUCT_FIELDS = {
    "texture_mapping": (
        *("vector_type", "translation", "rotation", "scale"),
        *("mapping_x", "mapping_y", "mapping_z", "use_min", "use_max", "min", "max"),
    ),
    "image_user": ("frame_start", "frame_offset", "frame_duration", "use_cyclic"),
    "color_ramp": ("color_mode", "interpolation", "hue_interpolation"),
    "mapping": ("use_clip", "clip_min_x", "clip_min_y", "clip_max_x", "clip_max_y", "extend"),
}
# Blender 5 resolves these into ordinary nodes before Cycles sees a tree.
_INLINED = {"GeometryNodeRepeatOutput", "GeometryNodeMenuSwitch", "NodeEvaluateClosure"}
_INLINED |= {"NodeSeparateBundle"}
RAMP_TABLE_SIZE = 257

Groups = tuple[Any, ...]  # The group nodes around a node, outermost first.


class TreeReader:
    """Reads the output of a material or a world."""

    def __init__(self, export: Export, owner: Any) -> None:
        self._export, self._owner = export, owner
        self._nodes: dict[tuple[Any, Groups], Node] = {}
        self._links: dict[Any, dict[Any, Any]] = {}  # By tree, then by the socket that it enters.
        self._tree = owner.node_tree
        trees = _trees_in(self._tree)
        self.is_animated = any(map(has_animation, [owner, *trees]))
        if any(node.bl_idname in _INLINED for tree in trees for node in tree.nodes):
            self._inlined = owner.inline_shader_nodes()  # It owns the tree.
            self._tree = self._inlined.node_tree

    def output(self, name: str) -> Value:
        node = self._tree.get_output_node("CYCLES") or self._tree.get_output_node("EEVEE")
        return self._input(node.inputs[name], ()) if node and name in node.inputs else None

    def _input(self, socket: Any, groups: Groups) -> Value:
        tree = socket.id_data
        if tree not in self._links:  # `socket.links` searches the whole tree.
            links = (link for link in tree.links if link.is_valid and not link.is_muted)
            self._links[tree] = {link.to_socket: link.from_socket for link in links}
        source: Any = self._links[tree].get(socket)
        value = self._output(source, groups) if source else None
        if value is None:
            is_passed_on = source is None and socket.node.type == "REROUTE"
            return None if is_passed_on else _default(socket)
        if socket.type == "SHADER":
            return value
        if isinstance(value, Link) and value.type == "SHADER":
            return _default(socket)
        if socket.type in _NUMBERS:
            return as_number(value, (1 / 3,) * 3) if source.type == "VECTOR" else as_number(value)
        return as_color(value)

    def _output(self, socket: Any, groups: Groups) -> Value:
        node = socket.node
        if node.mute:
            inner = next((link for link in node.internal_links if link.to_socket == socket), None)
            is_linked = inner and inner.from_socket.is_linked
            return self._input(inner.from_socket, groups) if inner and is_linked else None
        match node.type:
            case "REROUTE":
                return self._input(node.inputs[0], groups)
            case "RGB" | "VALUE":
                return _default(socket)
            case "GROUP_INPUT":
                outer = _socket(groups[-1].inputs, socket.identifier) if groups else None
                return self._input(outer, groups[:-1]) if outer else None
        if hasattr(node, "node_tree"):
            return self._group_output(socket, groups)
        if not node.bl_idname.startswith("ShaderNode") or node.type in ("SCRIPT", "SHADERTORGB"):
            self._export.warn(self._owner, f'the node "{node.name}" is not one that can be read')
            return None
        if (node, groups) not in self._nodes:
            inputs = {s.identifier: self._input(s, groups) for s in node.inputs if s.enabled}
            kind = node.bl_idname.removeprefix("ShaderNode")
            self._nodes[node, groups] = Node(kind, inputs, self._settings(node))
        return self._simplified(Link(self._nodes[node, groups], socket.identifier, socket.type))

    def _group_output(self, socket: Any, groups: Groups) -> Value:
        node = socket.node
        if not node.node_tree or node.node_tree.is_missing:
            self._export.warn(self._owner, f'the node group "{node.name}" is missing')
            return None
        outputs = (each for each in node.node_tree.nodes if each.type == "GROUP_OUTPUT")
        active = next((each for each in outputs if each.is_active_output), None)
        inner = active and _socket(active.inputs, socket.identifier)
        return self._input(inner, (*groups, node)) if inner else None

    def _settings(self, node: Any) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        common = bpy.types.ShaderNode.bl_rna.properties
        for each in node.bl_rna.properties:
            if (name := each.identifier) in common:
                continue
            if each.type in _PLAIN_PROPERTIES and not each.is_readonly:
                settings[name] = _plain(getattr(node, name))
            elif name in _STRUCT_FIELDS:
                struct = getattr(node, name)
                settings[name] = {key: _plain(getattr(struct, key)) for key in _STRUCT_FIELDS[name]}
        if ramp := getattr(node, "color_ramp", None):
            settings["_stops"] = [(each.position, tuple(each.color)) for each in ramp.elements]
            last = RAMP_TABLE_SIZE - 1
            settings["_table"] = [tuple(ramp.evaluate(i / last)) for i in range(last + 1)]
        if "mapping" in settings:
            curves = (curve.points for curve in node.mapping.curves)
            settings["_curves"] = [[(*p.location, p.handle_type) for p in c] for c in curves]
        if target := getattr(node, "object", None):
            settings |= {"object": target, "_matrix": _plain(target.matrix_world)}
            self.is_animated |= may_move(target)
        if image := getattr(node, "image", None):
            source = images.source_of(self._export, self._owner, image, settings["image_user"])
            settings |= {"image": image, "_source": source}
            settings["_uses_alpha"] = "Alpha" in node.outputs and node.outputs["Alpha"].is_linked
            self.is_animated |= image.source in ("SEQUENCE", "MOVIE")
        return settings

    def _simplified(self, link: Link) -> Value:
        """Give each operation one spelling, and a missing image the color that Cycles shows."""
        node = link.node
        if node.kind in ("TexImage", "TexEnvironment") and not node.settings.get("_source"):
            if "image" not in node.settings:
                self._export.warn(self._owner, "an image node has no image, and shows magenta")
            return 1.0 if link.output == "Alpha" else (1.0, 0.0, 1.0)
        if node.kind == "Mix" and node.settings["clamp_factor"]:
            if node.settings["data_type"] == "RGBA":
                kind, clamp = node.settings["blend_type"], node.settings["clamp_result"]
                operands = node["A_Color"], node["B_Color"], node["Factor_Float"]
                return blend(kind, *operands, clamp=clamp)
            if node.settings["data_type"] == "FLOAT":
                return mix(node["A_Float"], node["B_Float"], node["Factor_Float"])
        return link


def has_nodes(owner: Any) -> bool:
    """Since Blender 5, every material and world has nodes."""
    return bool(owner.node_tree) and (bpy.app.version >= (5, 0) or owner.use_nodes)


def has_animation(block: Any) -> bool:
    data = block.animation_data
    return bool(data and (data.action or data.drivers or data.nla_tracks))


def may_move(obj: Any) -> bool:
    is_moved = has_animation(obj) or obj.constraints or obj.rigid_body
    return bool(is_moved or (obj.parent and may_move(obj.parent)))


def _trees_in(tree: Any) -> list[Any]:
    trees = [tree]
    for each in trees:
        inner = {getattr(node, "node_tree", None) for node in each.nodes}
        trees += inner.difference([None], trees)
    return trees


def _socket(sockets: Any, identifier: str) -> Any:
    return next((each for each in sockets if each.identifier == identifier), None)


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | float | int) else tuple(map(_plain, value))


def _default(socket: Any) -> Value:
    if socket.type in _NUMBERS:
        return float(socket.default_value)
    if socket.type == "STRING":
        return socket.default_value
    if socket.type == "RGBA" or (socket.type == "VECTOR" and not socket.hide_value):
        return (*socket.default_value, 0.0)[:3]
    return None


def build(tree: Any, target: Any, value: Value) -> None:
    """Add a graph's nodes to a tree, and connect its value to the socket `target`."""
    made: dict[str, Any] = {}

    def connect(socket: Any, given: Value) -> None:
        if isinstance(given, Link):
            tree.links.new(_socket(make(given.node).outputs, given.output), socket)
        elif given is not None and socket.type == "RGBA":
            socket.default_value = (*as_color(given), 1.0)
        elif given is not None and socket.type == "VECTOR":
            socket.default_value = (*as_color(given), 0.0)[: len(socket.default_value)]
        elif given is not None and socket.type in _NUMBERS:
            socket.default_value = type(socket.default_value)(given)

    def make(node: Node) -> Any:
        if node.digest not in made:
            new = made[node.digest] = tree.nodes.new(f"ShaderNode{node.kind}")
            _apply_settings(new, node.settings)
            for name, given in node.inputs.items():
                connect(_socket(new.inputs, name), given)
        return made[node.digest]

    connect(target, rewrite(value, _keep_alpha_connected))


def _keep_alpha_connected(link: Link) -> Link:
    """Cycles leaves an image's color premultiplied unless its alpha is connected to something."""
    if link.output == "Color" and link.node.settings.get("_uses_alpha"):
        return blend("ADD", link, 1e-12, Link(link.node, "Alpha", "VALUE"))
    return link


def _apply_settings(node: Any, settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        if name in _STRUCT_FIELDS:
            for key, field in value.items():
                setattr(getattr(node, name), key, field)
        elif not name.startswith("_"):
            setattr(node, name, value)
    if stops := settings.get("_stops"):
        elements = node.color_ramp.elements
        elements.remove(elements[1])
        elements[0].position, elements[0].color = stops[0]
        for position, color in stops[1:]:
            elements.new(position).color = color
    if curves := settings.get("_curves"):
        for curve, points in zip(node.mapping.curves, curves, strict=True):
            for _ in points[2:]:
                curve.points.new(0, 0)
            for point, (x, y, handle_type) in zip(curve.points, points, strict=True):
                point.location, point.handle_type = (x, y), handle_type
        node.mapping.update()
