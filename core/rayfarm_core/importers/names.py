"""The names of a model's nodes, materials, cameras and clips."""

import re
from collections.abc import Container, Iterable


def clean_name(name: object) -> str:
    """Remove what is unsafe to print in a terminal or to store, and limit the length."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", str(name)).strip()[:1000]


def node_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(clean_name, names)))


def unique_name(name: str, taken: Container[str]) -> str:
    unique = name = clean_name(name) or "unnamed"
    number = 1
    while unique in taken:
        number += 1
        unique = f"{name}.{number}"
    return unique
