"""JSON paths such as `objects[2].material.ior`: formatting, resolving, and setting values."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.scene.limits import MAX_NESTING
from rayfarm_core.scene.values import JsonPath, SchemaModel, json_keys, printable, unknown

_PLAIN_KEY = r'[^.\[\]"]+'
_STEP = re.compile(
    rf'(?:^|(?<=.)\.)(?P<key>{_PLAIN_KEY})|\[(?:(?P<quoted>"(?:[^"\\]|\\.)*")|(?P<bare>[^\]"]+))\]'
)
_INDEX = re.compile(r"-?[0-9]{1,9}")
_MAX_STEPS = 2 * MAX_NESTING + 16


class PathError(ValueError):
    """A path does not exist in the document. The message names the step that failed."""


def format_path(steps: JsonPath) -> str:
    text = ""
    for step in steps:
        if isinstance(step, str) and re.fullmatch(_PLAIN_KEY, step):
            text += f".{step}" if text else step
        else:
            text += f"[{json.dumps(step, ensure_ascii=False)}]"
    return text


def _split(path: str) -> list[str]:
    words, position = [], 0
    while match := _STEP.match(path, position):
        try:
            words.append(match["key"] or match["bare"] or json.loads(match["quoted"]))
        except ValueError:
            break
        position = match.end()
    if position < len(path) or not 0 < len(words) <= _MAX_STEPS:
        raise PathError('is not a path like `objects[0].radius` or `materials["oak.001"].color`')
    return words


@cache
def _field_names(model: type[SchemaModel]) -> dict[str | int, str]:
    return {key: name for name, key in json_keys(model).items()}


def child(node: Any, step: str | int) -> Any:
    """Return a child of a JSON value or of a model, or None if there is no such child."""
    if isinstance(node, SchemaModel):
        name = _field_names(type(node)).get(step)
        return name and getattr(node, name)
    if isinstance(node, Mapping):
        return node.get(step)
    return node[step] if isinstance(node, list | tuple) and isinstance(step, int) else None


def _named(items: Any, depth: int = 0) -> Iterator[tuple[str, JsonPath]]:
    for index, item in enumerate(items):
        get = item.get if isinstance(item, Mapping) else getattr(item, "__dict__", {}).get
        if isinstance(name := get("name"), str):
            yield name, (index,)
        if isinstance(members := get("objects"), list | tuple) and depth < MAX_NESTING:
            for name, steps in _named(members, depth + 1):
                yield name, (index, "objects", *steps)


class Resolver:
    """Resolves path strings in one document, replacing the names of objects by their indices."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._names: dict[JsonPath, dict[str, list[JsonPath]]] = {}

    def resolve(self, path: str) -> JsonPath:
        steps: JsonPath = ()
        node = self._document
        for word in _split(path):
            more = self._steps_into(node, steps, word)
            for step in more:
                node = child(node, step)
            steps += more
        return steps

    def _steps_into(self, node: Any, here: JsonPath, word: str) -> JsonPath:
        if isinstance(node, list | tuple):
            return self._find_item(node, here, word)
        if isinstance(node, Mapping | SchemaModel):
            return (word,)
        place = format_path(here)
        if isinstance(node, str) and here[-1] == "material":
            target = format_path(("materials", node, word))
            raise PathError(f"`{place}` only names a material; set `{target}`")
        if node is not None:
            raise PathError(f"`{place}` is a single value, with no {word!r} in it")
        if here[-1] in ("objects", "lights") or (
            _INDEX.fullmatch(word) and "materials" not in here
        ):
            raise PathError(f"`{place}` is not given, so set it as a whole")
        return (word,)

    def _find_item(self, items: Any, here: JsonPath, word: str) -> JsonPath:
        if _INDEX.fullmatch(word):
            if not 0 <= int(word) < len(items):
                count = f"{len(items)} items, counted from 0"
                raise PathError(f"`{format_path(here)}` has no item {word}: it has {count}")
            return (int(word),)
        if here not in self._names:
            self._names[here] = {}
            for name, steps in _named(items):
                self._names[here].setdefault(name, []).append(steps)
        places = self._names[here].get(word)
        if not places:
            raise PathError(f"in `{format_path(here)}`: {unknown('name', word, self._names[here])}")
        if len(places) > 1:
            raise PathError(f"{len(places)} items are named {word!r}; give an index instead")
        return places[0]


def opened(model: SchemaModel) -> dict[str, Any]:
    """Return a model's explicitly given fields as a dict. Nested models stay models."""
    keys = json_keys(type(model))
    given = model.model_fields_set | {"type"}
    return {key: getattr(model, name) for name, key in keys.items() if name in given}


def with_value(node: Any, steps: JsonPath, value: Any) -> Any:
    """Return a copy with one value changed. Everything off the path is shared."""
    if not steps:
        return value
    step = steps[0]
    changed = with_value(child(node, step), steps[1:], value)
    if isinstance(step, int):
        return [*node[:step], changed, *node[step + 1 :]]
    return {**(opened(node) if isinstance(node, SchemaModel) else node or {}), step: changed}


def parse_override(text: str) -> tuple[str, Any]:
    """Split `PATH=VALUE`. The value is JSON if it reads as JSON, and otherwise a string."""
    path, equals, value = text.partition("=")
    if not equals:
        raise SceneError([Problem("", f"{text!r} should be PATH=VALUE, such as render.seed=7")])
    try:
        return path.strip(), json.loads(value)
    except (ValueError, RecursionError):
        return path.strip(), value


def apply_overrides(
    document: Mapping[str, Any] | SchemaModel, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the document with each path set, in order; `parse` then finds misspelt keys.

    Given a parsed Scene, it leaves the untouched parts as models, which are not validated again.
    """
    result = opened(document) if isinstance(document, SchemaModel) else dict(document)
    for path, value in values.items():
        try:
            steps = Resolver(result).resolve(path)
            _refuse_unused_material(result, steps, values)
        except PathError as error:
            raise SceneError([Problem(printable(path), printable(str(error)))]) from None
        result = with_value(result, steps, value)
    return result


def _refuse_unused_material(document: Any, steps: JsonPath, values: Mapping[str, Any]) -> None:
    """Refuse a new material that nothing uses: its name is probably misspelt."""
    if steps[0] != "materials" or len(steps) == 1:
        return
    name, known = steps[1], document.get("materials") or {}
    used = any(isinstance(value, str) and value == name for value in values.values())
    if isinstance(known, Mapping) and name not in known and not used:
        raise PathError(unknown("material", name, map(str, known)))
