"""Opens a file with ufbx, and turns its values into arrays. ufbx opens no other file."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.limits import MAX_GLTF_DEPTH
from rayfarm_core.importers.names import clean_name

_AXIS = ufbx.CoordinateAxis
_Y_UP = ufbx.CoordinateAxes(_AXIS.POSITIVE_X, _AXIS.POSITIVE_Y, _AXIS.POSITIVE_Z)
_OPTIONS = {
    "file_format": ufbx.FileFormat.FBX,
    "load_external_files": False,
    "node_depth_limit": MAX_GLTF_DEPTH,
    "target_axes": _Y_UP,
    "target_unit_meters": 1.0,
    "target_camera_axes": _Y_UP,  # Cameras and lights then face their -Z, as ours do.
    "target_light_axes": _Y_UP,
    # Every node's matrix is then its parent's times its own, whatever the scale inheritance.
    "inherit_mode_handling": ufbx.InheritModeHandling.HELPER_NODES,
    "generate_missing_normals": True,
    "use_blender_pbr_material": True,
    "clean_skin_weights": True,
    "skip_skin_vertices": True,
    "allow_missing_vertex_position": True,
}
_CAUSES = {
    ufbx.TruncatedFileError: "is truncated",
    ufbx.UnrecognizedFileFormatError: "is not an FBX file",
    ufbx.NodeDepthLimitError: f"has more levels of nodes than the limit of {MAX_GLTF_DEPTH:,}",
}


@contextmanager
def open_scene(path: Path, **options: bool) -> Iterator[Any]:
    """Load a scene in metres with Y up. An error of ufbx, now or later, becomes an AssetError."""
    data = path.read_bytes()
    text.refuse_utf16(data[:512])
    try:
        data = data.removeprefix(b"\xef\xbb\xbf")
        with freeing(ufbx.load_memory(data, **_OPTIONS, **options)) as scene:
            for element in scene.elements:
                _keep_alive(element)
            yield scene
    except ufbx.OutOfMemoryError:
        raise MemoryError from None
    except ufbx.UfbxError as error:
        cause = _CAUSES.get(type(error), f"is damaged or not an FBX file ({clean_name(error)})")
        raise AssetError(cause) from None


@contextmanager
def freeing(owner: Any) -> Iterator[Any]:
    """Free a scene's or a baked animation's data afterwards.

    The context of ufbx 0.0.5 then still lists its freed elements to the garbage collector, so
    the context is hidden from the collector.
    """
    (context,) = (each for each in gc.get_referents(owner) if isinstance(each, ufbx.Context))
    _keep_alive(context)
    ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(context))
    with owner:
        yield owner


def _keep_alive(value: Any) -> None:
    """Raise an object's reference count so far that Python never frees the object.

    ufbx 0.0.5 returns its cached elements, and exports its lists' buffers, without taking a
    reference, so each use would free one. Only these small wrappers leak, until the process ends.
    """
    ctypes.c_ssize_t.from_address(id(value)).value += 1 << 30


def floats(values: Any, width: int) -> Floats:
    """Copy a list of vectors."""
    if not len(values):
        return np.empty((0, width))
    _keep_alive(values)
    with memoryview(values) as view:
        return np.array(view, np.float64)


def integers(values: Any) -> np.ndarray:
    return np.fromiter(values, np.int64, len(values))


def matrix(source: Any) -> Floats:
    result = np.eye(4)
    result[:3] = np.transpose(source)
    return result
