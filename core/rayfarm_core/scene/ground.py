"""The shadow catcher that a scene can ask for under its objects."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, WrapValidator

from rayfarm_core.scene.values import Flag, SchemaModel, checker, number


class Ground(SchemaModel):
    """How the shadows on the ground, and on any other catcher, are shown."""

    strength: Annotated[float, number(ge=0, le=4)] = Field(
        default=1.0, description="Multiplies the share of the light that a shadow takes."
    )
    fade: Flag = Field(
        default=True, description="Takes the shadow to nothing before the image's edge."
    )


_check_flag = checker(Flag)


def _flag_or_settings(given: Any, _: object) -> Any:
    has_settings = isinstance(given, Mapping | Ground)
    return Ground.model_validate(given) if has_settings else _check_flag(given)


GroundOrFlag = Annotated[Flag | Ground, WrapValidator(_flag_or_settings)]
