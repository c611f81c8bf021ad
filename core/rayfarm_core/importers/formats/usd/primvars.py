"""Reads primvars, of any interpolation, indexed or not, on a prim or inherited."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pxr import UsdGeom

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.usd.timeline import Timeline, integers, table

_USUAL_UV_NAMES = "st", "st0", "st_0", "UVMap", "uv", "map1"


class Primvar(NamedTuple):
    name: str
    interpolation: str  # "constant", "uniform", "varying", "vertex" or "faceVarying".
    values: np.ndarray  # (n, width)
    rows: np.ndarray  # The row of `values` for each element.

    @property
    def is_uniform_value(self) -> bool:
        return bool((self.values == self.values[0]).all())

    def fitted(self, counts: Mapping[str, int]) -> "Primvar":
        """Check the length against the number of elements that each interpolation needs."""
        length, interpolation = len(self.rows), self.interpolation
        if interpolation == "constant" and length > 1:  # The default, so it was not stated.
            interpolation = next((name for name, n in counts.items() if n == length), interpolation)
        if interpolation not in counts:
            raise AssetError(f"its {self.name} has the unknown interpolation {interpolation!r}")
        if length < counts[interpolation]:
            raise AssetError(
                f"its {self.name} has {length:,} values, but {interpolation} interpolation needs"
                f" {counts[interpolation]:,}"
            )
        return self._replace(interpolation=interpolation, rows=self.rows[: counts[interpolation]])


def find_primvar(prim: Any, name: str) -> Any:
    """Return the library's primvar, or None if it has no value on or above the prim."""
    if not all(part.isidentifier() for part in name.split(":")) or name.endswith(":indices"):
        return None
    primvar = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
    return primvar if primvar and primvar.HasAuthoredValue() else None


def read_primvar(prim: Any, name: str, timeline: Timeline) -> Primvar | None:
    primvar = find_primvar(prim, name)
    value = timeline.value(primvar.GetAttr()) if primvar else None
    if value is None or not len(values := table(value, None, f"primvar {name}")):
        return None
    rows = element_rows(primvar, len(values), timeline)
    return Primvar(f"primvar {name}", str(primvar.GetInterpolation()), values, rows)


def element_rows(primvar: Any, count: int, timeline: Timeline) -> np.ndarray:
    """Return a primvar's indices into its `count` values, or all of them if it has none."""
    what = f"primvar {primvar.GetPrimvarName()}"
    indices = timeline.value(primvar.GetIndicesAttr(), [])
    rows = integers(table(indices, 1, f"{what}'s indices"), f"{what}'s indices")
    if not len(rows):
        return np.arange(count)
    rows[rows == primvar.GetUnauthoredValuesIndex()] = 0
    check_indices(rows, count, f"{what}'s value")
    return rows


def default_uv_name(prim: Any) -> str | None:
    """Name the texture coordinates to use where a material names none that the prim has."""
    primvars = UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithAuthoredValues()
    types = {str(each.GetPrimvarName()): str(each.GetTypeName()) for each in primvars}
    usual = [name for name in _USUAL_UV_NAMES if name in types]
    return next(iter(usual + [n for n, kind in types.items() if kind.startswith("texCoord")]), None)
