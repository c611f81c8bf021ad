"""The add-on's settings. They are Blender's preferences, so no `.blend` ever holds the token."""

import os
from typing import Any

import bpy

ADDON = (__package__ or "").rpartition(".")[0]  # Blender chooses the package's name.
_DEFAULT_ADDRESS = "http://127.0.0.1:8000"
_BAKE_SIZES = (256, 512, 1024, 2048, 4096, 8192)


def _mark_for_saving(_: Any, context: Any) -> None:
    context.preferences.is_dirty = True  # Blender itself notices only edits in its Preferences.


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON

    address: bpy.props.StringProperty(
        name="Address",
        description=f"The farm's address. If empty, RAYFARM_SERVER or else {_DEFAULT_ADDRESS}",
        update=_mark_for_saving,
    )
    token: bpy.props.StringProperty(
        name="Token",
        description="Your token, if the farm needs one. If empty, RAYFARM_TOKEN",
        subtype="PASSWORD",
        update=_mark_for_saving,
    )
    bake_size: bpy.props.EnumProperty(
        name="Bake Size",
        description="Pixels on a side of the textures to which procedural materials are baked",
        items=[
            ("AUTO", "Automatic", "Let the exporter choose"),
            *((str(size), f"{size} px", "") for size in _BAKE_SIZES),
        ],
        update=_mark_for_saving,
    )

    def draw(self, context: Any) -> None:
        draw_settings(self.layout, self)


def preferences(context: Any) -> Any:
    return context.preferences.addons[ADDON].preferences


def draw_settings(layout: Any, settings: Any) -> None:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    column.prop(settings, "address", placeholder=_default_address())
    column.prop(settings, "token")
    column.prop(settings, "bake_size")


def address_and_token(context: Any) -> tuple[str, str]:
    settings = preferences(context)
    token = settings.token or os.environ.get("RAYFARM_TOKEN", "")
    return settings.address.strip() or _default_address(), token


def bake_size(context: Any) -> int | None:
    chosen = preferences(context).bake_size
    return None if chosen == "AUTO" else int(chosen)


def _default_address() -> str:
    return os.environ.get("RAYFARM_SERVER") or _DEFAULT_ADDRESS
