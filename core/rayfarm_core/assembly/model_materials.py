"""Describes a model's own materials in the scene format, and applies a scene's changes to them."""

import itertools
from typing import Any

from pydantic import ValidationError

from rayfarm_core import importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.world import Rgb
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.scene.textures import AnyTexture, BaseTexture, scaled, upper_bound
from rayfarm_core.scene.values import JsonPath, SchemaModel

# The field that holds each type's base colour. In an override, the first three are synonyms.
_BASE_COLORS = "base_color", "color", "diffuse", "transmittance"
_GLOSS_FIELDS = {"roughness", "metallic", "specular", "specular_color", "ior", "transmission"}
_MAX_DESCRIBED = 1_000


def apply_override(material: fmt.Material, override: fmt.MaterialOverride, path: JsonPath) -> Any:
    """Return the material with the given fields changed. Raises SceneError, at `path`."""
    given = override.changes
    tint = given.pop("tint", None)
    given = {name: given[name] for name in given if name not in ("emission", "temperature")}
    if isinstance(material, fmt.Diffuse) and given.keys() - {*vars(material), *_BASE_COLORS}:
        # A file's diffuse material is a principled one with no specular, and takes its fields.
        specular = 1.0 if given.keys() & _GLOSS_FIELDS else 0.0
        bump = {"bump": material.bump, "bump_height": material.bump_height}
        material = fmt.Principled(base_color=material.color, specular=specular).model_copy(
            update=bump
        )
    fields = dict(vars(material))
    base_color = next((name for name in _BASE_COLORS if name in fields), None)
    for name, value in given.items():
        field = base_color if name in _BASE_COLORS[:3] else name
        if field not in fields:
            known = ", ".join(name for name in fields if name != "type")
            message = f"the file's material is `{material.type}`, which has only {known}"
            raise _error((*path, name), f"{message}; give a `type` to replace it")
        fields[field] = value
    try:
        changed = type(material).model_validate(fields)
    except ValidationError as error:
        place, message = fmt.problems_in(error)[0]
        raise SceneError([Problem(f"{fmt.format_path(path)}.{place}", message)]) from None
    if tint is None:
        return changed
    if base_color is None:
        raise _error((*path, "tint"), f"the file's material is `{material.type}`, with no colour")
    return changed.model_copy(update={base_color: _tinted(getattr(changed, base_color), tint)})


def _tinted(color: Rgb | AnyTexture, tint: Rgb) -> Rgb | AnyTexture:
    if isinstance(color, BaseTexture):
        return scaled(color, tint)
    red, green, blue = (min(a * b, max(*color, 1.0)) for a, b in zip(color, tint, strict=True))
    return red, green, blue


def _error(path: JsonPath, message: str) -> SceneError:
    return SceneError([Problem(fmt.format_path(path), message)])


def describe_materials(
    file: str, model: importers.ImportedModel, assets: FrameAssets
) -> dict[str, dict[str, Any]]:
    """Return each material as scene-format JSON, with any `emission` and without defaults."""

    def describe(value: Any) -> Any:
        if isinstance(value, SchemaModel) and not isinstance(value, fmt.Texture):
            return value.model_dump(mode="json")
        if not isinstance(value, fmt.Texture):
            return list(value) if isinstance(value, tuple) else value
        fields = value.model_dump(mode="json", exclude_defaults=True)
        return fields | {"file": assets.name_of(value.file) or f"{file}#{value.file[:8]}"}

    described = {}
    for name, imported in itertools.islice(model.materials.items(), _MAX_DESCRIBED):
        material = imported.material
        defaults = type(material).model_fields
        fields = {key: v for key, v in vars(material).items() if v != defaults[key].default}
        if any(upper_bound(imported.emission)):
            fields["emission"] = imported.emission
        described[name] = {"type": material.type} | {k: describe(v) for k, v in fields.items()}
    return described
