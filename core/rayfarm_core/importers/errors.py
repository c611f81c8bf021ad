"""Error reporting for parsers: one message that says where in the file the error is."""

import importlib
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np

from rayfarm_core.errors import AssetError, InputError, SceneError


class ResourceError(AssetError):
    """A file that a model needs is missing or unreadable. Leaving a value out cannot mend it."""


class ImporterBugError(InputError):
    """An importer raised an exception that it did not mean to. Retrying would raise it again."""


def _describe_bug(error: Exception) -> str:
    """Put an exception and its traceback on one line, without this machine's folders."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}"
        for frame in frames
        if frame.name != "error_context"
    ]
    return (
        "could not be read because of a bug in rayfarm; please report it, with the file."
        f" {type(error).__name__}: {str(error)[:200]} (in {' > '.join(places[-12:])})"
    )


@contextmanager
def error_context(place: str = "") -> Iterator[None]:
    """Prefix errors with `place`. Parsers raise AssetError for damage, so any other is a bug."""
    prefix = f"{place}: " if place else ""
    try:
        yield
    except (MemoryError, OSError):
        raise
    except SceneError as error:
        problems = [each._replace(message=f"{prefix}{each.message}") for each in error.problems]
        raise SceneError(problems) from None
    except InputError as error:
        raise type(error)(f"{prefix}{error}") from None
    except Exception as error:
        raise ImporterBugError(f"{prefix}{_describe_bug(error)}") from error


@contextmanager
def resource_context(place: str) -> Iterator[None]:
    """Like `error_context`, around the reading of a file that the model cannot do without."""
    try:
        with error_context(place):
            yield
    except AssetError as error:
        raise ResourceError(str(error)) from None


def check_indices(indices: np.ndarray, count: int, what: str = "vertex") -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        wrong = indices.max() if indices.max() >= count else indices.min()
        raise AssetError(f"refers to {what} {wrong} (counting from 0), but there are {count}")


def is_stray(bad: int | np.integer, total: int) -> bool:
    """Tell a few bad values, which can be left out, from so many that the file is damaged."""
    return bool(4 * bad <= total and (bad <= 8 or 100 * bad <= total))


def is_finite(values: np.ndarray) -> bool:
    """Test all values without a temporary array: min and max propagate NaN."""
    return not values.size or bool(np.isfinite(values.min()) and np.isfinite(values.max()))


def import_decoder(module: str, what: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise AssetError(f"{what} needs a decoder: pip install 'rayfarm[gltf]'") from None
