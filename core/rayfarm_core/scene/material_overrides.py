"""Changes to some fields of a model's own material."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    WrapValidator,
    create_model,
    model_serializer,
)

from rayfarm_core.scene.materials import Material, Mix, Principled
from rayfarm_core.scene.textures import ColorOrTexture
from rayfarm_core.scene.values import Color, Kelvin, SchemaModel, by_type, checker, json_keys


class _Override(SchemaModel):
    tint: Color | None = Field(default=None, description="Multiplies the base colour.")
    emission: ColorOrTexture | None = None
    temperature: Kelvin | None = None

    @property
    def changes(self) -> dict[str, Any]:
        """The fields that were given. One that was given as null removes a map."""
        return {name: value for name, value in vars(self).items() if name in self.model_fields_set}

    @model_serializer(mode="wrap")
    def _given_only(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {
            key: value for key, value in serialize(self).items() if key in self.model_fields_set
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Override) and self.changes == other.changes

    def __hash__(self) -> int:
        return hash(tuple(self.changes.items()))


def _field_of_any(types: list[Any]) -> Any:
    """Make a field type that takes what any of `types` does, and gives the first one's errors."""
    checks = [checker(each) for each in types]

    def check(given: Any, _: object) -> Any:
        for other in checks[1:] if not _accepts(checks[0], given) else ():
            if _accepts(other, given):
                return other(given)
        return checks[0](given)

    union = types[0]
    for other in types[1:]:
        union = union | other
    return Annotated[union, WrapValidator(check)]


def _accepts(check: Any, given: Any) -> bool:
    try:
        check(given)
    except ValidationError:
        return False
    return True


def _material_fields() -> dict[str, Any]:
    """Collect the fields of every type of material, so that a new one needs no edit here."""
    types: dict[str, list[Any]] = {}
    for material in dict.fromkeys([Principled, *get_args(Material)]):
        for name in () if material is Mix else json_keys(material).keys() - {"type"}:
            types.setdefault(name, []).append(material.model_fields[name].rebuild_annotation())
    return {name: (_field_of_any(types[name]), None) for name in sorted(types)}


if TYPE_CHECKING:

    class MaterialOverride(_Override):
        def __init__(self, **fields: Any) -> None: ...

else:
    MaterialOverride = create_model(
        "MaterialOverride",
        __base__=_Override,
        __doc__="Changes the given fields of a model's material, and keeps the rest.",
        __module__=__name__,
        **_material_fields(),
    )

_check_replacement = checker(Annotated[str | Material, by_type(Material, or_name=True)])


def _replacement_or_override(given: Any, _: object) -> Any:
    if isinstance(given, MaterialOverride) or (isinstance(given, Mapping) and "type" not in given):
        return MaterialOverride.model_validate(given)
    return _check_replacement(given)


ModelMaterial = Annotated[
    str | Material | MaterialOverride, WrapValidator(_replacement_or_override)
]
