"""Reads a light's node tree: an emission, with perhaps a black body and an IES profile."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .context import Array, Export
from .light_profiles import peak_candela
from .options import Json

_CANDELA_TO_WATTS = 4 * np.pi / 177.83  # Cycles' factor, from the luminous efficacy of D65.


@dataclass(eq=False)
class LightShader:
    color: Array = field(default_factory=lambda: np.ones(3))  # It multiplies the light's own.
    fields: Json = field(default_factory=dict)  # `temperature` and `ies`.


def read_light_nodes(export: Export, light: Any) -> LightShader:
    shader = LightShader()
    # From Blender 5.1 on, every light uses its tree.
    tree = light.node_tree if bpy.app.version >= (5, 1) or light.use_nodes else None
    if not (output := tree and tree.get_output_node("CYCLES")):
        return shader
    emission = _source(output.inputs["Surface"])
    if emission is None:
        shader.color *= 0
    elif emission.node.type == "EMISSION":
        for name in "Color", "Strength":
            _multiply(export, light, shader, emission.node.inputs[name])
    else:
        export.warn(light.original, f"its {emission.node.bl_label} node is ignored")
    return shader


def _source(socket: Any) -> Any:
    """Return the output that feeds an input, past any reroutes."""
    links = [link for link in socket.links if not link.is_muted and not link.from_node.mute]
    if not links:
        return None
    node = links[0].from_node
    return _source(node.inputs[0]) if node.type == "REROUTE" else links[0].from_socket


def _multiply(export: Export, light: Any, shader: LightShader, socket: Any) -> None:
    source = _source(socket)
    node = source and source.node
    if node is None or node.type in ("RGB", "VALUE"):
        shader.color *= np.atleast_1d((source or socket).default_value)[:3]
    elif node.type == "BLACKBODY" and not _source(node.inputs[0]):
        shader.fields["temperature"] = min(max(node.inputs[0].default_value, 800), 12_000)
    elif node.type == "MATH" and node.operation == "MULTIPLY":
        for factor in node.inputs[:2]:
            _multiply(export, light, shader, factor)
    elif node.type == "LIGHT_FALLOFF":
        _multiply(export, light, shader, node.inputs["Strength"])
        if source.name != "Quadratic" or node.inputs["Smooth"].default_value:
            export.warn(light.original, "its falloff is quadratic, with no smoothing")
    elif node.type == "TEX_IES" and light.type in ("POINT", "SPOT"):
        _multiply(export, light, shader, node.inputs["Strength"])
        _add_profile(export, light, shader, node)
    else:
        export.warn(light.original, f"its {node.bl_label} node is ignored")
        shader.color *= np.atleast_1d(socket.default_value)[:3]


def _add_profile(export: Export, light: Any, shader: LightShader, node: Any) -> None:
    try:
        if node.mode == "INTERNAL":
            text = node.ies.as_string().encode() if node.ies else b""
        else:
            text = Path(bpy.path.abspath(node.filepath, library=light.library)).read_bytes()
        shader.color *= peak_candela(text) * _CANDELA_TO_WATTS
    except (OSError, ValueError, IndexError):
        export.warn(light.original, "its IES profile is missing or damaged, and is left out")
        return
    shader.fields["ies"] = export.files.add_bytes(".ies", text)
    if _source(node.inputs["Vector"]):
        export.warn(light.original, "the vector of its IES profile is ignored")
