"""Call one of several functions in each lane, by the lane's type."""

from collections.abc import Callable, Sequence
from typing import Any

from .jit import inline
from .lanes import Ints
from .simd import any_true, where


def _link(rest: Callable[..., Any], function: Callable[..., Any], index: int) -> Callable[..., Any]:
    def call(types: Ints, arguments: Any, default: Any) -> Any:
        result = rest(types, arguments, default)
        if any_true(types == index):
            result = where(types == index, function(*arguments), result)
        return result

    return inline(call)


@inline
def _default(types: Ints, arguments: Any, default: Any) -> Any:
    return default


def dispatch(functions: Sequence[Callable[..., Any] | None]) -> Callable[..., Any]:
    """Make `call(types, arguments, default)`. Lanes whose type has no function get `default`.

    A function runs for all the lanes if any has its type. Skipping the others changes no lane, so
    a path never depends on its neighbors.
    """
    call = _default
    for index, function in enumerate(functions):
        call = _link(call, function, index) if function else call
    return call
