"""Digests of an assembled frame, by which the server checks that all workers built the same."""

import dataclasses
import hashlib
import weakref
from collections.abc import Iterable, Mapping, Set
from enum import Enum
from typing import Any

import numpy as np
from pydantic import BaseModel

from rayfarm_core.assembly.world import World
from rayfarm_core.resources import Image, Mesh

# Meshes and images never change, and the cache hands the same objects to every frame.
_resource_digests: weakref.WeakKeyDictionary[Mesh | Image, bytes] = weakref.WeakKeyDictionary()
_SCALARS = (str, bytes, int, float, Enum, type(None))


def scene_digests(world: World) -> dict[str, str]:
    """Hash the frame, and separately its meshes and its images, which other frames may share.

    The last two are named after their resources' keys, so equal names must have equal digests.
    """
    hasher = _WorldHasher()
    # `render` is left out, so that a job with more samples has its parent's digests.
    parts = [getattr(world, f.name) for f in dataclasses.fields(world) if f.name != "render"]
    digests = {f"frame {world.frame}": hasher.digest(parts).hex()}
    for name, kind in (("meshes", Mesh), ("images", Image)):
        found = {each.key: digest for each, digest in hasher.seen.items() if isinstance(each, kind)}
        if keys := sorted(found):
            digests[f"{name} {hasher.digest(keys).hex()}"] = _hash(found[k] for k in keys).hex()
    return digests


class _WorldHasher:
    """Walks any field of a World by value, so that a new field is covered with no change here."""

    def __init__(self) -> None:
        self.seen: dict[Mesh | Image, bytes] = {}
        self._by_id: dict[int, tuple[object, bytes]] = {}  # Many instances share one material.

    def digest(self, value: Any) -> bytes:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, _SCALARS):
            return _hash([ascii(value).encode()])
        if isinstance(value, np.ndarray):
            return self._of_array(value)
        if isinstance(value, list | tuple):
            return _hash(map(self.digest, value))
        if isinstance(value, Mapping):
            return _hash(sorted(map(self.digest, value.items())))
        if isinstance(value, Set):
            return _hash(sorted(map(self.digest, value)))
        if isinstance(value, Mesh | Image):
            if value not in _resource_digests:
                _resource_digests[value] = self._of_fields(value)
            return self.seen.setdefault(value, _resource_digests[value])
        if id(value) not in self._by_id:
            self._by_id[id(value)] = (value, self._of_fields(value))
        return self._by_id[id(value)][1]

    def _of_fields(self, value: Any) -> bytes:
        """Hash a dataclass or a model. Of anything else, such as a local path, only the type."""
        names: Iterable[str] = ()
        if isinstance(value, BaseModel):
            names = type(value).model_fields
        elif dataclasses.is_dataclass(value):
            names = (field.name for field in dataclasses.fields(value))
        return self.digest([type(value).__name__, *(getattr(value, name) for name in names)])

    def _of_array(self, array: np.ndarray) -> bytes:
        if array.dtype.names:  # Field by field, since padding bytes hold anything.
            return self.digest([array[name] for name in array.dtype.names])
        return _hash([f"{array.dtype.str}{array.shape}".encode(), np.ascontiguousarray(array)])


def _hash(parts: Iterable[Any]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()[:16]
