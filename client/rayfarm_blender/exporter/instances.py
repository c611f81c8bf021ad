"""The dependency graph's instances: which is which."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .context import Array

# The addresses of the instancer and the object, and Blender's own id. It holds at any time.
InstanceId = tuple[int, int, tuple[int, ...]]


def instances_of(depsgraph: Any) -> Iterator[tuple[Any, InstanceId]]:
    """Yield each instance that has data. It is valid only until the next is asked for."""
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.data is None:
            continue
        address = obj.original.as_pointer()
        if instance.is_instance:
            instancer = instance.parent.original.as_pointer()
            yield instance, (instancer, address, instance.persistent_id[:])
        else:
            yield instance, (0, address, ())


def places_collection(obj: Any) -> bool:
    return obj.type == "EMPTY" and obj.instance_collection is not None


def instancer_name(instance: Any) -> str:
    if not instance.is_instance:
        return ""
    parent = instance.parent
    return (parent.instance_collection if places_collection(parent) else parent).name_full


def to_array(matrices: list[Any]) -> Array:
    numbers = [number for matrix in matrices for row in matrix for number in row[:]]
    return np.array(numbers).reshape(-1, 4, 4)
