"""Error reporting for parsers: one message that says where in the file the error is."""

import importlib
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import numpy as np

from rayfarm_core.errors import AssetError


class ResourceError(AssetError):
    """A file that a model needs is missing or unreadable. Leaving a value out cannot mend it."""


@contextmanager
def error_context(place: str = "") -> Iterator[None]:
    """Prefix errors with `place`, and report a value of the wrong type or shape as damage."""
    prefix = f"{place}: " if place else ""
    try:
        yield
    except AssetError as error:
        raise type(error)(f"{prefix}{error}") from None
    except KeyError as error:
        raise AssetError(f"{prefix}{error} is missing or unknown") from None
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise AssetError(f"{prefix}is damaged ({str(error)[:200]})") from None


def check_indices(indices: np.ndarray, count: int, what: str = "vertex") -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        wrong = indices.max() if indices.max() >= count else indices.min()
        raise AssetError(f"refers to {what} {wrong} (counting from 0), but there are {count}")


def is_finite(values: np.ndarray) -> bool:
    """Test all values without a temporary array: min and max propagate NaN."""
    return not values.size or bool(np.isfinite(values.min()) and np.isfinite(values.max()))


def import_decoder(module: str, what: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise AssetError(f"{what} needs a decoder: pip install 'rayfarm[gltf]'") from None
