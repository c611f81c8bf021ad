"""What every kind of prepass provides."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.prepass import Prepass

from .kernels import StopFlag

Arrays = dict[str, Array]  # Those that a function is given may be read-only.
Inputs = Mapping[str, Arrays]  # The results that a prepass `reads`, by kind, if there are any yet.


class PrepassKind(NamedTuple):
    # Its prepasses in order, with no end if need be. None at all if the scene has no use for them.
    schedule: Callable[[CompiledScene], Iterable[Prepass]]
    # Traces a range of paths. However they are cut, the parts must add or join to the same bits.
    trace: Callable[[CompiledScene, Prepass, range, Inputs, StopFlag | None], Arrays]
    # Makes the result from all the parts.
    finish: Callable[[CompiledScene, Prepass, Arrays, Inputs], Arrays]
    # The fields of SCENE through which camera paths read a result.
    scene_fields: Callable[[CompiledScene, Arrays], dict[str, Any]] = lambda scene, result: {}
