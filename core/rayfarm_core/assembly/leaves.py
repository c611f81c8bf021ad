"""Dissolves groups: each remaining object gets its whole transform and what it inherits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.matrices import identities, matrices_of
from rayfarm_core.assembly.world import Rgb
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Group, Material, Object, Scene, Texture, Transform
from rayfarm_core.scene.root import animated_paths
from rayfarm_core.scene.values import JsonPath

_INHERITED = ("material", "emission", "class_", "shadow_catcher", "spin")


class Traits(NamedTuple):
    """What passes from a group to its members."""

    material: str | Material | None = None
    emission: Rgb | Texture | None = None
    class_: str | None = None
    shadow_catcher: bool | None = None
    spin: bool | None = None
    keyed: bool = False  # Whether keyframes move or reshape it.


class Leaf(NamedTuple):
    item: Object
    steps: JsonPath
    traits: Traits


def _keyed_objects(scene: Scene) -> set[JsonPath]:
    found = set()
    for steps in animated_paths(scene):
        depth = 0
        while steps[depth : depth + 1] == ("objects",):
            depth += 2
        if depth and not {"material", "materials", "emission"} & set(steps[depth : depth + 1]):
            found.add(steps[:depth])
    return found


def flatten(scene: Scene) -> tuple[list[Leaf], Floats]:
    """The objects that are not groups, in the document's order, and a matrix for each."""
    keyed = _keyed_objects(scene)
    leaves: list[Leaf] = []
    transforms: list[Transform] = []
    chains: list[tuple[int, ...]] = []  # Each leaf's rows of `transforms`, outermost first.

    def visit(
        items: Sequence[Object], above: JsonPath, outer: Traits, chain: tuple[int, ...]
    ) -> None:
        for index, item in enumerate(items):
            steps, links = (*above, "objects", index), chain
            own = {name: value for name in _INHERITED if (value := getattr(item, name)) is not None}
            if steps in keyed:
                own["keyed"] = True
            traits = outer._replace(**own) if own else outer
            if item.transform:
                links = (*chain, len(transforms))
                transforms.append(item.transform)
            if isinstance(item, Group):
                visit(item.objects, steps, traits, links)
            else:
                leaves.append(Leaf(item, steps, traits))
                chains.append(links)

    visit(scene.objects, (), Traits(), ())
    return leaves, _products(transforms, chains)


def _products(transforms: Sequence[Transform], chains: Sequence[tuple[int, ...]]) -> Floats:
    products = identities(len(chains))
    if not transforms:
        return products
    factors = matrices_of(transforms)
    for depth in range(max(map(len, chains), default=0)):
        rows = [row for row, chain in enumerate(chains) if len(chain) > depth]
        inner = factors[[chains[row][depth] for row in rows]]
        with np.errstate(all="ignore"):  # Placing refuses what overflows, by name.
            products[rows] = deterministic_math.matmul(products[rows], inner) if depth else inner
    return products
