"""Where an object stands, and how a texture lies on it."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rayfarm_core.scene.values import (
    Number,
    Pair,
    PairOrOne,
    Row,
    SchemaModel,
    Vector,
    VectorOrOne,
    validation_error,
)

Rows = tuple[Row, Row, Row, Row]


def _four_rows(given: Any) -> Any:
    if not hasattr(given, "__len__") or isinstance(given, str | dict) or len(given) != 4:
        raise validation_error("should be four rows of four numbers")
    return given


def _affine_and_invertible(rows: Rows) -> Rows:
    if any(abs(got - wanted) > 1e-6 for got, wanted in zip(rows[3], (0, 0, 0, 1), strict=True)):
        raise validation_error("should be [0, 0, 0, 1]; the translation goes in the last column", 3)
    (a, b, c, _), (d, e, f, _), (g, h, i, _) = rows[:3]
    terms = (a * e * i, b * f * g, c * d * h, -c * e * g, -b * d * i, -a * f * h)
    if abs(sum(terms)) <= 1e-12 * sum(map(abs, terms)):
        raise validation_error("is singular: it flattens what it is applied to")
    return (*rows[:3], (0.0, 0.0, 0.0, 1.0))


Matrix = Annotated[Rows, BeforeValidator(_four_rows), AfterValidator(_affine_and_invertible)]


def _refuse_both_forms(transform: "Transform | UvTransform") -> None:
    if transform.matrix is None:
        return
    for name in ("scale", "rotate", "translate"):
        if getattr(transform, name) != type(transform).model_fields[name].default:
            raise validation_error(
                "cannot stand beside `matrix`, which is the whole transform", name
            )


class Transform(SchemaModel):
    """Scale, then rotate about the fixed X, Y and Z axes, then translate. Or one matrix."""

    scale: VectorOrOne = (1.0, 1.0, 1.0)
    rotate: Vector = Field(default=(0.0, 0.0, 0.0), description="Degrees about X, Y and Z.")
    translate: Vector = (0.0, 0.0, 0.0)
    matrix: Matrix | None = Field(
        default=None, description="Four rows; it multiplies column vectors."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        _refuse_both_forms(self)
        if min(map(abs, self.scale)) < 1e-30:
            raise validation_error(
                "should not be 0 along any axis, which flattens the object", "scale"
            )
        return self


class UvTransform(SchemaModel):
    """Scale, then rotate, then translate the texture coordinates. Or one matrix."""

    scale: PairOrOne = Field(default=(1.0, 1.0), description="4 repeats the image four times.")
    rotate: Number = Field(default=0.0, description="Degrees, from u toward v.")
    translate: Pair = (0.0, 0.0)
    matrix: tuple[Vector, Vector] | None = Field(
        default=None, description="It multiplies (u, v, 1)."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        _refuse_both_forms(self)
        return self

    def rows(self) -> tuple[tuple[float, float, float], tuple[float, float, float]]:
        """The two rows of its matrix, whichever way it was given."""
        # Here, so that importing the format does not load NumPy.
        from rayfarm_core.deterministic_math import cos_degrees, sin_degrees

        if self.matrix:
            return self.matrix
        (su, sv), (tu, tv) = self.scale, self.translate
        cos, sin = float(cos_degrees(self.rotate)), float(sin_degrees(self.rotate))
        return (cos * su, -sin * sv, tu), (sin * su, cos * sv, tv)
