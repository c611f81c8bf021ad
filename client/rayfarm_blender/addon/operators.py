"""The buttons. From the interface they run in the background; from a script they block."""

from typing import Any, ClassVar

import bpy

from .session import CANCELLED, Kind, Session, state

_TIMER_SECONDS = 0.1
_CANCEL_SECONDS = 3.0


class _SessionOperator:
    kind: ClassVar[Kind]
    report: Any

    @classmethod
    def poll(cls, context: Any) -> bool:
        if state.session or bpy.app.is_job_running("RENDER"):
            cls.poll_message_set("A render is under way. Esc cancels it")  # type: ignore[attr-defined]
            return False
        return True

    def execute(self, context: Any) -> set[str]:
        session = self._start(context, blocking=True)
        try:
            while state.session is session:
                session.step(context)
                self._report_losses()
                session.farm_render.wait(_TIMER_SECONDS)
        finally:  # Ctrl-C ends up here.
            session.end(CANCELLED)
            session.farm_render.wait(_CANCEL_SECONDS)
        return self._report_outcome()

    def invoke(self, context: Any, event: Any) -> set[str]:
        self._start(context, blocking=False)
        self._timer = context.window_manager.event_timer_add(_TIMER_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        session = self._session
        if event.type == "ESC" and not session.window:  # Blender's render handles its own.
            session.end(CANCELLED)
        elif event.type != "TIMER":
            return {"PASS_THROUGH"}
        elif state.session is session:
            session.step(context)
        self._redraw_if_changed(context)
        has_reported = self._report_losses()
        if state.session is session:
            # Blender shows no reports of an operator that passes the event on.
            return {"RUNNING_MODAL" if has_reported else "PASS_THROUGH"}
        context.window_manager.event_timer_remove(self._timer)
        return self._report_outcome()

    def cancel(self, context: Any) -> None:
        """Blender calls this when it closes the operator's window, or quits."""
        self._session.end(CANCELLED)
        context.window_manager.event_timer_remove(self._timer)

    def _start(self, context: Any, *, blocking: bool) -> Session:
        self._session = Session(self.kind, getattr(self, "animation", False), blocking)
        self._losses_reported = 0
        self._drawn: object = None
        self._session.start(context)
        return self._session

    def _redraw_if_changed(self, context: Any) -> None:
        shown = (state.session, state.losses, self._session.farm_render.status)
        if shown != self._drawn:
            self._drawn = shown
            for window in context.window_manager.windows:
                for area in window.screen.areas:
                    if area.type == "PROPERTIES":
                        area.tag_redraw()

    def _report_losses(self) -> bool:
        new = (state.losses or [])[self._losses_reported :]
        self._losses_reported += len(new)
        for loss in new:
            self.report({"WARNING"}, loss)
        return bool(new)

    def _report_outcome(self) -> set[str]:
        if state.message:
            self.report({"ERROR" if state.is_error else "INFO"}, state.message)
        return {"CANCELLED" if state.is_error or state.message == CANCELLED else "FINISHED"}


class _FramesOperator(_SessionOperator):
    """Works on the current frame, or on the animation. `tooltip` has a place for which."""

    tooltip: ClassVar[str]
    animation: bpy.props.BoolProperty(name="Animation", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return cls.tooltip.format("the animation" if properties.animation else "the current frame")


class Render(_FramesOperator, bpy.types.Operator):
    bl_idname = "rayfarm.render"
    bl_label = "Render on rayfarm"
    kind = "render"
    tooltip = "Render {} on the farm, and save it in the output path"


class Estimate(_FramesOperator, bpy.types.Operator):
    bl_idname = "rayfarm.estimate"
    bl_label = "Estimate"
    kind = "estimate"
    tooltip = "Have the farm render a small sample of {}, and say what all of it would cost"


class Check(_SessionOperator, bpy.types.Operator):
    """List what of the current frame would differ from Cycles. It needs no farm"""

    bl_idname = "rayfarm.check"
    bl_label = "Check Scene"
    kind = "check"
