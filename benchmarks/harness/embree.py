"""Embree 4's single-ray calls, made from a compiled loop."""

import ctypes
import time
from typing import Any, NamedTuple

import numba
import numpy as np

from rayfarm_core.kernel.backend.memory import aligned_zeros

ORIGIN, DIRECTION, T_FAR, MASK, PRIMITIVE, WORDS = [0, 1, 2], [4, 5, 6], 8, 9, 17, 20  # RTCRayHit
INSTANCE_ID_WORDS = 4  # Room for whichever of those fields the library was built with.
VERTEX_BUFFER, FLOAT3, INDEX_BUFFER, UINT3 = 1, 0x9003, 0, 0x5003
VERSION_PROPERTIES = 1, 2, 3


class Traced(NamedTuple):
    seconds: float
    is_hit: np.ndarray
    t: np.ndarray


class Embree:
    """A flat scene of triangles, in Embree's default mode, which is faster than its robust one."""

    def __init__(self, positions: np.ndarray, faces: np.ndarray) -> None:
        self._library, call = ctypes.CDLL("libembree4.so.4"), self._call
        self._device = call("rtcNewDevice", b"threads=1")
        self._scene = call("rtcNewScene", self._device)
        mesh = call("rtcNewGeometry", self._device, 0)
        buffers = (VERTEX_BUFFER, FLOAT3, positions, "f4"), (INDEX_BUFFER, UINT3, faces, "u4")
        for kind, layout, rows, dtype in buffers:
            buffer = call("rtcSetNewGeometryBuffer", mesh, kind, 0, layout, 12, len(rows))
            ctypes.memmove(buffer, rows.astype(dtype).tobytes(), 12 * len(rows))
        call("rtcCommitGeometry", mesh)
        call("rtcAttachGeometry", self._scene, mesh)
        call("rtcReleaseGeometry", mesh)
        call("rtcCommitScene", self._scene)
        numbers = (call("rtcGetDeviceProperty", self._device, n) for n in VERSION_PROPERTIES)
        self.version = ".".join(str(number or 0) for number in numbers)

    def close(self) -> None:
        self._call("rtcReleaseScene", self._scene)
        self._call("rtcReleaseDevice", self._device)

    def find_triangles(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's nearest triangle, or -1, and its distance."""
        _, words = self._run("rtcIntersect1", rays)
        return words[:, PRIMITIVE].view("i4"), words[:, T_FAR]

    def trace(self, rays: np.ndarray, any_hit: bool) -> Traced:
        seconds, words = self._run("rtcOccluded1" if any_hit else "rtcIntersect1", rays)
        return Traced(seconds, words[:, T_FAR] < rays["t_max"], words[:, T_FAR])

    def _run(self, name: str, rays: np.ndarray) -> tuple[float, np.ndarray]:
        """Packing the rays is not timed."""
        words = aligned_zeros(len(rays) * (WORDS + INSTANCE_ID_WORDS), "f4").reshape(len(rays), -1)
        words[:, ORIGIN], words[:, DIRECTION] = rays["origin"], rays["direction"]
        words[:, T_FAR], words.view("i4")[:, [MASK, PRIMITIVE]] = rays["t_max"], -1
        function = self._function(name, 3)
        _each_ray(function, self._scene, words[:0])  # Compiles.
        started = time.process_time()
        _each_ray(function, self._scene, words)
        return time.process_time() - started, words

    def _function(self, name: str, arity: int) -> Any:
        return ctypes.CFUNCTYPE(*[ctypes.c_void_p] * (1 + arity))((name, self._library))

    def _call(self, name: str, *arguments: int | bytes) -> int:
        return self._function(name, len(arguments))(*arguments)


@numba.njit
def _each_ray(function: Any, scene: int, words: np.ndarray) -> None:
    for index in range(len(words)):
        function(scene, words.ctypes.data + index * words.strides[0], 0)
