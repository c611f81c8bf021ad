"""Converts each item of a scene once, and refuses references that form a cycle."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from rayfarm_core.converters.common.builder import SceneBuilder
from rayfarm_core.converters.common.parameters import Parameters, PlacedError

T = TypeVar("T")
MAX_REFERENCE_DEPTH = 64


class Memo:
    def __init__(self, builder: SceneBuilder) -> None:
        self._builder = builder
        self._results: dict[Hashable, Any] = {}
        self._open: list[Parameters] = []

    def get(self, key: Hashable, item: Parameters, convert: Callable[[], T]) -> T:
        if key not in self._results:
            if item in self._open:
                raise PlacedError(f"{item.place}: {item} refers to itself")
            if len(self._open) > MAX_REFERENCE_DEPTH:
                problem = f"references are nested past the limit of {MAX_REFERENCE_DEPTH}"
                raise PlacedError(f"{item.place}: {problem}")
            self._open.append(item)
            with self._builder.reading(item):
                self._results[key] = convert()
            self._open.pop()
        return self._results[key]
