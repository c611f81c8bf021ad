"""Object and class ids. They follow from the document alone, so every frame has the same ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.assembly.staging import Stage
from rayfarm_core.scene import format_path


class Labels(NamedTuple):
    ids: NDArray[np.int64]  # For each leaf, its object id and its class id. 0 is none.
    objects: dict[int, str]
    classes: dict[int, str]


def assign_labels(stage: Stage) -> Labels:
    """Ids that no pass asks for stay 0, which lets copies share a Placement."""
    passes, leaves = stage.scene.render.passes, stage.leaves
    labels = Labels(np.zeros((len(leaves), 2), np.int64), {}, {})
    shown = [(index, leaf) for index, leaf in enumerate(leaves) if not leaf.traits.shadow_catcher]
    if "object_id" in passes:
        for index, leaf in shown:
            labels.ids[index, 0] = index + 1
            labels.objects[index + 1] = leaf.item.name or format_path(leaf.steps)
    if "class_id" in passes:
        used = {leaf.traits.class_ for _, leaf in shown if leaf.traits.class_ is not None}
        labels.classes.update(enumerate(stage.scene.classes or sorted(used), start=1))
        by_name: dict[str | None, int] = {name: n for n, name in labels.classes.items()}
        for index, leaf in shown:
            labels.ids[index, 1] = by_name.get(leaf.traits.class_, 0)
    return labels
