"""Call one of several functions in each lane, by the lane's kind."""

from collections.abc import Callable, Sequence
from typing import Any

from ..math.lanes import Ints
from ..math.simd import any_true, where
from .jit import inline


def _then(rest: Callable[..., Any], function: Callable[..., Any], kind: int) -> Callable[..., Any]:
    def link(kinds: Ints, arguments: Any, nothing: Any) -> Any:
        result = rest(kinds, arguments, nothing)
        if any_true(kinds == kind):
            result = where(kinds == kind, function(*arguments), result)
        return result

    return inline(link)


@inline
def _nothing(kinds: Ints, arguments: Any, nothing: Any) -> Any:
    return nothing


def by_kind(functions: Sequence[Callable[..., Any] | None]) -> Callable[..., Any]:
    """Make `call(kinds, arguments, nothing)`. Lanes whose kind has no function get `nothing`.

    A function runs for all the lanes if any has its kind. Skipping the others changes no lane, so
    a path never depends on its neighbours.
    """
    call = _nothing
    for kind, function in enumerate(functions):
        call = _then(call, function, kind) if function else call
    return call
