"""Counts the copies in an assembly whose parts include other parts, before it is expanded."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.limits import MAX_DEPTH, MAX_PARTS, check_count

Part = TypeVar("Part", bound=Hashable)


def check_assembly_size(
    children: Mapping[Part, Sequence[Part]], roots: Iterable[Part] | None = None
) -> None:
    """Refuse an assembly that contains itself, or that is too deep or too large.

    By default the roots are the parts that are in no other.
    """
    if roots is None:
        roots = children.keys() - {member for each in children.values() for member in each}
    sizes, depths = Counter[Part](), Counter[Part]()
    try:
        for part in TopologicalSorter(children).static_order():
            members = children.get(part, ())
            sizes[part] = 1 + sum(sizes[member] for member in members)
            depths[part] = 1 + max((depths[member] for member in members), default=0)
            check_count(depths[part], MAX_DEPTH, "levels of components, or more")
    except CycleError:
        raise AssetError("has a component that contains itself") from None
    check_count(sum(sizes[root] for root in roots), MAX_PARTS, "components, once expanded")
