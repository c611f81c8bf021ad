"""Estimates how many prims a stage composes to, so that a bomb is refused before it is composed."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from pxr import Sdf

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.limits import MAX_DEPTH, MAX_INSTANCES, check_count

_MAX_SUBLAYERS = 100_000


def check_composed_size(root: Any, layers: Mapping[str, Any]) -> None:
    """`layers` are all that the root leads to, by identifier."""
    counter = _PrimCounter(layers)
    count = counter.at_path(root.identifier, Sdf.Path.absoluteRootPath, 0)
    count += sum(counter.prototypes.values())
    check_count(count, MAX_INSTANCES, "prims once its references are expanded")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise AssetError(f"nests prims or references deeper than the limit of {MAX_DEPTH}")


class _PrimCounter:
    """Counts specs through all arcs, taking each variant set at its largest."""

    def __init__(self, layers: Mapping[str, Any]) -> None:
        self._layers = layers
        self._counts: dict[tuple[str, Any], int] = {}
        self._stack = cache(self._sublayers)
        self.prototypes: dict[tuple[Any, ...], int] = {}  # Instances with equal arcs share one.

    def at_path(self, stack: str, path: Any, depth: int) -> int:
        key = stack, path
        if key not in self._counts:
            self._counts[key] = total = 0  # What a cycle finds. The library reports cycles.
            for layer in self._stack(stack):
                if spec := layer.GetPrimAtPath(path):
                    total += self._in_spec(stack, spec, depth)
            self._counts[key] = total
        return self._counts[key]

    def _in_spec(self, stack: str, spec: Any, depth: int) -> int:
        check_depth(depth)
        arcs, total = tuple(self._arcs(stack, spec)), 0
        for target in arcs:
            total += self.at_path(*target, depth + 1)
        if arcs and spec.instanceable:
            self.prototypes[arcs], total = total, 0
        for child in spec.nameChildren:
            total += self._in_spec(stack, child, depth + 1)
        for variants in spec.variantSets if spec.HasInfo("variantSetNames") else ():
            specs = [variant.primSpec for variant in variants.variantList]
            total += max([self._in_spec(stack, each, depth + 1) for each in specs], default=0)
        return total + 1

    def _arcs(self, stack: str, spec: Any) -> Iterator[tuple[str, Any]]:
        keys = set(spec.ListInfoKeys())
        for key in sorted(keys & {"references", "payload"}):
            for arc in spec.GetInfo(key).GetAppliedItems():
                if layer := self._layers.get(arc.assetPath or stack):
                    yield layer.identifier, arc.primPath or layer.GetDefaultPrimAsPath()
        for key in sorted(keys & {"inheritPaths", "specializes"}):
            yield from ((stack, path) for path in spec.GetInfo(key).GetAppliedItems())

    def _sublayers(self, identifier: str) -> list[Any]:
        """List a layer stack. The library reads a layer once for each way that leads to it."""
        pending = [(identifier, frozenset[str]())]
        for name, above in pending:
            check_depth(len(above))
            check_count(len(pending), _MAX_SUBLAYERS, "sublayers")
            above |= {name}
            below = self._layers[name].subLayerPaths
            pending += [
                (each, above) for each in below if each in self._layers and each not in above
            ]
        return [self._layers[name] for name, _ in pending]
