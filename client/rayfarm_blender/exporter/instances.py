"""The dependency graph's instances: which is which, and what their materials read from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .context import Array, Export

# The addresses of the instancer and the object, and Blender's own id. It holds at any time.
InstanceId = tuple[int, int, tuple[int, ...]]
MAX_RANDOM_VALUES = 32  # Each is a material of its own, and perhaps a bake.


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


def reads_random(export: Export, material: Any) -> bool:
    """Test whether an instanced material reads Object Info's Random. Warn of what else varies."""
    key = "reads random", material
    if key not in export.memo:
        export.memo[key] = False
        for node in _nodes(material.node_tree):
            used = {socket.name for socket in node.outputs if socket.is_linked}
            if node.type == "OBJECT_INFO":
                export.memo[key] |= "Random" in used
                if "Location" in used:
                    export.warn(material, "all instances read the location of their original")
            elif node.type == "ATTRIBUTE" and node.attribute_type == "INSTANCER" and used:
                export.warn(material, f'its attribute "{node.attribute_name}" is not per instance')
    return export.memo[key]


def split_by_random(random_ids: list[int]) -> Iterator[tuple[int, float, Array]]:
    """Yield a number, a Random value and the instances' indices, for each set that shares one."""
    values = np.array(random_ids) % 2**32 / 2**32
    if len(values) <= MAX_RANDOM_VALUES:
        yield from ((index, float(value), np.array([index])) for index, value in enumerate(values))
        return
    bins = (values * MAX_RANDOM_VALUES).astype(int)
    for each in np.unique(bins).tolist():
        yield each, (each + 0.5) / MAX_RANDOM_VALUES, np.flatnonzero(bins == each)


def _nodes(tree: Any) -> Iterator[Any]:
    for node in tree.nodes if tree else ():
        yield from _nodes(node.node_tree) if node.type == "GROUP" else [node]
