"""Between bytes, JSON documents and scenes."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, TypeVar, overload

from pydantic import ValidationError

from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.scene.objects import Model, walk
from rayfarm_core.scene.paths import format_path
from rayfarm_core.scene.problems import problems_in
from rayfarm_core.scene.root import Scene, materials_of
from rayfarm_core.scene.textures import textures_of
from rayfarm_core.scene.values import JsonPath, normalize_file_name, printable

S = TypeVar("S", bound=Scene)


def _fault(message: str, steps: JsonPath = ()) -> SceneError:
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
        raise _fault(f"not valid JSON at {place}: {error.msg.removesuffix(' at')}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _fault(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except RecursionError:
        raise _fault("the JSON's nesting is deeper than the limit") from None
    except ValueError:
        raise _fault("the JSON holds a number with too many digits") from None
    if not isinstance(document, dict):
        raise _fault("should be a JSON object, in { and }")
    if repeats:
        holder, key = repeats[-1]  # The last to be closed cannot itself have been overwritten.
        raise _fault("is given twice", (*_steps_to(holder, document), key))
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
    """The scene as plain JSON data with every default filled in, which parses to an equal scene."""
    return scene.model_dump(mode="json")


def named_files(scene: Scene) -> dict[str, str]:
    """Each file that the scene itself names, with the JSON path of its first mention."""
    first: dict[str, JsonPath] = {}
    for name, steps in _mentions(scene):
        first.setdefault(name, steps)
    return {name: format_path((*steps, "file")) for name, steps in first.items()}


def _mentions(scene: Scene) -> Iterator[tuple[str, JsonPath]]:
    for name, named in scene.materials.items():
        for field, texture in textures_of(named):
            yield texture.file, ("materials", name, field)
    for steps, item in walk(scene.objects):
        if isinstance(item, Model):
            yield item.file, steps
        for place, part in [((), item), *materials_of(item)]:
            for field, texture in () if isinstance(part, str) else textures_of(part):
                yield texture.file, (*steps, *place, field)
    if scene.environment and scene.environment.file:
        yield scene.environment.file, ("environment",)


def model_document(file: str) -> dict[str, Any]:
    """The scene for a bare model file. Assembly frames it, and lights it if it has no light."""
    name = PurePosixPath(normalize_file_name(file)).stem
    return {"name": name, "objects": [{"type": "model", "file": file}]}


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Scene.model_json_schema()
