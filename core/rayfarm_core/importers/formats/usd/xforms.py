"""Reads a prim's transform and visibility as steps of a placement."""

import re
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.animation.stage.placement import (
    Placement,
    Step,
    TransformOp,
    Visibility,
    extended,
)
from rayfarm_core.importers.animation.stage.tracks import Track
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.limits import MAX_VALUE

_INVERT, _RESET = "!invert!", "!resetXformStack!"
_WIDTHS = {  # The numbers in the value of each kind of operation.
    "(translate|scale|rotate)[XYZ]": 1,
    "translate|scale|rotate(XYZ|XZY|YXZ|YZX|ZXY|ZYX)": 3,
    "orient": 4,
    "transform": 16,
}


class LocalTransform(NamedTuple):
    steps: Placement
    resets: bool  # Whether it ignores the transforms above it.


def local_transform(prim: Any, timeline: Timeline) -> LocalTransform:
    order, steps = timeline.tokens(prim, "xformOpOrder"), list[Step]()
    resets = _RESET in order
    for entry in order[len(order) - order[::-1].index(_RESET) :] if resets else order:
        name = entry.removeprefix(_INVERT)
        kind = name.removeprefix("xformOp:").partition(":")[0]
        width = next((n for pattern, n in _WIDTHS.items() if re.fullmatch(pattern, kind)), None)
        if width is None:
            raise AssetError(f"has the unknown transform operation {entry[:100]!r}")
        interpolation: Any = "slerp" if kind == "orient" else "linear"
        if track := timeline.track(prim.GetAttribute(name), width, interpolation):
            if not (abs(track.rows) < MAX_VALUE).all() or len(track.rows) != len(track.times):
                raise AssetError(f"its {name} is not one finite value")
            steps.append(TransformOp(kind, track, name != entry))
    return LocalTransform(extended((), steps), resets)


def transform_below(root: Any, prim: Any, timeline: Timeline) -> Placement:
    """Return the placement of a prim in the space of `root`, which is above it."""
    placement: Placement = ()
    while prim != root:
        steps, resets = local_transform(prim, timeline)
        placement, prim = extended(steps, placement), root if resets else prim.GetParent()
    return placement


def visibility(prim: Any, timeline: Timeline) -> Visibility | bool:
    """Tell whether a prim is visible, or if that changes, when."""
    attribute = prim.GetAttribute("visibility")
    if not (attribute and attribute.HasAuthoredValue()):
        return True
    times = timeline.times([attribute])
    samples = [np.array([int(attribute.Get(time) != "invisible")]) for time in times]
    track = Track.of(times, samples, "held")
    return Visibility(track) if track.varies else bool(track.rows.any())


def only_visibility(placement: Placement) -> Placement:
    return tuple(step for step in placement if isinstance(step, Visibility))
