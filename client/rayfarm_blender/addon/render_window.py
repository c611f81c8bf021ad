"""Feeds the farm's pictures to Blender's own render pipeline.

Only a render engine can draw in the render window. Blender copies the render settings as a render
starts, so the scene names this engine for that moment only. Colour management, the compositor,
Esc, numbering and every file format then work as they do for Cycles.
"""

import queue
import threading
import time
from pathlib import Path
from typing import Any, ClassVar

import bpy

from . import passes
from .connection import FarmError
from .farm_render import ADDON_FAULT, FarmRender, Picture

_TICK_SECONDS = 0.05
_CANCEL_SECONDS = 3.0  # For the farm to be told, since Blender may be about to quit.


class FarmEngine(bpy.types.RenderEngine):
    bl_idname = "RAYFARM"
    bl_label = "rayfarm"
    bl_use_postprocess = True
    bl_use_shading_nodes_custom = False

    window: ClassVar["RenderWindow | None"] = None

    def render(self, depsgraph: Any) -> None:
        assert self.window
        try:
            self.window.draw_frame(self, depsgraph)
        except FarmError as error:
            self._fail(str(error))
        except KeyboardInterrupt:
            self._fail("Interrupted")
        except Exception:
            self._fail(ADDON_FAULT)
            raise

    def _fail(self, message: str) -> None:
        """Stop the render. Without a reported error, Blender would save the unfinished picture."""
        self.report({"ERROR"}, message)
        self.error_set(message)


class RenderWindow:
    """One run of Blender's render. `draw_frame` is called on its thread, the rest on the main."""

    def __init__(self, farm_render: FarmRender, scene: Any, frames: list[int]) -> None:
        self.was_stopped = False  # By Esc, or because Blender could not save a frame.
        self._frames_left = set(frames)
        self._farm_render = farm_render
        self._render_settings = scene.render
        self._frames = frames
        self._own_settings: dict[str, Any] = {}
        self._users_settings: dict[str, Any] = {}
        self._was_running = False
        self._has_started, self._is_restored = threading.Event(), threading.Event()
        self._last_finished: Picture | None = None

    @property
    def is_rendering(self) -> bool:
        if bpy.app.is_job_running("RENDER"):
            self._was_running = True
            return True
        # Blender may delay the job's start. Until then, only its operator tells of it.
        return not (self._was_running or self._has_started.is_set()) and any(
            operator.bl_idname == "RENDER_OT_render"
            for window in bpy.context.window_manager.windows
            for operator in window.modal_operators
        )

    @property
    def is_complete(self) -> bool:
        return not (self._frames_left or self.was_stopped)

    def start(self, context: Any, *, animation: bool, still: Path | None, blocking: bool) -> None:
        """Start Blender's render. `still` is the output path of a single frame that is saved."""
        self._own_settings = settings = {"engine": FarmEngine.bl_idname, "use_sequencer": False}
        if still:
            settings["filepath"] = str(still)
        FarmEngine.window = self
        if not FarmEngine.is_registered:  # Only now, to keep it out of the list of engines.
            bpy.utils.register_class(FarmEngine)
        self._users_settings = {name: getattr(self._render_settings, name) for name in settings}
        self._apply(settings)
        if not blocking:  # Unlike an operator, a timer runs under Lock Interface too.
            bpy.app.timers.register(self._restore_once_started)
        try:
            bpy.ops.render.render(
                "EXEC_DEFAULT" if blocking else "INVOKE_DEFAULT",
                animation=animation,
                write_still=still is not None,
                layer=context.view_layer.name,
            )
        except RuntimeError as error:
            raise FarmError(str(error).strip().removeprefix("Error: ")) from None

    def before_save(self) -> None:
        self._apply(self._users_settings)

    def after_save(self) -> None:
        self._apply(self._own_settings)

    def close(self) -> None:
        self._restore()
        FarmEngine.window = None
        _unregister_engine()

    def draw_frame(self, engine: Any, depsgraph: Any) -> None:
        """Show a frame's previews until the frame is finished, fails or is cancelled."""
        farm_render, shown, status = self._farm_render, None, None
        scene, layer = depsgraph.scene, depsgraph.view_layer.name
        frame = scene.frame_current if len(self._frames) > 1 else self._frames[0]
        film_exposure = scene.cycles.film_exposure if hasattr(scene, "cycles") else 1.0
        self._has_started.set()
        if threading.current_thread() is threading.main_thread():
            self._restore()
        while not engine.test_break():
            # Changing a scene's engine frees render data, so this thread stays here meanwhile.
            if not self._is_restored.wait(_TICK_SECONDS):
                continue
            has_ended = not farm_render.is_busy
            if finished := self._take_finished(frame):
                passes.draw(engine, layer, finished.aovs, film_exposure)
                self._frames_left.discard(frame)
                engine.update_stats("", self._with_losses("Finished"))
                return
            if has_ended:
                raise FarmError(farm_render.error or "The render on rayfarm was stopped")
            if (preview := farm_render.preview) and preview is not shown and preview.frame == frame:
                passes.draw(engine, layer, preview.aovs, film_exposure)
                shown = preview
            if status != (status := self._with_losses(farm_render.status)):
                engine.update_stats("", status)
            engine.update_progress(farm_render.progress)
        farm_render.cancel()
        farm_render.wait(_CANCEL_SECONDS)

    def _apply(self, settings: dict[str, Any]) -> None:
        if not self._is_restored.is_set():
            for name, value in settings.items():
                setattr(self._render_settings, name, value)

    def _restore(self) -> None:
        self._apply(self._users_settings)
        self._is_restored.set()

    def _restore_once_started(self) -> float | None:
        if self._has_started.is_set():
            self._restore()
        return None if self._is_restored.is_set() else _TICK_SECONDS

    def _take_finished(self, frame: int) -> Picture | None:
        """Wait a moment for a frame. Blender may skip a frame, or ask for one twice."""
        deadline = time.monotonic() + _TICK_SECONDS
        while not self._last_finished or self._last_finished.frame != frame:
            try:
                timeout = max(deadline - time.monotonic(), 0)
                self._last_finished = self._farm_render.finished.get(timeout=timeout)
            except queue.Empty:
                return None
        return self._last_finished

    def _with_losses(self, status: str) -> str:
        count = len(self._farm_render.losses or ())
        return f"rayfarm: {status}" + (f" | Losses: {count}, in Render Properties" if count else "")


def _unregister_engine() -> None:
    if FarmEngine.window or not FarmEngine.is_registered:
        return
    if bpy.app.is_job_running("RENDER"):  # Blender's render thread may still use the class.
        bpy.app.timers.register(_unregister_engine, first_interval=_TICK_SECONDS, persistent=True)
    else:
        bpy.utils.unregister_class(FarmEngine)
