"""Materials, volumes, the world and colour management."""

from typing import Any

from ..context import Export, MeshShading
from ..options import Json


def shade_mesh(export: Export, obj: Any, mesh: Any, materials: list[Any]) -> MeshShading:
    return MeshShading([shade_without_mesh(export, obj, each, "mesh") for each in materials])


def shade_without_mesh(export: Export, obj: Any, material: Any, kind: str) -> Json:
    if material:
        export.warn(material, "only its viewport colour is used")
    color = material.diffuse_color[:3] if material else 0.8
    return {"material": {"type": "diffuse", "color": color}}


def export_volume(export: Export, obj: Any) -> list[Json]:
    export.warn(obj.original, "its volume is left out")
    return []


def export_world(export: Export) -> Json:
    world = export.scene.world
    return {"environment": {"color": world.color[:]}} if world else {}


def export_view(export: Export) -> Json:
    return {"tone_mapping": "agx"}
