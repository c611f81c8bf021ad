"""Flattens groups: each remaining object gets its whole transform and the fields it inherits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import Rgb
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import from_euler, identities
from rayfarm_core.scene import (
    Group,
    Material,
    MaterialOverride,
    Medium,
    Model,
    Object,
    Scene,
    Transform,
    Visibility,
    format_path,
)
from rayfarm_core.scene.root import animated_paths
from rayfarm_core.scene.textures import AnyTexture
from rayfarm_core.scene.values import JsonPath


class Inherited(NamedTuple):
    """The fields that pass from a group to its members."""

    material: str | Material | None = None
    emission: Rgb | AnyTexture | None = None
    emits_both_sides: bool | None = None
    temperature: float | None = None
    light_group: str | None = None
    class_: str | None = None
    shadow_catcher: bool | None = None
    holdout: bool | None = None
    visible: Visibility | None = None
    hidden: bool | None = None
    interior: Medium | None = None
    spin: bool | None = None
    keyframed: bool = False  # Whether keyframes move or reshape the object.


_OBJECT_FIELDS = [name for name in Inherited._fields if name != "keyframed"]
_APPEARANCE = {"material", "materials", "emission", "temperature", "visible", "interior"}


class FlatObject(NamedTuple):
    """An object that is not a group."""

    item: Object
    path: JsonPath
    inherited: Inherited

    @property
    def name(self) -> str:
        return self.item.name or format_path(self.path)

    @property
    def needs_model_textures(self) -> bool:
        """False if `material` replaces all of a model's materials."""
        given = self.item.materials.values() if isinstance(self.item, Model) else ()
        has_overrides = any(isinstance(each, MaterialOverride) for each in given)
        return self.inherited.material is None or has_overrides


def _keyframed_paths(scene: Scene) -> set[JsonPath]:
    """Find the objects whose transform or shape a keyframe sets."""
    found = set()
    for path in animated_paths(scene):
        depth = 0
        while path[depth : depth + 1] == ("objects",):
            depth += 2
        if depth and not _APPEARANCE & set(path[depth : depth + 1]):
            found.add(path[:depth])
    return found


def flatten(scene: Scene) -> tuple[list[FlatObject], Floats]:
    """List the objects that are not groups, in the document's order, with a matrix for each."""
    keyframed = _keyframed_paths(scene)
    objects: list[FlatObject] = []
    transforms: list[Transform] = []
    chains: list[tuple[int, ...]] = []  # Each object's indices into `transforms`, outermost first.

    def visit(
        items: Sequence[Object], parent: JsonPath, outer: Inherited, outer_chain: tuple[int, ...]
    ) -> None:
        for index, item in enumerate(items):
            path, chain = (*parent, "objects", index), outer_chain
            own = {
                name: value for name in _OBJECT_FIELDS if (value := getattr(item, name)) is not None
            }
            if path in keyframed:
                own["keyframed"] = True
            inherited = outer._replace(**own) if own else outer
            if item.transform:
                chain = (*outer_chain, len(transforms))
                transforms.append(item.transform)
            if isinstance(item, Group):
                visit(item.objects, path, inherited, chain)
            else:
                objects.append(FlatObject(item, path, inherited))
                chains.append(chain)

    visit(scene.objects, (), Inherited(), ())
    return objects, multiply_chains(transforms, chains)


def _matrices(transforms: Sequence[Transform]) -> Floats:
    numbers = np.array([(*t.scale, *t.rotate, *t.translate) for t in transforms])
    matrices = from_euler(numbers[:, :3], numbers[:, 3:6], numbers[:, 6:])
    for index, transform in enumerate(transforms):
        if transform.matrix:
            matrices[index] = transform.matrix
    return matrices


def multiply_chains(transforms: Sequence[Transform], chains: Sequence[tuple[int, ...]]) -> Floats:
    """Multiply out each chain of transforms, all chains at once."""
    products = identities(len(chains))
    if not transforms:
        return products
    factors = _matrices(transforms)
    for depth in range(max(map(len, chains), default=0)):
        rows = [row for row, chain in enumerate(chains) if len(chain) > depth]
        inner = factors[[chains[row][depth] for row in rows]]
        with np.errstate(all="ignore"):  # `evaluate_scene` reports an overflow, with its path.
            products[rows] = deterministic_math.matmul(products[rows], inner) if depth else inner
    return products
