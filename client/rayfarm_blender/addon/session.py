"""The steps of a check, an estimate or a render, on Blender's main thread, and their state."""

from dataclasses import dataclass, field
from typing import Any, Literal

import bpy

from . import output
from .connection import FarmError
from .estimates import describe_estimate
from .farm_render import ADDON_FAULT, FarmRender
from .preferences import address_and_token
from .render_window import RenderWindow
from .snapshot import take_snapshot

Kind = Literal["check", "estimate", "render"]
CANCELLED = "Cancelled"


@dataclass
class PanelState:
    session: "Session | None" = None  # The one under way.
    losses: list[str] | None = None  # Of the last export. None if there was none.
    message: str = ""  # How the last session ended.
    is_error: bool = False
    job_url: str | None = None

    def clear(self) -> None:
        self.losses, self.message, self.is_error, self.job_url = None, "", False, None


state = PanelState()


@dataclass(eq=False)
class Session:
    """Call `step` until the session is no longer `state.session`."""

    kind: Kind
    is_animation: bool
    blocking: bool  # Whether Blender's render runs inside `step`, as it does for scripts.
    farm_render: FarmRender = field(default_factory=FarmRender)
    window: RenderWindow | None = None
    _still: output.StagedStill | None = None
    _has_begun: bool = False
    _success: str = ""
    _frame_count: int = 1

    def start(self, context: Any) -> None:
        state.clear()
        state.session = self
        if self.kind != "check":
            self.farm_render.connect(*address_and_token(context), bpy.app.online_access)

    def step(self, context: Any) -> None:
        try:
            self._advance(context)
        except FarmError as error:
            self.end(self.farm_render.error or str(error), is_error=True)
        except Exception:
            self.end(ADDON_FAULT, is_error=True)
            raise

    def end(self, message: str, *, is_error: bool = False) -> None:
        """End the session, and cancel its job on the farm if that is unfinished."""
        if state.session is not self:
            return
        self._publish()
        state.session, state.message, state.is_error = None, message, is_error
        self.farm_render.cancel()
        if self.window:
            self.window.close()

    def _advance(self, context: Any) -> None:
        self._publish()
        if self.window and self.window.is_rendering:
            return None
        if not self.window and self.farm_render.is_busy:
            return None
        if self.farm_render.error:
            raise FarmError(self.farm_render.error)
        if not self._has_begun:
            self._has_begun = True
            return self._begin(context)
        if self.window and not self.window.is_complete:
            return self.end(CANCELLED)
        if self._still:
            self._still.move_to_output()
        if cost := self.farm_render.cost:
            self._success = describe_estimate(cost, self._frame_count)
        return self.end(self._success)

    def _begin(self, context: Any) -> None:
        scene = context.scene
        if not (scene.camera or any(marker.camera for marker in scene.timeline_markers)):
            raise FarmError("The scene has no camera")
        if self.kind == "check":
            self.farm_render.check(take_snapshot(context, [scene.frame_current]))
            return
        if bpy.app.is_job_running("RENDER"):
            raise FarmError("Blender is already rendering")
        is_animation = self.is_animation
        frames = output.animation_frames(scene) if is_animation else [scene.frame_current]
        if self.kind == "estimate":
            self._frame_count = len(frames)
            self.farm_render.estimate(take_snapshot(context, frames))
            return
        why_not_saved = None if is_animation else output.why_still_is_not_saved(scene)
        file = output.frame_file(scene, frames[0])
        if why_not_saved:
            self._success = f"Rendered, but not saved: {why_not_saved}"
        else:
            output.require_writable_output(scene, frames[0])
            is_one_file = len(frames) == 1 or scene.render.is_movie_format
            saved = file if is_one_file else f"{len(frames)} frames in {file.parent}"
            self._success = f"Saved {saved}"
        self.farm_render.render(take_snapshot(context, frames))
        self.window = RenderWindow(self.farm_render, scene, frames)
        if not (is_animation or why_not_saved):
            self._still = output.StagedStill(scene)
        still = self._still.path if self._still else None
        self.window.start(context, animation=is_animation, still=still, blocking=self.blocking)

    def _publish(self) -> None:
        state.losses, state.job_url = self.farm_render.losses, self.farm_render.job_url
