"""Digests of an assembled frame, by which the server checks that all workers built the same."""

import dataclasses
import functools
import hashlib
import weakref
from collections.abc import Iterable, Mapping, Set
from enum import Enum
from typing import Any

import numpy as np
from pydantic import BaseModel

from rayfarm_core.assembly.world import World
from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.resources import Image, Mesh

# Meshes and images never change, and the cache hands the same objects to every frame.
_resource_digests: weakref.WeakKeyDictionary[Mesh | Image, str] = weakref.WeakKeyDictionary()
_SCALARS = {str, bytes, int, float, bool, type(None)}


@gc_disabled()
def scene_digests(world: World) -> dict[str, str]:
    """Hash the frame, and separately its meshes and its images, which other frames may share.

    The last two are named after their resources' keys, so equal names must have equal digests.
    """
    walker = _WorldWalker()
    # `render` is left out, so that a job with more samples has its parent's digests.
    parts = [getattr(world, name) for name in _field_names(World) if name != "render"]
    digests = {f"frame {world.frame}": _digest(walker.plain(parts))}
    for name, kind in (("meshes", Mesh), ("images", Image)):
        found = {each.key: d for each, d in walker.resources.items() if isinstance(each, kind)}
        if found:
            digests[f"{name} {_digest(sorted(found))}"] = _digest(sorted(found.items()))
    return digests


class _WorldWalker:
    """Walks any field of a World by value, so that a new field is covered with no change here."""

    def __init__(self) -> None:
        self.resources: dict[Mesh | Image, str] = {}

    def plain(self, value: Any) -> Any:
        """Reduce `value` to nested lists of scalars, with a digest in the place of each array."""
        kind: type = type(value)
        if kind in _SCALARS:
            return value
        if kind is Mesh or kind is Image:
            if value not in _resource_digests:
                _resource_digests[value] = _digest(self._fields(value))
            return self.resources.setdefault(value, _resource_digests[value])
        if _field_names(kind):
            return self._fields(value)
        if isinstance(value, list | tuple):
            return self._list(value)
        if isinstance(value, np.ndarray):
            if value.dtype.names:  # Field by field, since padding bytes hold anything.
                return self._list(value[name] for name in value.dtype.names)
            data = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
            return [value.dtype.str, value.shape, data]
        if isinstance(value, Mapping | Set):
            items = value.items() if isinstance(value, Mapping) else value
            return sorted(map(ascii, self._list(items)))
        # Any other object, such as a path, may differ between machines for no fault of theirs.
        return ascii(value) if isinstance(value, np.generic | Enum) else kind.__name__

    def _fields(self, value: Any) -> list[Any]:
        kind: type = type(value)
        return [kind.__name__, *self._list([getattr(value, name) for name in _field_names(kind)])]

    def _list(self, values: Iterable[Any]) -> list[Any]:
        return [each if type(each) in _SCALARS else self.plain(each) for each in values]


@functools.cache
def _field_names(kind: type) -> tuple[str, ...]:
    if issubclass(kind, BaseModel):
        return tuple(kind.model_fields)
    return tuple(f.name for f in dataclasses.fields(kind)) if dataclasses.is_dataclass(kind) else ()


def _digest(plain: object) -> str:
    return hashlib.sha256(ascii(plain).encode()).hexdigest()[:32]
