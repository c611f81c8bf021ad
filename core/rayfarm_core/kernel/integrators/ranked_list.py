"""Four integers in falling order, then zeros. Each is a rank above the index of a table's row."""

from typing import Any

from ..backend.jit import inline
from ..backend.lanes import Ints
from ..backend.simd import broadcast, where


@inline
def with_entry(entries: Any, entry: Ints) -> Any:
    """A full list loses its lowest entry."""
    a, b, c, d = entries
    return max(a, entry), max(b, min(a, entry)), max(c, min(b, entry)), max(d, min(c, entry))


@inline
def without_entry(entries: Any, entry: Ints) -> Any:
    a, b, c, d = entries
    shifted = where(a > entry, a, b), where(b > entry, b, c), where(c > entry, c, d)
    return *shifted, where(d > entry, d, 0)


@inline
def find_entry(entries: Any, entry: Ints, index_mask: int) -> Ints:
    """Find the entry, or else another of the same row, since an object may have several parts."""
    found = broadcast(0)
    for each in entries:
        is_match = (((each ^ entry) & index_mask) == 0) & (found != entry)
        found = where(is_match, each, found)
    return found
