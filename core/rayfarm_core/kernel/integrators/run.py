"""The one entry point of all the integrators, so that the code they share is compiled once."""

from ..compiler.entry import kernel
from ..math.memory import Ptr
from ..scene import SCENE
from .centres import trace_centres
from .particles import trace_particles
from .path import trace_camera_paths
from .task import CAMERA_PATHS, CENTRE_RAYS, TASK
from .wave import WAVE


@kernel(SCENE, WAVE, TASK)
def run(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    if task.mode == CAMERA_PATHS:
        trace_camera_paths(scene, wave, task)
    elif task.mode == CENTRE_RAYS:
        trace_centres(scene, wave, task)
    else:
        trace_particles(scene, wave, task)
