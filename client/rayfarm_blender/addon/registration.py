"""Adds the add-on's classes, menu entries and handlers to Blender, and removes them."""

from typing import Any

import bpy

from .interface import Panel, draw_menu_entries
from .operators import Check, Render
from .preferences import Preferences
from .session import state

_CLASSES = (Preferences, Render, Check, Panel)


def _before_load(*_: Any) -> None:
    if state.session:
        state.session.end("Cancelled, because another file was opened")
        state.losses = None
    else:
        state.clear()


def _before_save(*_: Any) -> None:
    if state.session:
        state.session.restore_settings()


def register() -> None:
    for each in _CLASSES:
        bpy.utils.register_class(each)
    bpy.types.TOPBAR_MT_render.append(draw_menu_entries)
    bpy.app.handlers.load_pre.append(bpy.app.handlers.persistent(_before_load))
    bpy.app.handlers.save_pre.append(bpy.app.handlers.persistent(_before_save))


def unregister() -> None:
    if state.session:
        state.session.end("Cancelled")
    bpy.app.handlers.save_pre.remove(_before_save)
    bpy.app.handlers.load_pre.remove(_before_load)
    bpy.types.TOPBAR_MT_render.remove(draw_menu_entries)
    for each in reversed(_CLASSES):
        bpy.utils.unregister_class(each)
