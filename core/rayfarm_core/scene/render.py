"""The image to make, and how."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, WrapValidator, field_validator, model_validator

from rayfarm_core.aovs import AOVS, LIGHT_GROUPS
from rayfarm_core.scene import limits
from rayfarm_core.scene.integrators import Integrator, PathIntegrator
from rayfarm_core.scene.values import (
    WHOLE,
    FileName,
    Flag,
    Fraction,
    Many,
    Positive,
    SchemaModel,
    by_type,
    checker,
    number,
    validation_error,
    whole_number,
)

Side = Annotated[int, whole_number(1, limits.MAX_SIDE), WHOLE]
Offset = Annotated[int, whole_number(0, limits.MAX_SIDE - 1), WHOLE]
Samples = Annotated[int, whole_number(1, limits.MAX_SAMPLES), WHOLE]
if TYPE_CHECKING:
    Pass = str
else:
    Pass = Literal[*AOVS, LIGHT_GROUPS]
ToneMapping = Literal["srgb", "agx", "pbr_neutral", "aces"]
Stops = Annotated[float, number(ge=-64, le=64)]
_check_stops = checker(Stops)


def _stops_or_auto(given: Any, _: object) -> Any:
    if not isinstance(given, str):
        return _check_stops(given)
    if given != "auto":
        raise validation_error('should be a number of stops, or "auto"')
    return given


class LookupTable(SchemaModel):
    """A tone mapping given as an image that holds a 3D lookup table."""

    file: FileName


_check_tone_mapping = checker(ToneMapping | None)


def _name_or_table(given: Any, _: object) -> Any:
    is_table = isinstance(given, Mapping | LookupTable)
    return LookupTable.model_validate(given) if is_table else _check_tone_mapping(given)


class Accelerator(SchemaModel):
    """How rays find surfaces. Every choice gives the same hits."""

    type: Literal["bvh", "none"] = "bvh"
    split: Literal["sah", "midpoint"] = "sah"
    max_leaf_size: Annotated[int, whole_number(1, limits.MAX_LEAF_SIZE), WHOLE] = 8

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("split", "max_leaf_size") if self.type == "none" else ():
            if getattr(self, name) != Accelerator.model_fields[name].default:
                raise validation_error(
                    "shapes a tree, and the accelerator `none` builds no tree", name
                )
        return self


class Adaptive(SchemaModel):
    """A pixel stops once its 95% interval is within `tolerance` times its mean luminance."""

    tolerance: Positive = 0.05
    batch_size: Samples = 32
    min_samples: Annotated[int, whole_number(0, limits.MAX_SAMPLES), WHOLE] = 64


class Crop(SchemaModel):
    """The pixels to render, from the frame's top left corner."""

    x: Offset = 0
    y: Offset = 0
    width: Side
    height: Side


class Render(SchemaModel):
    """The image's size and quality, its layers, and the method that computes it."""

    width: Side = 800
    height: Side = 600
    samples: Samples = Field(default=64, description="Per pixel; the most, under `adaptive`.")
    seed: Annotated[int, whole_number(0, 2**32 - 1), WHOLE] = 0
    filter: Literal["gaussian", "tent", "box"] = "gaussian"
    shutter: Fraction = Field(
        default=0.0, description="The share of a frame for which it is open, centred on the frame."
    )
    integrator: Annotated[Integrator, by_type(Integrator, "path")] = Field(
        default_factory=PathIntegrator
    )
    accelerator: Accelerator = Field(default_factory=Accelerator)
    adaptive: Adaptive | None = None
    passes: Many[Pass] = Field(
        default=(), fail_fast=True, description="Extra layers, in EXR and NPZ."
    )
    denoise: Flag = False
    clamp_indirect: Positive | None = Field(
        default=None, description="The most indirect light that one sample may carry. Biased."
    )
    transparent_background: Flag = False
    transparent_glass: Flag = Field(
        default=False, description="Smooth glass shows the background, in alpha if that is clear."
    )
    crop: Crop | None = None
    exposure: Annotated[Stops | Literal["auto"], WrapValidator(_stops_or_auto)] = Field(
        default=0.0, description='Stops, or "auto". It leaves EXR untouched.'
    )
    tone_mapping: Annotated[ToneMapping | LookupTable | None, WrapValidator(_name_or_table)] = (
        Field(
            default=None, description="By default srgb, or pbr_neutral under the studio or a sky."
        )
    )
    storage: Literal["full", "images", "half"] = Field(
        default="full",
        description="What is kept of a finished frame: its sums, which `extend` adds to; only what "
        "downloads need; or that with colours at the precision of a half.",
    )

    @property
    def follows_motion(self) -> bool:
        """Whether a frame needs the scene at other times too."""
        return bool(self.shutter) or "flow" in self.passes

    @field_validator("passes")
    @classmethod
    def _each_once(cls, passes: tuple[Pass, ...]) -> tuple[Pass, ...]:
        return tuple(dict.fromkeys(passes))

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        light_tracing = self.integrator.type == "light_tracing"
        maximum = limits.MAX_LIGHT_TRACING_PIXELS if light_tracing else limits.MAX_PIXELS
        if self.width * self.height > maximum:
            whose = "`light_tracing`'s" if light_tracing else "the"
            size = f"{self.width} x {self.height}"
            raise validation_error(f"{size} is past {whose} limit of {maximum:,} pixels", "width")
        crop = self.crop
        if crop and (crop.x + crop.width > self.width or crop.y + crop.height > self.height):
            raise validation_error(
                f"reaches outside the {self.width} x {self.height} frame", "crop"
            )
        return self

    @model_validator(mode="after")
    def _check_integrator(self) -> Self:
        method = self.integrator.type
        if self.adaptive and method == "light_tracing":
            why = "`light_tracing` cannot choose the pixels that its paths land on; use `path`"
            raise validation_error(why, "adaptive")
        if self.clamp_indirect is not None and method != "path":
            why = f"clamps camera paths, so it needs the `path` integrator, not `{method}`"
            raise validation_error(why, "clamp_indirect")
        if method != "path" and LIGHT_GROUPS in self.passes:
            why = f"`{LIGHT_GROUPS}` needs the `path` integrator, not `{method}`"
            raise validation_error(why, "passes")
        if method != "path" and self.transparent_glass:
            why = f"needs the `path` integrator, not `{method}`"
            raise validation_error(why, "transparent_glass")
        if self.shutter and method != "path":
            why = f"motion blur needs the `path` integrator, not `{method}`"
            raise validation_error(why, "shutter")
        return self
