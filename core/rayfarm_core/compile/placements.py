"""Tables with a row for each placement: each baked copy of a shape, and then each instance."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from rayfarm_core.aovs import CRYPTOMATTE_LAYERS
from rayfarm_core.assembly.world import InstanceSet

from .struct import Array


class Placements:
    """A table is made when a pass first reads it. Each ends with the row of a miss, which is -1."""

    def __init__(self, sets: Sequence[InstanceSet]) -> None:
        self.sets = sets

    def _table(self, rows_of: Callable[[InstanceSet], object], default: Array) -> Array:
        tables = []
        for each in self.sets:
            rows, shape = rows_of(each), (len(each.to_world), *default.shape)
            given = default if rows is None else np.asarray(rows, default.dtype)
            tables.append(np.broadcast_to(given, shape))
        return np.concatenate([*tables, default[None]])

    @cached_property
    def first_rows(self) -> Array:
        """Of each set."""
        return np.cumsum([0, *(len(each.to_world) for each in self.sets)])

    @cached_property
    def object_ids(self) -> Array:
        return self._table(lambda each: each.object_id, np.zeros((), np.int32))

    @cached_property
    def is_background(self) -> Array:
        """The center ray's passes take a shadow catcher for a miss."""
        return self._table(lambda each: each.shader.shadow_catcher, np.array(True))

    @cached_property
    def matte_ids(self) -> Array:
        none = np.zeros(len(CRYPTOMATTE_LAYERS), np.float32)
        return self._table(lambda each: each.matte_ids, none)

    @cached_property
    def displacements(self) -> Array:
        """To the next frame."""
        return self._table(lambda each: each.next_pose and each.next_pose.displacements, np.eye(4))
