"""Which frames there are, and what changes between them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from rayfarm_core.scene.limits import MAX_FRAMES, MAX_KEYED_VALUES
from rayfarm_core.scene.values import (
    WHOLE,
    Flag,
    Many,
    Name,
    SchemaModel,
    number,
    validation_error,
    whole_number,
)

Frame = Annotated[int, whole_number(1, MAX_FRAMES), WHOLE]
FrameOrZero = Annotated[int, whole_number(0, MAX_FRAMES), WHOLE]  # Blender has a frame 0.
FractionalFrame = Annotated[
    float,
    number(ge=-1, le=MAX_FRAMES + 1),
    AfterValidator(lambda frame: int(frame) if frame.is_integer() else frame),
    PlainSerializer(lambda frame: frame),  # A whole frame stays an integer.
]


class Keyframe(SchemaModel):
    """Values at one frame. Each moves on to the next keyframe that sets the same path."""

    frame: FractionalFrame = Field(description="It may lie between frames, for motion blur.")
    set: dict[Name, Any] = Field(description='Numbers by path: {"camera.position": [0, 1, 5]}.')
    interpolation: Literal["linear", "smooth", "step"] = "linear"


class Animation(SchemaModel):
    """Frames, numbered from 1. `first`, `last` and `step` choose among them and change none."""

    frames: Frame
    fps: Annotated[float, number(ge=0.001, le=1000)] = 24.0
    turntable: Flag = Field(default=False, description="One full turn, under fixed lights.")
    keyframes: Many[Keyframe] = Field(default=(), max_length=MAX_KEYED_VALUES, fail_fast=True)
    first: Frame = 1
    last: Frame | None = None
    step: Frame = 1
    only: Many[FrameOrZero] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_FRAMES,
        description="The frames to render, in place of `first`, `last` and `step`.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        last = self.last or self.frames
        if last > self.frames:
            raise validation_error(f"should be at most `frames`, {self.frames}", "last")
        if self.first > last:
            raise validation_error(f"comes after the last frame, {last}", "first")
        if self.only and max(self.only) > self.frames:
            raise validation_error(f"has frame {max(self.only)}, of {self.frames} frames", "only")
        if sum(len(keyframe.set) for keyframe in self.keyframes) > MAX_KEYED_VALUES:
            raise validation_error(
                f"set more values than the limit of {MAX_KEYED_VALUES:,}", "keyframes"
            )
        return self
