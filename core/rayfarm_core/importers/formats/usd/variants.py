"""Lists a stage's variants, and selects those that a scene asks for."""

import re
from collections.abc import Iterator
from typing import Any

from pxr import Usd

from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.limits import MAX_INSTANCES, check_count

_SELECTION = re.compile(r"\s*(?:(/[^{]*)\{)?\s*([^={}]+?)\s*=\s*([^={}]+?)\s*\}?\s*")
_MAX_NESTING = 32


def select_variants(stage: Any, builder: ModelBuilder) -> None:
    """Apply `builder.variant`: "set=name" or "/prim{set=name}", or several between commas.

    It joins `builder.variants` only if each selection was found, so assembly refuses any other.
    """
    wanted = [_SELECTION.fullmatch(text) for text in (builder.variant or "").split(",")]
    offered, found = set[str](), set[object]()
    stage.SetEditTarget(stage.GetSessionLayer())
    for _ in range(_MAX_NESTING):  # A selection may bring further variant sets.
        changes = {}
        for prim, variants in _variant_sets(stage, in_every_instance=all(wanted)):
            names = variants.GetVariantNames()
            offered |= {f"{variants.GetName()}={name}" for name in names}
            for match in filter(None, wanted):
                path, name, choice = match.groups()
                is_meant = name == variants.GetName() and path in (None, str(prim.GetPath()))
                if is_meant and choice in names:
                    found.add(match)
                    changes[prim.GetPath(), name] = choice, variants.GetVariantSelection()
        changes = {key: (new, old) for key, (new, old) in changes.items() if new != old}
        if not changes:
            break
        for (path, name), (choice, _) in changes.items():
            _select(stage, path, name, choice)
    if builder.variant and found.issuperset(wanted):
        offered.add(builder.variant)
    builder.variants += sorted(offered)


def _variant_sets(stage: Any, in_every_instance: bool) -> Iterator[tuple[Any, Any]]:
    if in_every_instance:
        ranges = [stage.Traverse(Usd.TraverseInstanceProxies())]
    else:
        ranges = [stage.Traverse(), *map(Usd.PrimRange, stage.GetPrototypes())]
    for prims in ranges:
        for count, prim in enumerate(prims):
            check_count(count, MAX_INSTANCES, "prims in which to look for the variant")
            if prim.HasVariantSets():
                sets = prim.GetVariantSets()
                yield from ((prim, sets.GetVariantSet(name)) for name in sets.GetNames())


def _select(stage: Any, path: Any, name: str, choice: str) -> None:
    for above in path.GetPrefixes()[:-1]:  # Nothing inside an instance can be changed.
        if (prim := stage.GetPrimAtPath(above)) and prim.IsInstance():
            prim.SetInstanceable(False)
    if prim := stage.GetPrimAtPath(path):
        prim.GetVariantSet(name).SetVariantSelection(choice)
