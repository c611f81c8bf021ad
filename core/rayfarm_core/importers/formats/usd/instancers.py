"""Reads the points of a PointInstancer or a Points prim as sets of instances."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pxr import UsdGeom

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.vertices import groups
from rayfarm_core.importers.animation.stage.placement import Instances
from rayfarm_core.importers.animation.stage.tracks import Track
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.usd.primvars import read_primvar
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.limits import MAX_INSTANCES, check_count

MAX_COLORS = 512  # Each color of the instances takes a material.
Color = tuple[float, ...]


class PrototypeInstances(NamedTuple):
    prototype: int
    color: Color | None  # The instancer's `displayColor` for these instances.
    instances: Instances


def point_instances(
    prim: Any, prototype_count: int, timeline: Timeline, builder: ModelBuilder
) -> Iterator[PrototypeInstances]:
    positions = timeline.track(prim.GetAttribute("positions"), 3)
    orientations = timeline.track(prim.GetAttribute("orientationsf"), 4, "slerp")
    orientations = orientations or timeline.track(prim.GetAttribute("orientations"), 4, "slerp")
    scales = timeline.track(prim.GetAttribute("scales"), 3)
    inactive = prim.GetMetadata("inactiveIds")
    inactive_ids = list(inactive.GetAppliedItems()) if inactive else []
    prototypes = {}
    for time in timeline.times(map(prim.GetAttribute, ("protoIndices", "ids", "invisibleIds"))):
        at = timeline.frozen(time)
        chosen, ids = at.integers(prim, "protoIndices"), at.integers(prim, "ids")
        check_indices(chosen, prototype_count, "prototype")
        count = len(positions.at(time)) if positions else 0
        if count != len(chosen):
            raise AssetError(f"has {count:,} positions for {len(chosen):,} protoIndices")
        ids = ids if len(ids) == count else np.arange(count)
        is_hidden = np.isin(ids, at.integers(prim, "invisibleIds")) | np.isin(ids, inactive_ids)
        prototypes[time] = np.where(is_hidden, -1, chosen)
    if positions:
        every = Instances(positions, positions, orientations, scales)
        yield from _grouped(prim, prototypes, every, timeline, builder)


def point_spheres(
    prim: Any, timeline: Timeline, builder: ModelBuilder
) -> Iterator[PrototypeInstances]:
    """Place the unit sphere at each point. A width is a diameter."""
    if positions := timeline.track(prim.GetAttribute("points"), 3):
        widths = timeline.track(prim.GetAttribute("widths"), 1)
        if primvar := read_primvar(prim, "widths", timeline):
            widths = Track.constant(primvar.values[primvar.rows, :1])
        widths = widths if widths and len(widths.rows) else Track.constant(np.ones((1, 1)))
        radii = replace(widths, rows=widths.rows.repeat(3, axis=1) / 2)
        counts = zip(positions.times.tolist(), np.diff(positions.starts), strict=True)
        prototypes = {time: np.zeros(count, np.int64) for time, count in counts}
        every = Instances(positions, positions, None, radii)
        yield from _grouped(prim, prototypes, every, timeline, builder)


def _grouped(
    prim: Any,
    prototypes: dict[float, np.ndarray],
    every: Instances,
    timeline: Timeline,
    builder: ModelBuilder,
) -> Iterator[PrototypeInstances]:
    """Split instances by prototype and color. `prototypes` has -1 for a hidden one, by time."""
    check_count(every.positions.max_length, MAX_INSTANCES, "instances")
    colors, color_rows = _colors(prim, timeline, builder)
    members: dict[int, dict[float, np.ndarray]] = {}
    for time, chosen in prototypes.items():
        indices = np.arange(len(chosen))
        labels = chosen * len(colors) + color_rows.take(indices, mode="clip")
        for label, selection in groups(np.where(chosen < 0, -1, labels)):
            members.setdefault(label, {})[time] = indices[selection]
    for label in sorted(members.keys() - {-1}):
        samples = [members[label].get(time, np.empty(0, np.int64)) for time in prototypes]
        instances = replace(every, chosen=Track.of(list(prototypes), samples, "held"))
        yield PrototypeInstances(label // len(colors), colors[label % len(colors)], instances)


def _colors(
    prim: Any, timeline: Timeline, builder: ModelBuilder
) -> tuple[list[Color | None], np.ndarray]:
    """Return the distinct colors of the instances, and each instance's row among them."""
    for each in UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithAuthoredValues():
        name = each.GetPrimvarName()
        if each.GetInterpolation() != "constant" and name not in ("displayColor", "widths"):
            builder.ignore(f"the primvar {name} of single instances")
    primvar = read_primvar(prim, "displayColor", timeline)
    if primvar is None or len(primvar.rows) == 1 or primvar.values.shape[1] != 3:
        return [None], np.zeros(1, np.int64)
    values = np.nan_to_num(primvar.values.astype(np.float64)).clip(0, 1)
    colors, rows = np.unique(values, axis=0, return_inverse=True)
    steps = 64
    while len(colors) > MAX_COLORS:
        builder.warn(
            f"the colours of instances were rounded, to at most {MAX_COLORS} for each prim"
        )
        rounded = np.rint(np.sqrt(values) * steps) / steps
        colors, rows = np.unique(rounded * rounded, axis=0, return_inverse=True)
        steps = steps * 3 // 4
    return [tuple(color) for color in colors.tolist()], rows.ravel()[primvar.rows]
