"""Participating media: fog, smoke and fire."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, WrapValidator

from rayfarm_core.scene.values import (
    BLACK,
    Color,
    FileName,
    NotNegative,
    SchemaModel,
    checker,
    number,
)


class DensityGrid(SchemaModel):
    """Densities that fill an object's bounds, before its transform."""

    file: FileName = Field(description="A .npy, indexed [z, y, x], or a Mitsuba .vol.")


_check_number = checker(NotNegative)


def _number_or_grid(given: Any, _: object) -> Any:
    if isinstance(given, Mapping | DensityGrid):
        return DensityGrid.model_validate(given)
    return _check_number(given)


class Medium(SchemaModel):
    """What fills an object, or the air."""

    absorption: Color = Field(default=BLACK, description="Per unit length.")
    scattering: Color = Field(default=BLACK, description="Per unit length.")
    anisotropy: Annotated[float, number(gt=-1, lt=1)] = Field(
        default=0.0, description="Henyey-Greenstein's g. Positive scatters forward."
    )
    emission: Color = Field(default=BLACK, description="Radiance added per unit length.")
    density: Annotated[NotNegative | DensityGrid, WrapValidator(_number_or_grid)] = Field(
        default=1.0, description="Multiplies absorption, scattering and emission."
    )
