"""The methods of light transport, each with only the settings that it honours."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from rayfarm_core.scene.limits import MAX_BOUNCES, MAX_NEIGHBORS, MAX_PHOTONS
from rayfarm_core.scene.values import (
    WHOLE,
    AutoFlag,
    Flag,
    Positive,
    SchemaModel,
    number,
    validation_error,
    whole_number,
)

Bounces = Annotated[int, whole_number(0, MAX_BOUNCES), WHOLE]
_USUAL_ABSORPTION = {"mean_color": 0.1, "constant": 0.5}


class Roulette(SchemaModel):
    """How paths are ended at random. Every kind is unbiased."""

    type: Literal["throughput", "max_color", "mean_color", "constant"] = "throughput"
    min_absorption: Annotated[float, number(ge=0, lt=1)] = Field(
        default=0.0,
        description="The least chance of ending at a bounce. By default 0.1 for mean_color, "
        "0.5 for constant, and otherwise 0, or 0.05 for photons.",
    )

    @model_validator(mode="before")
    @classmethod
    def _default_by_type(cls, given: Any) -> Any:
        if isinstance(given, dict) and (usual := _USUAL_ABSORPTION.get(str(given.get("type")))):
            return {"min_absorption": usual} | given
        return given


class _Integrator(SchemaModel):
    max_bounces: Bounces = Field(
        default=12, description="0 shows emitters only; 1 is direct light."
    )
    roulette: Roulette = Field(default_factory=Roulette)

    @classmethod
    def _why_unknown(cls, key: str) -> str:
        for other in get_args(Integrator):
            if key in other.model_fields:
                this, that = (kind.model_fields["type"].default for kind in (cls, other))
                return f"is a setting of the `{that}` integrator, which `{this}` cannot honour"
        return super()._why_unknown(key)


class PathIntegrator(_Integrator):
    """Paths from the camera. Every setting but the bounces converges to the same image."""

    type: Literal["path"] = "path"
    max_diffuse_bounces: Annotated[int, whole_number(1, MAX_BOUNCES), WHOLE] | None = Field(
        default=None, description="A path ends at so many diffuse bounces, within `max_bounces`."
    )
    max_volume_bounces: Annotated[int, whole_number(1, MAX_BOUNCES), WHOLE] | None = Field(
        default=None, description="Likewise in media: 1 is single scattering."
    )
    min_bounces: Bounces = Field(default=0, description="2 is indirect light only.")
    next_event: Flag = Field(default=True, description="Whether lights are sampled at each bounce.")
    direction_sampling: Literal["brdf", "cos", "uniform", "uniform_rejection"] = "brdf"
    light_selection: Literal["tree", "power", "area", "uniform", "all"] = "tree"
    mis: Literal["power", "balance", "none"] = "power"
    guiding: AutoFlag = Field(
        default="auto",
        description="Whether paths learn where the light comes from. `auto` guides the scenes that "
        "are noisy without it.",
    )
    caustics: AutoFlag = Field(
        default="auto",
        description="Whether photons carry the light of small lights through glass and off "
        "mirrors. `true` also takes large lights, thin glass and smooth plastic.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_bounces > self.max_bounces:
            message = f"is above `max_bounces`, {self.max_bounces}, so no light would count"
            raise validation_error(message, "min_bounces")
        if self.guiding is True and self.direction_sampling != "brdf":
            raise validation_error("needs the `direction_sampling` to be `brdf`", "guiding")
        return self


class LightTracing(_Integrator):
    """Paths from the lights, joined to the camera. It cannot see mirrors or smooth glass."""

    type: Literal["light_tracing"] = "light_tracing"


class PhotonMapping(_Integrator):
    """Finds the caustics of any light, and is biased by its gathering radius."""

    type: Literal["photon"] = "photon"
    roulette: Roulette = Field(default_factory=lambda: Roulette(min_absorption=0.05))
    photons: Annotated[int, whole_number(1, MAX_PHOTONS), WHOLE] = 200_000
    caustic_photons: Annotated[int, whole_number(0, MAX_PHOTONS), WHOLE] = Field(
        default=1_000_000, description="0 means one map for everything."
    )
    neighbors: Annotated[int, whole_number(1, MAX_NEIGHBORS), WHOLE] | None = Field(
        default=100,
        description="How many of the nearest photons are gathered, unless `radius` is given.",
    )
    radius: Positive | None = None
    final_gather: Flag = True
    view: Literal["radiance", "density", "paths"] = "radiance"

    @field_validator("roulette")
    @classmethod
    def _absorb_some(cls, roulette: Roulette) -> Roulette:
        if "min_absorption" in roulette.model_fields_set:
            return roulette
        return Roulette(type=roulette.type, min_absorption=0.05)

    @model_validator(mode="before")
    @classmethod
    def _radius_replaces_neighbors(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("radius") is not None:
            return {"neighbors": None} | given
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.neighbors is None) == (self.radius is None):
            raise validation_error(
                "photons are gathered by `neighbors` or by `radius`: give one", "radius"
            )
        return self


Integrator = PathIntegrator | LightTracing | PhotonMapping
