"""The instances that one of the scene's shapes, or one part of a model, has at a frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.assembly.models import ClipTime, Copies
from rayfarm_core.assembly.nodes import Node, posed_nodes
from rayfarm_core.assembly.world import Motion, Shader
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.resources import Mesh
from rayfarm_core.scene.textures import upper_bound


@dataclass(frozen=True, eq=False)
class PlacedModel:
    """A model and the objects that place it: what motion blur needs to pose it again."""

    object_indices: NDArray[np.intp]
    model: importers.ImportedModel  # At rest.
    time: ClipTime
    posed: importers.ImportedModel
    copies: Copies | None
    light_indices: list[int]  # Of its lights that are not hidden.

    @cached_property
    def nodes(self) -> list[Node]:
        """The node of each posed part."""
        return posed_nodes(self.model.parts, self.posed.parts)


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
    model: PlacedModel | None = None
    part: int = 0  # Among that model's posed parts.
    motion: Motion | None = None

    @property
    def label(self) -> str:
        """What messages call the object."""
        item = self.source.item
        return item.file if isinstance(item, fmt.Model) else fmt.format_path(self.source.path)

    @property
    def node(self) -> Node:
        return self.model.nodes[self.part] if self.model else Node()

    @property
    def spins(self) -> bool:
        inherited = self.source.inherited
        if inherited.spin is not None:
            return inherited.spin
        return not (
            inherited.shadow_catcher
            or (inherited.emission and any(upper_bound(inherited.emission)))
        )
