"""The schema's basic types: numbers, vectors, colours, names and tagged unions."""

import difflib
import functools
import numbers
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from rayfarm_core.scene.limits import MAX_NUMBER

JsonPath = tuple[str | int, ...]  # A JSON path, taken apart.

T = TypeVar("T")
if TYPE_CHECKING:  # Programs give lists, which a model keeps as tuples.
    Many = Sequence[T]
else:
    Many = tuple[T, ...]


def validation_error(message: str, *steps: str | int) -> ValidationError:
    """Make an error for a validator to raise, at the path `steps` below the checked value."""
    return validation_errors([(steps, message)])


def validation_errors(errors: Iterable[tuple[JsonPath, str]]) -> ValidationError:
    details = [
        InitErrorDetails(
            type=PydanticCustomError("scene", "{message}", {"message": printable(message)}),
            loc=tuple(printable(step) if isinstance(step, str) else step for step in steps),
            input=None,
        )
        for steps, message in errors
    ]
    return ValidationError.from_exception_data("scene", details, hide_input=True)


def printable(text: str) -> str:
    """Shorten text and escape lone surrogates, which JSON allows and encoders reject."""
    return text[:2000].encode(errors="backslashreplace").decode()


def unknown(kind: str, name: object, real_names: Iterable[str]) -> str:
    """Word an unknown-name error, with the closest real name and the list of real names."""
    names, given = list(real_names), str(name)[:100]
    if not names:
        return f"unknown {kind} {given!r}; there are none"
    folded = {real.lower(): real for real in names[:2000]}
    nearest = difflib.get_close_matches(given.lower(), folded, n=1, cutoff=0.5)
    guess = f"did you mean {folded[nearest[0]]!r}? Choose" if nearest else "choose"
    more = f" and {len(names) - 40} more" if len(names) > 40 else ""
    return f"unknown {kind} {given!r}; {guess} from {', '.join(names[:40])}{more}"


def _require_type(schema: dict[str, Any]) -> None:
    """Require `type` in the JSON Schema, except for the default camera, integrator and texture."""
    kind = schema["properties"].get("type", {}).get("const")
    if kind not in (None, "perspective", "path", "image"):
        schema["required"] = ["type", *schema.get("required", ())]


class SchemaModel(BaseModel):
    """The base class of every JSON object in the format."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
        json_schema_extra=_require_type,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.keys() <= _accepted_keys(cls):
            unknown_keys = [str(key) for key in given if key not in _accepted_keys(cls)]
            raise validation_errors(((key,), cls._why_unknown(key)) for key in unknown_keys[:10])
        return given

    @classmethod
    def _why_unknown(cls, key: str) -> str:
        return unknown("key", key, json_keys(cls).values())


@functools.cache
def json_keys(model: type[SchemaModel]) -> dict[str, str]:
    """Map each field's name to its JSON key. They differ where the key is not valid Python."""
    return {name: field.serialization_alias or name for name, field in model.model_fields.items()}


@functools.cache
def _accepted_keys(model: type[SchemaModel]) -> frozenset[str]:
    return frozenset([*json_keys(model), *json_keys(model).values()])


def by_type(union: Any, default: str | None = None, *, or_name: bool = False) -> WrapValidator:
    """Choose a union's member by `type`. Unlike pydantic's way, it adds no tag to error paths."""
    classes = {member.model_fields["type"].default: member for member in get_args(union)}

    def choose(given: Any, _: object) -> Any:
        if isinstance(given, union) or (or_name and isinstance(given, str)):
            return given
        if not isinstance(given, Mapping):
            raise validation_error(
                "should be a name or an object" if or_name else "should be an object"
            )
        kind = given.get("type", default)
        if kind is None:
            raise validation_error(f"is required; choose from {', '.join(classes)}", "type")
        if not isinstance(kind, str) or kind not in classes:
            raise validation_error(unknown("type", kind, classes), "type")
        return classes[kind].model_validate(given)

    return WrapValidator(choose)


def _whole(given: Any) -> Any:
    """Let 64.0, 1e6 and NumPy's integers through, as JSON Schema does."""
    if isinstance(given, float):
        return int(given) if given.is_integer() else given
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        return int(given)
    return given


def whole_number(minimum: int, maximum: int) -> Any:
    """Bound an integer. Put WHOLE after this, or the JSON Schema loses the bounds."""
    return Field(strict=True, ge=minimum, le=maximum)


WHOLE = BeforeValidator(_whole)


def number(**bounds: Any) -> Any:
    return Field(strict=True, allow_inf_nan=False, **bounds)


Number = Annotated[float, number(ge=-MAX_NUMBER, le=MAX_NUMBER)]
NotNegative = Annotated[float, number(ge=0, le=MAX_NUMBER)]
Positive = Annotated[float, number(gt=0, le=MAX_NUMBER)]
Fraction = Annotated[float, number(ge=0, le=1)]
Kelvin = Annotated[
    float,
    number(ge=800, le=40_000),
    Field(description="Kelvin. Multiplies the colour by a black body's, at luminance 1."),
]
Flag = Annotated[bool, Field(strict=True)]


