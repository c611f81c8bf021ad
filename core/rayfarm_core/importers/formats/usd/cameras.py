"""USD's cameras. A lens and an aperture are measured in tenths of the stage's unit."""

from collections.abc import Iterator
from typing import Any

from pxr import Usd

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.stage.placement import Placement, Placer, extended
from rayfarm_core.importers.animation.stage.rig import StageNode
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.formats.usd import xforms
from rayfarm_core.importers.formats.usd.errors import optional_prim
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.limits import MAX_LIGHTS, check_count
from rayfarm_core.importers.parts import ImportedCamera


def add_cameras(
    stage: Any, to_model: Placement, timeline: Timeline, builder: ModelBuilder
) -> Iterator[StageNode]:
    """Add the cameras, visible or not, and yield their nodes. The render settings' is first."""
    prims, chosen = [], []
    for prim in Usd.PrimRange.Stage(stage):
        if prim.GetTypeName() == "Camera":
            prims.append(prim)
        elif prim.GetTypeName() in ("RenderSettings", "RenderProduct"):
            chosen += prim.GetRelationship("camera").GetForwardedTargets()
    check_count(len(prims), MAX_LIGHTS, "cameras")
    placer = Placer(timeline.time)
    for prim in sorted(prims, key=lambda each: each.GetPath() not in chosen[:1]):
        node = None
        with optional_prim(builder, prim):
            steps = xforms.transform_below(stage.GetPseudoRoot(), prim, timeline)
            node = _add_camera(prim, extended(to_model, steps), placer, timeline, builder)
        if node:
            yield node


def _add_camera(
    prim: Any, placement: Placement, placer: Placer, timeline: Timeline, builder: ModelBuilder
) -> StageNode:
    is_orthographic = timeline.token(prim, "projection") == "orthographic"
    scale = transforms.mean_scale(placer.matrices(placement)[0])

    def read(at: Timeline) -> Json:
        width, height = (at.number(prim, f"{axis}Aperture") for axis in ("horizontal", "vertical"))
        right, up = (
            at.number(prim, f"{axis}ApertureOffset") for axis in ("horizontal", "vertical")
        )
        focal_length, f_stop = at.number(prim, "focalLength"), at.number(prim, "fStop")
        focus, (near, far) = (
            at.number(prim, "focusDistance"),
            at.vector(prim, "clippingRange", (1, 1e6)),
        )
        if not (min(width, height, scale) > 0 and (is_orthographic or focal_length > 0)):
            raise AssetError("has no field of view")
        if not 0 <= near < far:
            raise AssetError(f"has the depth range {near:g} to {far:g}")
        per_unit = scale / 10 if is_orthographic else 1 / focal_length
        is_blurred = f_stop > 0 and focus > 0 and not is_orthographic
        return {
            "half_width": width / 2 * per_unit,
            "half_height": height / 2 * per_unit,
            "shift": (right * per_unit, up * per_unit),
            "aspect": width / height,
            "near": near * scale,
            "far": far * scale,
            "aperture_radius": focal_length / 20 / f_stop * scale if is_blurred else 0,
            "focus_distance": focus * scale if is_blurred else 1,
        }

    attributes = [each for each in prim.GetAuthoredAttributes() if "xformOp" not in each.GetName()]
    node = StageNode(placement, 0, timeline.bake(attributes, read))
    fields = node.camera_fields(placer)
    builder.add_camera(ImportedCamera(prim.GetName(), orthographic=is_orthographic, **fields))
    if len(timeline.rows(prim, "clippingPlanes", 4)):
        builder.ignore("the clipping planes of cameras")
    return node
