"""Adds the add-on's classes, menu entries and handlers to Blender, and removes them."""

from typing import Any

import bpy

from .interface import Panel, draw_menu_entries
from .operators import Check, Estimate, Render
from .preferences import Preferences
from .session import CANCELLED, state

_CLASSES = (Preferences, Render, Estimate, Check, Panel)


def _before_load(*_: Any) -> None:
    if state.session:
        state.session.end("Cancelled, because another file was opened")
        state.losses = None
    else:
        state.clear()


def _before_save(*_: Any) -> None:
    if state.session and state.session.window:
        state.session.window.before_save()


def _after_save(*_: Any) -> None:
    if state.session and state.session.window:
        state.session.window.after_save()


def _on_render_stopped(*_: Any) -> None:
    if state.session and state.session.window:
        state.session.window.was_stopped = True


_HANDLERS = {
    "render_cancel": _on_render_stopped,
    "load_pre": _before_load,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_save,
}


def register() -> None:
    for each in _CLASSES:
        bpy.utils.register_class(each)
    bpy.types.TOPBAR_MT_render.append(draw_menu_entries)
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(bpy.app.handlers.persistent(handler))


def unregister() -> None:
    if state.session:
        state.session.end(CANCELLED)
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    bpy.types.TOPBAR_MT_render.remove(draw_menu_entries)
    for each in reversed(_CLASSES):
        bpy.utils.unregister_class(each)
