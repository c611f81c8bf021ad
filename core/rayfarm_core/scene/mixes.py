"""Checks and resolves the names by which `mix` materials refer to others."""

from collections.abc import Iterator, Mapping
from typing import Any

from rayfarm_core.scene.limits import MAX_MIXED_MATERIALS
from rayfarm_core.scene.materials import TOO_MANY_MIXED, Material, Mix
from rayfarm_core.scene.values import JsonPath, unknown


def mix_errors(mix: object, named: Mapping[str, Material]) -> Iterator[tuple[JsonPath, str]]:
    """Yield the first unknown name, cycle or excess in a mix, at the side that leads to it."""
    pending: list[tuple[Any, JsonPath, tuple[str, ...]]] = [(mix, (), ())]
    count = 1
    while pending:
        material, path, names = pending.pop()
        if isinstance(material, str):
            if material in names:
                cycle = " -> ".join(map(repr, [*names[names.index(material) :], material]))
                yield path, f"a mix cannot hold itself: {cycle}"
                return
            if material in named:
                pending.append((named[material], path, (*names, material)))
            elif not names:  # A named mix reports its own.
                yield path, unknown("material", material, named)
        elif isinstance(material, Mix):
            if (count := count + 1) > MAX_MIXED_MATERIALS:
                yield (), TOO_MANY_MIXED
                return
            for side in "ba":
                pending.append((getattr(material, side), path if names else (*path, side), names))


def resolved(material: str | Material, named: Mapping[str, Material]) -> Material:
    """Replace each name by its material, and pass a mix's bump to the sides that have none."""
    if isinstance(material, str):
        material = named[material]
    if not isinstance(material, Mix):
        return material
    sides = {}
    for name, side in ("a", material.a), ("b", material.b):
        side = named[side] if isinstance(side, str) else side
        if material.bump is not None and getattr(side, "bump", False) is None:
            bump = {"bump": material.bump, "bump_height": material.bump_height}
            side = side.model_copy(update=bump)
        sides[name] = resolved(side, named)
    return material.model_copy(update=sides | {"bump": None})
