"""How one JSON document differs from another, so that 10,000 variants store their base once.

A patch is a list of `[path, value]`, each path a list of keys and indices. It is a stored format.
"""

import copy
from collections.abc import Sequence
from typing import Any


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
