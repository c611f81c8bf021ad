"""The instances that one of the scene's shapes, or one part of a model, has at a frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import max_color
from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.assembly.world import Shader
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.resources import Mesh


@dataclass(frozen=True, eq=False)
class ObjectInstances:
    """Instances of one shape with one shader, before any turntable rotation."""

    mesh: Mesh | None
    to_world: Floats
    shader: Shader
    object_indices: NDArray[np.intp]  # Into `EvaluatedScene.objects`, for each instance.
    source: FlatObject  # The first of those. The others inherit the same, but for the class.
    authored: bool = False
    animated: bool = False  # Whether a model's clip moves or deforms it.
    to_object: Floats | None = None  # As in InstanceSet.

    @property
    def label(self) -> str:
        """What messages call the object."""
        item = self.source.item
        return item.file if isinstance(item, fmt.Model) else fmt.format_path(self.source.path)

    @property
    def spins(self) -> bool:
        inherited = self.source.inherited
        if inherited.spin is not None:
            return inherited.spin
        return not (
            inherited.shadow_catcher or (inherited.emission and any(max_color(inherited.emission)))
        )
