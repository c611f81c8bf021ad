"""The panel in Render Properties, and the entries of the Render menu."""

import textwrap
from typing import Any

import bpy

from .operators import Check, Estimate, Render
from .preferences import draw_settings, preferences
from .session import state

_MAX_LOSSES_SHOWN = 50
_CHARACTER_PIXELS, _MARGIN_PIXELS = 6.0, 65  # Labels do not wrap, so lines are cut to fit.


class Panel(bpy.types.Panel):
    bl_idname = "RENDER_PT_rayfarm"
    bl_label = "rayfarm"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "render"
    bl_parent_id = "RENDER_PT_context"  # Under the engine, and not after all its panels.

    def draw(self, context: Any) -> None:
        layout = self.layout
        draw_settings(layout, preferences(context))
        row = layout.row(align=True)
        row.scale_y = 1.3
        row.operator(Render.bl_idname, text="Frame", icon="RENDER_STILL")
        row.operator(Render.bl_idname, text="Animation", icon="RENDER_ANIMATION").animation = True
        row = layout.row(align=True)
        row.operator(Estimate.bl_idname, text="Estimate Frame", icon="TIME")
        row.operator(Estimate.bl_idname, text="Estimate Animation", icon="TIME").animation = True
        layout.operator(Check.bl_idname, icon="VIEWZOOM")
        if state.session:
            _paragraph(layout, context, f"{state.session.farm_render.status}. Esc cancels", "TIME")
        elif state.message:
            _paragraph(layout, context, state.message, "CANCEL" if state.is_error else "INFO")
        if state.job_url:
            layout.operator("wm.url_open", text="Open in Dashboard", icon="URL").url = state.job_url
        if state.losses is not None:
            _draw_losses(layout.box(), context, state.losses)


def draw_menu_entries(menu: Any, context: Any) -> None:
    layout = menu.layout
    layout.operator_context = "INVOKE_DEFAULT"
    layout.separator()
    layout.operator(Render.bl_idname, icon="RENDER_STILL")
    text = "Render Animation on rayfarm"
    layout.operator(Render.bl_idname, text=text, icon="RENDER_ANIMATION").animation = True


def _draw_losses(layout: Any, context: Any, losses: list[str]) -> None:
    if not losses:
        layout.label(text="Everything carries over", icon="CHECKMARK")
        return
    layout.label(text=f"Losses: {len(losses)}")
    for loss in losses[:_MAX_LOSSES_SHOWN]:
        _paragraph(layout, context, loss, "ERROR")
    if (hidden := len(losses) - _MAX_LOSSES_SHOWN) > 0:
        layout.label(text=f"The Info editor lists {hidden} more")


def _paragraph(layout: Any, context: Any, text: str, icon: str) -> None:
    pixels = context.region.width / context.preferences.system.ui_scale - _MARGIN_PIXELS
    column = layout.column(align=True)
    column.scale_y = 0.85
    for index, line in enumerate(textwrap.wrap(text, max(int(pixels / _CHARACTER_PIXELS), 15))):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)
