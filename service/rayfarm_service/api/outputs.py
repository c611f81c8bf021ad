"""The query parameters that choose a download's format, size and tone mapping."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Any, Literal

from fastapi import Depends, Query
from pydantic import BeforeValidator, WithJsonSchema

from rayfarm_core.aovs import AOVS
from rayfarm_core.film import FORMATS, Output
from rayfarm_core.film.options import MAX_SCALED_SIZE
from rayfarm_core.film.tonemap import TONE_MAPPINGS
from rayfarm_service.api.errors import InvalidRequest


class ImageFormat(StrEnum):
    PNG = "png"
    JPG = "jpg"
    WEBP = "webp"
    TIFF = "tiff"
    EXR = "exr"
    NPZ = "npz"


def _canonical_format(format: str) -> str:
    return {"jpeg": "jpg", "tif": "tiff"}.get(format.lower(), format.lower())


Format = Annotated[ImageFormat, BeforeValidator(_canonical_format), Query()]
MaxSize = Annotated[
    int | None,
    Query(ge=1, le=MAX_SCALED_SIZE, description="Scale down to this many pixels a side."),
]
FrameNumber = Annotated[int | None, Query(ge=-(2**31), le=2**31 - 1)]


_EXPOSURE = WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string", "const": "auto"}]})


def _one_of(choices: Iterable[str]) -> WithJsonSchema:
    """List the choices in OpenAPI only. `Output` validates, with the command line's messages."""
    return WithJsonSchema({"type": "string", "enum": list(choices)})


async def _display_options(
    exposure: Annotated[str | None, _EXPOSURE, Query(description="Stops, or `auto`.")] = None,
    tone_mapping: Annotated[str | None, _one_of(TONE_MAPPINGS), Query()] = None,
    aov: Annotated[
        str | None, _one_of(AOVS), Query(alias="pass", description="As a picture.")
    ] = None,
    denoised: Annotated[bool | None, Query(description="False gives the noisy film.")] = None,
    lights: Annotated[
        str | None, Query(description="Gains for light groups, as in `key:2,fill:0.5*3200K`.")
    ] = None,
    white_balance: Annotated[
        str | None, Query(description="The light that is to be neutral: kelvin, or `#RRGGBB`.")
    ] = None,
) -> Output:
    stops = _parse_exposure(exposure)
    return Output(
        exposure=stops,
        tone_mapping=tone_mapping,
        aov=aov,
        denoised=denoised,
        lights=lights,
        white_balance=white_balance,
    )


DisplayOptions = Annotated[Output, Depends(_display_options)]


async def _file(
    display: DisplayOptions,
    format: Format = ImageFormat.PNG,
    bit_depth: Annotated[
        int | None, Query(description="8, 16 or 32, as the format allows.")
    ] = None,
    max_size: MaxSize = None,
    raw: Annotated[
        bool | None, Query(description="The ids or depths of `pass` themselves, in a PNG.")
    ] = None,
    depth_unit: Annotated[
        float | None, Query(description="One step of a raw depth, in scene units: 0.001.")
    ] = None,
    color_space: Annotated[
        str | None, Query(description="Of `exr` and `npz`: a linear one, such as `ACEScg`.")
    ] = None,
) -> Output:
    return replace(
        display,
        format=format.value,
        bit_depth=bit_depth,
        max_size=max_size,
        color_space=color_space,
        raw=raw,
        depth_unit=depth_unit,
    )


FileOutput = Annotated[Output, Depends(_file)]


def binary(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """Describe a download's responses. Client generators need octet-stream, so it comes first."""
    schema = {"schema": {"type": "string", "format": "binary"}}
    content = dict.fromkeys(("application/octet-stream", *media_types), schema)
    return {
        200: {"description": "The file.", "content": content},
        206: {"description": "The part that `Range` asked for.", "content": content},
        304: {"description": "The file still matches `If-None-Match`."},
    }


IMAGES = binary(*(FORMATS[format].media_type for format in ImageFormat))


def _parse_exposure(exposure: str | None) -> float | Literal["auto"] | None:
    if exposure is None:
        return None
    try:
        return "auto" if exposure == "auto" else float(exposure)
    except ValueError:
        raise InvalidRequest.at("exposure", 'must be a number of stops, or "auto"') from None
