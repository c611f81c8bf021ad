"""What materials read from each instance. Instances with like values share a material."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .arrays import ATTRIBUTE_TYPES, read
from .context import Array, Export
from .shading.substitutions import COLOR, RANDOM, InstanceInput, InstanceValues, property_of

MAX_VARIANTS = 32  # Each is a material of its own, and perhaps a bake.
_NO_ID = 2**31 - 1  # Fills the unused levels of a `persistent_id`.


class InstanceTable:
    """Four numbers for each input of each instance of one object."""

    def __init__(self, export: Export, materials: Iterable[Any]) -> None:
        self._export = export
        self._readers = {each: m for m in materials if m for each in _inputs_of(export, m)}
        self.inputs = sorted(self._readers)
        self._rows: list[list[float]] = []
        self._attributes: dict[tuple[int, str], _Attribute] = {}  # By the instancer's address.

    def add(self, instance: Any) -> None:
        self._rows.append([x for each in self.inputs for x in self._value(instance, each)])

    def variants(self) -> Iterator[tuple[int, InstanceValues, Array]]:
        """Yield a number, the values and the instances' indices, for each set that shares them."""
        rows = np.nan_to_num(np.array(self._rows))
        distinct, labels = np.unique(rows, axis=0, return_inverse=True)
        if len(distinct) <= MAX_VARIANTS:
            sets = {n: np.flatnonzero(labels.ravel() == n) for n in range(len(distinct))}
        elif self.inputs == [RANDOM]:  # Fixed bins keep their values while particles come and go.
            labels = (rows[:, 0] * MAX_VARIANTS).astype(int)
            rows[:, 0] = (labels + 0.5) / MAX_VARIANTS
            sets = {n: np.flatnonzero(labels == n) for n in np.unique(labels).tolist()}
        else:
            sets = dict(enumerate(_clusters(rows)))
            for material in dict.fromkeys(self._readers.values()):
                message = f"what it reads from instances is rounded to {MAX_VARIANTS} values"
                self._export.warn(material, message)
        for number, indices in sets.items():
            values = rows[indices].mean(axis=0).astype(np.float32).reshape(-1, 4).tolist()
            yield number, tuple(zip(self.inputs, map(tuple, values), strict=True)), indices

    def _value(self, instance: Any, wanted: InstanceInput) -> Iterable[float]:
        if wanted == RANDOM:
            return instance.random_id % 2**32 / 2**32, 0, 0, 0
        if wanted == COLOR:
            return instance.parent.color
        name, instancer, obj = wanted[1], instance.parent, instance.object
        if (key := (instancer.as_pointer(), name)) not in self._attributes:
            self._attributes[key] = _Attribute(instancer, name)
        system = instance.particle_system
        owners = system and system.settings, instancer, instancer.data, obj, obj.data
        if value := self._attributes[key].of(instance) or property_of(owners, name):
            return value
        message = f'its attribute "{name}" is on no outermost instance that can be read, so is 0'
        self._export.warn(self._readers[wanted], message)
        return 0, 0, 0, 0


class _Attribute:
    """An attribute of the outermost instances of geometry nodes. It needs Blender 4.5."""

    def __init__(self, instancer: Any, name: str) -> None:
        self._values: dict[int, list[float]] = {}  # By the instance's id.
        self._level = -1  # Of that id in a `persistent_id`.
        if instancer.data is None or not hasattr(instancer, "evaluated_geometry"):
            return
        geometry = instancer.evaluated_geometry()
        points = geometry.instances_pointcloud()
        attribute = points and points.attributes.get(name)
        if not attribute or attribute.data_type not in ATTRIBUTE_TYPES:
            return
        given = read(attribute.data, *ATTRIBUTE_TYPES[attribute.data_type])
        rgba = np.tile([0.0, 0, 0, 1], (len(given), 1))
        if given.ndim == 1:
            rgba[:, :3] = given[:, None]
        else:
            rgba[:, : given.shape[1]] = given
        ids = points.attributes.get("id")
        keys = read(ids.data, "value", dtype=np.int32).tolist() if ids else range(len(given))
        self._values = dict(zip(keys, rgba.tolist(), strict=True))
        # Geometry of another kind than the object's is an instance too, and takes a level.
        kinds = {"MESH": geometry.mesh, "CURVES": geometry.curves, "VOLUME": geometry.volume}
        kinds |= {"POINTCLOUD": geometry.pointcloud}
        self._level -= any(data for kind, data in kinds.items() if kind != instancer.type)

    def of(self, instance: Any) -> list[float] | None:
        ids = [each for each in instance.persistent_id if each != _NO_ID]
        return self._values.get(ids[self._level]) if len(ids) >= -self._level else None


def _clusters(rows: Array) -> list[Array]:
    """Split the set of rows with the most squared error at its mean, until there are enough."""
    sets = [np.arange(len(rows))]
    errors = [rows.var(axis=0) * len(rows)]
    while len(sets) < MAX_VARIANTS:
        worst = int(np.argmax([each.sum() for each in errors]))
        column = rows[sets[worst], errors[worst].argmax()]
        is_low = column < column.mean()
        if is_low.all() or not is_low.any():
            break
        halves = [sets[worst][is_low], sets[worst][~is_low]]
        sets[worst : worst + 1] = halves
        errors[worst : worst + 1] = [rows[half].var(axis=0) * len(half) for half in halves]
    return sets


def _inputs_of(export: Export, material: Any) -> set[InstanceInput]:
    if (key := ("instance inputs", material)) not in export.memo:
        inputs = export.memo[key] = set()
        for node in _nodes(material.node_tree):
            used = {socket.name for socket in node.outputs if socket.is_linked}
            if node.type == "OBJECT_INFO":
                inputs.update([RANDOM] * ("Random" in used))
                inputs.update([COLOR] * bool(used & {"Color", "Alpha"}))
                if "Location" in used:
                    export.warn(material, "all instances read the location of their original")
            elif node.type == "ATTRIBUTE" and node.attribute_type == "INSTANCER" and used:
                inputs.add(("Attribute", node.attribute_name))
    return export.memo[key]


def _nodes(tree: Any) -> Iterator[Any]:
    for node in tree.nodes if tree else ():
        yield from _nodes(node.node_tree) if node.type == "GROUP" else [node]
