"""Choose the kernel variants that a scene needs, load them, call them, and stop them."""

import functools
from typing import Any

import numpy as np

from rayfarm_core.cancellation import Cancelled as Cancelled
from rayfarm_core.cancellation import StopFlag as StopFlag
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import KernelStruct
from rayfarm_core.kernel.accel.build import build_binary, collapse_to_wide
from rayfarm_core.kernel.accel.layout import QUEUE_CAPACITY
from rayfarm_core.kernel.backend.entry import Kernel
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.integrators.caustics.tracing import caustic_tracing
from rayfarm_core.kernel.integrators.first_hits import first_hits
from rayfarm_core.kernel.integrators.light_tracing import light_tracing
from rayfarm_core.kernel.integrators.path import path_tracing
from rayfarm_core.kernel.integrators.photon.kdtree import build_kdtree
from rayfarm_core.kernel.integrators.photon.mapping import photon_mapping
from rayfarm_core.kernel.integrators.state import GROUP_SUM, REORDER_SIZE, WAITING_PATH, WAVEFRONT
from rayfarm_core.kernel.scene import FEATURE_GROUPS, GROUPED_FEATURES, OPTIONAL_FEATURES

# Each variant costs a compile, so only the default integrator has more than one.
BASIC_PATH_TRACING = path_tracing.without((*OPTIONAL_FEATURES, *GROUPED_FEATURES))
LIGHT_TRACING = light_tracing.without(GROUPED_FEATURES)
CAUSTIC_TRACING = caustic_tracing.without(GROUPED_FEATURES)
PHOTON_MAPPING = photon_mapping.without((*GROUPED_FEATURES, "has_guiding"))
_path_tracing_without = functools.cache(path_tracing.without)
_first_hits_without = functools.cache(first_hits.without)
_FIRST_HIT_PASSES = {"cryptomatte", "flow", "object_id"}  # The last for its visible shares.
_BVH_BUILDERS = build_binary, collapse_to_wide
# Every integrator also uses the path tracer, for its previews and its data AOVs.
_INTEGRATOR_KERNELS: dict[str, tuple[Kernel, ...]] = {
    "path": (),
    "light_tracing": (LIGHT_TRACING,),
    "photon": (PHOTON_MAPPING, build_kdtree),
}


def path_variant(*used: str) -> Kernel:
    """The path tracer with every optional feature, and the groups that hold these flags."""
    unused = (group for group in FEATURE_GROUPS if not set(used) & set(group))
    return _path_tracing_without(tuple(name for group in unused for name in group))


def path_kernel(scene: KernelStruct) -> Kernel:
    """The smallest variant of the path tracer that has all the scene's features."""
    if BASIC_PATH_TRACING.accepts(scene.array):
        return BASIC_PATH_TRACING
    return path_variant(*(name for name in GROUPED_FEATURES if scene[name]))


def first_hits_kernel(scene: KernelStruct) -> Kernel:
    return _first_hits_without(() if scene["has_motion"] else ("has_motion",))


def _kernels_for(scene: CompiledScene | None) -> tuple[Kernel, ...]:
    if scene is None:
        return *_BVH_BUILDERS, BASIC_PATH_TRACING
    render = scene.world.render
    kernels = [path_kernel(scene.struct), *_INTEGRATOR_KERNELS[render.integrator.type]]
    if _FIRST_HIT_PASSES & {*render.passes}:
        kernels.append(first_hits_kernel(scene.struct))
    if scene.caustics:
        kernels.append(CAUSTIC_TRACING)
    return tuple(kernels)


def kernels_are_compiled(scene: CompiledScene | None = None) -> bool:
    """Whether `warm_up` will be quick."""
    return all(each.is_compiled() for each in _kernels_for(scene))


def warm_up(scene: CompiledScene | None = None) -> None:
    """Load a scene's kernels, compiling any that no process on this machine has.

    With no scene, load those that a simple one needs.
    """
    for each in _kernels_for(scene):
        each.load()


def run_kernel(
    entry: Kernel, scene: KernelStruct, stop: StopFlag | None, **task_fields: Any
) -> KernelStruct:
    """Run an integrator's entry point on a task, and return the task with its results."""
    flag = (stop or StopFlag()).array
    task = KernelStruct(entry.dtypes[-1], stop=flag, **task_fields)
    stacks = aligned_zeros(QUEUE_CAPACITY * int(scene["geometry"]["stack_size"]), np.int32)
    wave = KernelStruct(WAVEFRONT, ray_batch={"stacks": stacks})
    if scene["has_subsurface"]:
        wave.set(waiting_paths=aligned_zeros(REORDER_SIZE + 1, WAITING_PATH))
    if groups := int(scene["light_group_count"]):
        wave.set(group_sums=aligned_zeros((REORDER_SIZE + 1) * groups, GROUP_SUM))
    entry(scene.array, wave.array, task.array)
    if flag[0]:
        raise Cancelled
    return task
