"""The kinds of prepass. Each is one module and one row of PREPASS_KINDS."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import KernelStruct
from rayfarm_core.prepass import Prepass

from .caustics import AIM_KIND, PHOTON_KIND
from .guiding import GUIDING_KIND
from .kernels import StopFlag
from .prepass_kind import Arrays, PrepassKind

# Of the prepasses that begin at one sample, each may read those of the kinds above its own.
PREPASS_KINDS: dict[str, PrepassKind] = {
    "caustic_aim": AIM_KIND,
    "caustics": PHOTON_KIND,
    "guiding": GUIDING_KIND,
}


def list_prepasses(scene: CompiledScene) -> tuple[Prepass, ...]:
    """Those that the frame's samples need, in order. More samples only add to the end."""
    samples = scene.world.render.samples
    found = [
        prepass
        for kind in PREPASS_KINDS.values()
        for prepass in takewhile(lambda each: each.first_sample < samples, kind.schedule(scene))
    ]
    return tuple(sorted(found, key=lambda each: each.first_sample))


def trace_prepass(
    scene: CompiledScene,
    prepass: Prepass,
    paths: range,
    inputs: Mapping[str, Arrays],
    *,
    stop: StopFlag | None = None,
) -> Arrays:
    return PREPASS_KINDS[prepass.kind].trace(scene, prepass, paths, inputs, stop)


def finish_prepass(
    scene: CompiledScene, prepass: Prepass, parts: Arrays, inputs: Mapping[str, Arrays]
) -> Arrays:
    return PREPASS_KINDS[prepass.kind].finish(scene, prepass, parts, inputs)


def with_results(
    scene: CompiledScene,
    struct: KernelStruct,
    results: Sequence[tuple[Prepass, Arrays]],
    sample: int,
) -> KernelStruct:
    """Give a SCENE the results that one sample uses. Those of a kind are listed in order."""
    latest = {prepass.kind: data for prepass, data in results if prepass.first_sample <= sample}
    for kind, data in latest.items():
        struct = struct.with_fields(**PREPASS_KINDS[kind].scene_fields(scene, data))
    return struct
