"""Python's calls into the kernel. Importing this package loads numba.

Every call releases the GIL, and may run on many threads at once.
"""

from rayfarm_core.compile.scene import CompiledScene, compile_scene

from .adaptive import converged
from .kernels import Cancelled, StopFlag, kernels_are_compiled, warm_up
from .light_paths import trace_light_paths
from .photons import index_photons, trace_photons
from .prepasses import finish_prepass, list_prepasses, trace_prepass
from .tiles import render_tile
from .visible_shares import with_visible_shares

__all__ = [
    "Cancelled",
    "CompiledScene",
    "StopFlag",
    "compile_scene",
    "converged",
    "finish_prepass",
    "index_photons",
    "kernels_are_compiled",
    "list_prepasses",
    "render_tile",
    "trace_light_paths",
    "trace_photons",
    "trace_prepass",
    "warm_up",
    "with_visible_shares",
]
