"""Converts between bytes, JSON documents and scenes."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, TypeVar, overload

from pydantic import ValidationError

from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.scene.media import DensityGrid
from rayfarm_core.scene.objects import Model, walk
from rayfarm_core.scene.paths import format_path
from rayfarm_core.scene.problems import problems_in
from rayfarm_core.scene.render import LookupTable
from rayfarm_core.scene.root import Scene, materials_of
from rayfarm_core.scene.textures import images_in
from rayfarm_core.scene.values import JsonPath, normalize_file_name, printable

S = TypeVar("S", bound=Scene)


def _scene_error(message: str, steps: JsonPath = ()) -> SceneError:
    return SceneError([Problem(printable(format_path(steps)), message)])


def read_document(data: bytes | str) -> dict[str, Any]:
    """Read JSON as people save it. A key given twice is an error, since one would be lost."""
    repeats: list[tuple[dict[str, Any], str]] = []

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            repeats.append((made, Counter(key for key, _ in pairs).most_common(1)[0][0]))
        return made

    try:
        document = json.loads(data, object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise _scene_error(f"not valid JSON at {place}: {error.msg.removesuffix(' at')}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _scene_error(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except RecursionError:
        raise _scene_error("the JSON's nesting is deeper than the limit") from None
    except ValueError:
        raise _scene_error("the JSON holds a number with too many digits") from None
    if not isinstance(document, dict):
        raise _scene_error("should be a JSON object, in { and }")
    if repeats:
        holder, key = repeats[-1]  # The outermost repeat, whose holder is still in the document.
        raise _scene_error("is given twice", (*_steps_to(holder, document), key))
    return document


def _steps_to(target: object, document: object) -> JsonPath:
    pending: list[tuple[JsonPath, Any]] = [((), document)]
    while True:
        steps, node = pending.pop()
        if node is target:
            return steps
        items = node.items() if isinstance(node, dict) else enumerate(node)
        pending += [((*steps, key), item) for key, item in items if isinstance(item, dict | list)]


@overload
def parse(document: object) -> Scene: ...
@overload
def parse(document: object, model: type[S]) -> S: ...
def parse(document: object, model: type[Scene] = Scene) -> Scene:
    """Validate a document as a Scene, or as a subclass. Raises SceneError."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise SceneError(problems_in(error)) from None


def dump(scene: Scene) -> dict[str, Any]:
    """Convert a scene to JSON data with every default filled in. It parses to an equal scene."""
    return scene.model_dump(mode="json")


def named_files(scene: Scene) -> dict[str, str]:
    """List the files that the scene itself names, each with the JSON path of its first use."""
    first: dict[str, JsonPath] = {}
    for name, steps in _file_references(scene):
        first.setdefault(name, (*steps, "file"))
    for steps, item in walk(scene.objects):
        if isinstance(item, Model) and item.instances:
            first.setdefault(item.instances, (*steps, "instances"))
    for index, light in enumerate(scene.lights):
        if profile := getattr(light, "ies", None):
            first.setdefault(profile, ("lights", index, "ies"))
    return {name: format_path(steps) for name, steps in first.items()}


def _file_references(scene: Scene) -> Iterator[tuple[str, JsonPath]]:
    for name, named in scene.materials.items():
        for fields, texture in images_in(named):
            yield texture.file, ("materials", name, *fields)
    for steps, item in walk(scene.objects):
        if isinstance(item, Model):
            yield item.file, steps
        if item.interior and isinstance(grid := item.interior.density, DensityGrid):
            yield grid.file, (*steps, "interior", "density")
        for place, model in [((), item), *materials_of(item)]:
            for fields, texture in images_in(model):
                yield texture.file, (*steps, *place, *fields)
    if scene.environment and scene.environment.file:
        yield scene.environment.file, ("environment",)
    if scene.atmosphere and isinstance(grid := scene.atmosphere.density, DensityGrid):
        yield grid.file, ("atmosphere", "density")
    if isinstance(table := scene.render.tone_mapping, LookupTable):
        yield table.file, ("render", "tone_mapping")


def model_document(file: str) -> dict[str, Any]:
    """Make the scene for a bare model file. Assembly adds a camera and, if needed, a light."""
    name = PurePosixPath(normalize_file_name(file)).stem
    return {"name": name, "objects": [{"type": "model", "file": file}]}


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Scene.model_json_schema()
