"""Object and class ids. They follow from the document alone, so every frame has the same ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.scene import format_path


class IdTable(NamedTuple):
    ids: NDArray[np.int64]  # For each flat object, its object id and its class id. 0 is none.
    objects: dict[int, str]
    classes: dict[int, str]


def assign_ids(evaluated: EvaluatedScene) -> IdTable:
    """Assign ids. Those that no pass needs stay 0, so that more objects share an instance set."""
    passes, objects = evaluated.scene.render.passes, evaluated.objects
    id_table = IdTable(np.zeros((len(objects), 2), np.int64), {}, {})
    shown = [
        (index, source)
        for index, source in enumerate(objects)
        if not source.inherited.shadow_catcher
    ]
    if "object_id" in passes:
        for index, source in shown:
            id_table.ids[index, 0] = index + 1
            id_table.objects[index + 1] = source.item.name or format_path(source.path)
    if "class_id" in passes:
        used = {
            source.inherited.class_ for _, source in shown if source.inherited.class_ is not None
        }
        id_table.classes.update(enumerate(evaluated.scene.classes or sorted(used), start=1))
        by_name: dict[str | None, int] = {name: n for n, name in id_table.classes.items()}
        for index, source in shown:
            id_table.ids[index, 1] = by_name.get(source.inherited.class_, 0)
    return id_table
