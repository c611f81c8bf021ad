"""Object and class ids. They follow from the document and its models, so all frames share them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.assembly.evaluate import EvaluatedScene, load_model
from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.assembly.nodes import Node, nodes_at_rest
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.scene import Model


class IdTable:
    """Ids that no pass needs stay 0, so that more objects share an instance set."""

    def __init__(self, evaluated: EvaluatedScene) -> None:
        self.objects: dict[int, str] = {}
        self.classes: dict[int, str] = {}  # If there is a `class_id` pass.
        self.class_names: list[str] = []  # If there is either pass.
        self.class_of_object: dict[int, str | None] = {}
        self.object_count = len(evaluated.objects)  # Higher ids are those of nodes.
        self._sources, passes = evaluated.objects, evaluated.scene.render.passes
        self._ids = np.zeros((self.object_count, 2), np.int64)
        self._node_ids: dict[tuple[int, Node], int] = {}
        self._has_nodes = np.zeros(self.object_count, bool)
        self._class_ids: dict[str | None, int] = {}
        if not {"object_id", "class_id"} & set(passes):
            return
        shown = {i: s for i, s in enumerate(self._sources) if not s.inherited.shadow_catcher}
        used = {source.inherited.class_ for source in shown.values()}
        for index, source in shown.items():
            if isinstance(item := source.item, Model) and (item.node_ids or item.node_classes):
                self._has_nodes[index] = True
                used.update(item.node_classes.values())
        self.class_names = list(evaluated.scene.classes or sorted(n for n in used if n is not None))
        if "class_id" in passes:
            self.classes = dict(enumerate(self.class_names, start=1))
            self._class_ids = {name: number for number, name in self.classes.items()}
            for index, source in shown.items():
                self._ids[index, 1] = self._class_ids.get(source.inherited.class_, 0)
        if "object_id" in passes:
            for index, source in shown.items():
                self._ids[index, 0] = index + 1
                self.objects[index + 1] = source.name
                self.class_of_object[index + 1] = source.inherited.class_
            for index in np.flatnonzero(self._has_nodes).tolist():
                self._add_nodes(index, evaluated)

    def of(self, instances: ObjectInstances) -> NDArray[np.int64]:
        """Return the object id and the class id of each instance. 0 is none."""
        indices, inverse = np.unique(instances.object_indices, return_inverse=True)
        ids = self._ids[indices]
        for row in np.flatnonzero(self._has_nodes[indices]):
            source, node = self._sources[index := int(indices[row])], instances.node
            ids[row, 0] = self._node_ids.get((index, _node_with_id(source, node)), ids[row, 0])
            ids[row, 1] = self._class_ids.get(_class_of(source, node.path), 0)
        return ids[inverse]

    def _add_nodes(self, index: int, evaluated: EvaluatedScene) -> None:
        source, assets = self._sources[index], evaluated.assets
        item = source.item
        assert isinstance(item, Model)
        if not (item.node_ids and item.file in assets.files):
            return
        if source.inherited.hidden:  # Its nodes keep their ids, so that later ones do too.
            assets = assets.for_other_frame()
        for own in nodes_at_rest(load_model(source, item.file, assets).parts):
            if (node := _node_with_id(source, own)).path and (index, node) not in self._node_ids:
                number = self._node_ids[index, node] = self.object_count + len(self._node_ids) + 1
                self.objects[number] = node.full_name(source.name)
                self.class_of_object[number] = _class_of(source, node.path)


def _node_with_id(source: FlatObject, node: Node) -> Node:
    """Find the node itself, or the innermost around it, that has an id of its own."""
    assert isinstance(source.item, Model)
    chosen = source.item.node_ids
    if isinstance(chosen, bool):
        return node if chosen else Node()
    depth = max((n for n, name in enumerate(node.path, 1) if name in chosen), default=0)
    return node if depth == len(node.path) else Node(node.path[:depth])


def _class_of(source: FlatObject, path: Sequence[str]) -> str | None:
    assert isinstance(source.item, Model)
    given = source.item.node_classes
    return next((given[name] for name in reversed(path) if name in given), source.inherited.class_)
