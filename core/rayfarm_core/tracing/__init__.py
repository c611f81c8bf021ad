"""The kernel's face to Python. Importing it loads numba.

Every call releases the GIL, and may run on many threads at once.
"""

from rayfarm_core.build.frame import BuiltFrame, build_frame

from .calls import Cancelled, StopFlag, kernels_are_compiled, warm_up
from .light_paths import trace_light_paths
from .photons import index_photons, trace_photons
from .stopping import converged
from .tiles import render_tile

__all__ = [
    "BuiltFrame",
    "Cancelled",
    "StopFlag",
    "build_frame",
    "converged",
    "index_photons",
    "kernels_are_compiled",
    "render_tile",
    "trace_light_paths",
    "trace_photons",
    "warm_up",
]
