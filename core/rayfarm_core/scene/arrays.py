"""A mesh's tables, checked in bulk and kept as read-only NumPy arrays."""

from __future__ import annotations

import itertools
import numbers
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from rayfarm_core.scene.limits import MAX_INLINE_ROWS, MAX_NUMBER
from rayfarm_core.scene.values import validation_error

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _is_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, numbers.Real)


def _from_lists(rows: Any, width: int) -> NDArray[Any]:
    import numpy as np

    row_types = (list, tuple, np.ndarray)
    if not set(map(type, rows)) <= set(row_types) or set(map(len, rows)) != {width}:
        for index, row in enumerate(rows):
            if not isinstance(row, row_types) or len(row) != width:
                raise validation_error(f"should be a list of {width} numbers", index)
    entries = itertools.chain.from_iterable
    if not all(map(_is_number, set(map(type, entries(rows))))):
        first = next(n for n, entry in enumerate(entries(rows)) if not _is_number(type(entry)))
        raise validation_error("should be a number", *divmod(first, width))
    try:
        return np.fromiter(entries(rows), np.float64, len(rows) * width).reshape(-1, width)
    except OverflowError:
        raise validation_error("holds a number that is too large") from None


def _require(good: NDArray[Any], message: str) -> None:
    if not good.all():
        raise validation_error(message, *divmod(int(good.argmin()), good.shape[1]))


def _checked(given: Any, width: int, indices: bool) -> NDArray[Any]:
    import numpy as np  # Here, so that importing the format does not load NumPy.

    is_array = isinstance(given, np.ndarray)
    if not (given.ndim if is_array else isinstance(given, list | tuple)):
        raise validation_error(f"should be a list of rows of {width} numbers")
    if not 0 < len(given) <= MAX_INLINE_ROWS:
        raise validation_error(f"should have from 1 row to the limit of {MAX_INLINE_ROWS:,}")
    table = given if is_array else _from_lists(given, width)
    if table.shape[1:] != (width,) or table.dtype.kind not in "fiu":
        raise validation_error(
            f"should be numbers of shape (n, {width}), not {table.dtype} {table.shape}"
        )
    table = table.astype(np.float64, order="C", copy=is_array)  # The caller's may change later.
    _require(abs(table) <= MAX_NUMBER, f"should be a finite number, within ±{MAX_NUMBER:g}")
    if indices:
        whole = (table >= 0) & (table < 2**31) & (table == np.rint(table))
        _require(whole, "should be the index of a vertex, counted from 0")
        table = table.astype(np.int32)
    table.flags.writeable = False
    return table


def _table(width: int, *, indices: bool = False) -> Any:
    entry = {"type": "integer", "minimum": 0} if indices else {"type": "number"}
    row = {"type": "array", "items": entry, "minItems": width, "maxItems": width}
    return Annotated[
        Any,
        PlainValidator(lambda given: _checked(given, width, indices)),
        PlainSerializer(lambda table: table.tolist()),
        WithJsonSchema({"type": "array", "items": row, "minItems": 1}),
    ]


if TYPE_CHECKING:
    Pairs = NDArray[Any]
    Vectors = NDArray[Any]
    Triangles = NDArray[Any]
else:
    Pairs, Vectors, Triangles = _table(2), _table(3), _table(3, indices=True)
