"""Counts the bytes that one file decodes to, so that the limit acts before they are allocated."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from rayfarm_core.importers.errors import ResourceError


@dataclass
class _Budget:
    limit: int
    used: int = 0


_budget: ContextVar[_Budget | None] = ContextVar("decoded size", default=None)


@contextmanager
def limited_to(max_bytes: int) -> Iterator[None]:
    token = _budget.set(_Budget(max_bytes))
    try:
        yield
    finally:
        _budget.reset(token)


def reserve(size: int) -> None:
    """Count bytes that the result will hold. Raises an AssetError if they pass the limit."""
    if budget := _budget.get():
        budget.used += size
        if budget.used > budget.limit:
            raise error_past(budget.limit)


def error_past(limit: int) -> ResourceError:
    return ResourceError(
        f"decodes to more than the limit of {limit / 2**30:g} GiB"
        " (half of RAYFARM_IMPORT_MEMORY_GB)"
    )