def _auto_or_flag(given: Any) -> Any:
    if not (isinstance(given, bool) or given == "auto"):
        raise ValueError('must be "auto", true or false')
    return given


AutoFlag = Annotated[Literal["auto"] | bool, BeforeValidator(_auto_or_flag)]


def checker(kind: Any) -> Callable[[Any], Any]:
    """Return a validator for one type. It is built on first use, to keep imports quick."""
    adapter = functools.cache(lambda: TypeAdapter(kind))
    return lambda given: adapter().validate_python(given)


HEX_COLOR = re.compile("#[0-9a-fA-F]{6}")


@functools.cache
def _linear_levels() -> list[float]:
    """Decode the 256 levels of sRGB. NumPy is imported late, so that the format loads quickly."""
    from rayfarm_core.deterministic_math import power

    curve = power([(level / 255 + 0.055) / 1.055 for level in range(11, 255)], 2.4).tolist()
    return [level / 255 / 12.92 for level in range(11)] + curve + [1.0]


def linear_color(hex_color: str) -> list[float]:
    """Convert "#RRGGBB", which is sRGB, to linear RGB."""
    return [_linear_levels()[level] for level in bytes.fromhex(hex_color[1:])]


def _row(length: int, item: Any, *, or_one: bool = False, or_hex: bool = False) -> BeforeValidator:
    """Check a row's shape first, which gives one message instead of one for each entry."""
    wanted = f"should be {'one number or ' if or_one else ''}a list of {length} numbers"
    wanted += ', or "#RRGGBB"' if or_hex else ""
    check_item = checker(item)

    def check(given: Any) -> Any:
        if hasattr(given, "tolist"):
            given = given.tolist()
        if isinstance(given, list | tuple) and len(given) == length:
            return given
        if or_one and isinstance(given, int | float):
            return (check_item(given),) * length
        if or_hex and isinstance(given, str) and HEX_COLOR.fullmatch(given):
            return linear_color(given)
        raise validation_error(wanted)

    row = Annotated[list[item], Field(min_length=length, max_length=length)]
    accepted = item | row if or_one else row
    hex_color = Annotated[str, Field(pattern=f"^{HEX_COLOR.pattern}$")]
    return BeforeValidator(
        check, json_schema_input_type=accepted | hex_color if or_hex else accepted
    )


def _not_zero(vector: tuple[float, ...]) -> tuple[float, ...]:
    if max(map(abs, vector)) < 1e-30:
        raise validation_error("should not be zero, since it gives a direction")
    return vector


Pair = Annotated[tuple[Number, Number], _row(2, Number)]
PairOrOne = Annotated[tuple[Number, Number], _row(2, Number, or_one=True)]
PositivePairOrOne = Annotated[tuple[Positive, Positive], _row(2, Positive, or_one=True)]
FiveNumbers = Annotated[tuple[Number, Number, Number, Number, Number], _row(5, Number)]
Vector = Annotated[tuple[Number, Number, Number], _row(3, Number)]
VectorOrOne = Annotated[tuple[Number, Number, Number], _row(3, Number, or_one=True)]
Direction = Annotated[Vector, AfterValidator(_not_zero)]
Row = Annotated[tuple[Number, Number, Number, Number], _row(4, Number)]
Color = Annotated[
    tuple[NotNegative, NotNegative, NotNegative], _row(3, NotNegative, or_one=True, or_hex=True)
]
SignedColor = Annotated[tuple[Number, Number, Number], _row(3, Number, or_one=True, or_hex=True)]
Reflectance = Annotated[
    tuple[Fraction, Fraction, Fraction], _row(3, Fraction, or_one=True, or_hex=True)
]

BLACK, GREY, WHITE = (0.0, 0.0, 0.0), (0.5, 0.5, 0.5), (1.0, 1.0, 1.0)


def normalize_file_name(name: str) -> str:
    """Normalise a path to the spelling by which a scene's files are matched with its `assets`."""
    return posixpath.normpath(name.replace("\\", "/"))


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise validation_error("should not hold a NUL character")
    return text


Name = Annotated[str, Field(strict=True, max_length=1000), AfterValidator(_without_nul)]


def _usable_as_layer(name: str) -> str:
    if name != name.strip() or not name.isprintable() or set(name) & set(",/\\"):
        raise validation_error("should have no comma or slash, and no space at either end")
    return name


LightGroup = Annotated[
    str,
    Field(strict=True, min_length=1, max_length=60),  # An EXR channel's name has 255 bytes.
    Field(description="The layer of the `light_groups` pass that takes its light."),
    AfterValidator(_usable_as_layer),
]
FileName = Annotated[
    str,
    Field(strict=True, min_length=1, max_length=4096),
    AfterValidator(_without_nul),
    AfterValidator(normalize_file_name),
]
