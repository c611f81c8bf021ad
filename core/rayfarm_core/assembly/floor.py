"""Sets down the objects and groups that have `on_floor`."""

from collections.abc import Iterator, Sequence

import numpy as np

from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.extents import extents
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Group, Object, Scene


def floor_lifts(
    scene: Scene, object_count: int, instance_sets: Sequence[ObjectInstances], assets: FrameAssets
) -> Floats | None:
    """Return how far each flat object must rise, or None if nothing has `on_floor`."""
    if not (spans := _spans(scene.objects)):
        return None
    is_wanted, lowest = np.zeros(object_count, bool), np.full(object_count, np.inf)
    for span, _ in spans:
        is_wanted[span] = True
    for instances in instance_sets:
        if (chosen := is_wanted[instances.object_indices]).any():
            low, _ = extents(instances, instances.to_world[chosen, 1:2], assets)
            np.minimum.at(lowest, instances.object_indices[chosen], low[:, 0])
    lifts = np.zeros(object_count)
    for span, height in spans:
        if np.isfinite(bottom := (lowest[span] + lifts[span]).min(initial=np.inf)):
            lifts[span] += height - bottom
    return lifts


def _spans(objects: Sequence[Object]) -> list[tuple[slice, float]]:
    """List the flat objects of each that has `on_floor`, and its height. Groups follow members."""
    count = 0

    def visit(items: Sequence[Object]) -> Iterator[tuple[slice, float]]:
        nonlocal count
        for item in items:
            first = count
            if isinstance(item, Group):
                yield from visit(item.objects)
            else:
                count += 1
            if item.on_floor is not False:
                yield slice(first, count), 0.0 if item.on_floor is True else item.on_floor

    return list(visit(objects))
