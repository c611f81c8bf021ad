"""How one JSON document differs from another, so that 10,000 variants store their base once.

A patch is a list of `[path, value]`, each path a list of keys and indices. It is a stored format.
"""

import copy
from collections.abc import Sequence
from typing import Any


def difference(old: Any, new: Any, path: Sequence[str | int] = ()) -> list[Any]:
    if old is new:
        return []
    # The order of keys is kept, since it numbers materials. So a reordered object is set whole.
    if isinstance(old, dict) and isinstance(new, dict) and list(new)[: len(old)] == list(old):
        steps: list[Any] = list(old)
        added = [[[*path, key], new[key]] for key in list(new)[len(old) :]]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        steps, added = list(range(len(old))), []
    else:
        return [] if old == new else [[list(path), new]]
    changed = (step for step in steps if old[step] != new[step])
    return [e for step in changed for e in difference(old[step], new[step], [*path, step])] + added


def patched(document: Any, patch: Sequence[Any]) -> Any:
    """A changed copy, which shares with `document` all that it leaves alone."""
    for path, value in patch:
        document = _with(document, path, value)
    return document


def _with(node: Any, path: Sequence[str | int], value: Any) -> Any:
    if not path:
        return value
    node = copy.copy(node)
    node[path[0]] = _with(node[path[0]], path[1:], value) if path[1:] else value
    return node
