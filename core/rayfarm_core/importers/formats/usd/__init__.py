"""USD, USDA, USDC and USDZ. The library composes the stage; docs/formats/usd.md has the rest."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pxr import UsdGeom, Work

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.transforms import TO_Y_UP
from rayfarm_core.importers.animation.clips import Clip
from rayfarm_core.importers.animation.stage.placement import varies
from rayfarm_core.importers.animation.stage.rig import StageNode, StagePart, StageRig
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.usd.asset_paths import PathKind, replace_asset_paths
from rayfarm_core.importers.formats.usd.cameras import add_cameras
from rayfarm_core.importers.formats.usd.errors import library_errors, optional_prim
from rayfarm_core.importers.formats.usd.layers import SCRATCH_PREFIX, Layers, read_layer
from rayfarm_core.importers.formats.usd.lights import LightReader
from rayfarm_core.importers.formats.usd.materials import MaterialReader
from rayfarm_core.importers.formats.usd.shapes import ShapeReader
from rayfarm_core.importers.formats.usd.stage_files import is_package
from rayfarm_core.importers.formats.usd.textures import TextureReader
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.formats.usd.traversal import Leaf, Traversal, is_light
from rayfarm_core.importers.formats.usd.variants import select_variants
from rayfarm_core.importers.limits import MAX_PARTS, check_count
from rayfarm_core.importers.references import Reference, suffix_of

CLIP_NAME = "timeline"

Work.SetConcurrencyLimit(1)  # Files are read in parallel, and idle threads use up address space.


def references(path: Path) -> Iterator[Reference]:
    """List what one layer names, in all of its variants. A package holds its own files."""
    found: list[Reference] = []

    def note(kind: PathKind, text: str) -> str:
        package = text.partition("[")[0]
        if suffix_of(package) == ".usdz" and kind in ("layer", "image"):
            found.append(Reference("model", package))
        elif kind == "layer":
            found.append(Reference("materialx" if suffix_of(text) == ".mtlx" else "model", text))
        elif kind != "other":
            found.append(Reference(kind, text))
        return text

    if not is_package(path):
        with TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch, library_errors():
            layer = read_layer(path, Path(scratch, "layer.usdc"))
            replace_asset_paths(layer, note, layer.expressionVariables)
    yield from found


def read(file: SourceFile, builder: ModelBuilder) -> None:
    with ExitStack() as cleanup, library_errors():
        layers = Layers(builder, cleanup)
        stage = layers.open_stage()
        select_variants(stage, builder)
        layers.report_errors(stage)
        _read_stage(stage, layers, builder)


def _read_stage(stage: Any, layers: Layers, builder: ModelBuilder) -> None:
    timeline, to_model = Timeline(stage, builder), _to_model(stage, builder)
    traversal, textures = Traversal(layers, timeline, builder), TextureReader(layers.files, builder)
    placed = traversal.leaves(stage, to_model)
    leaves = [each.item for each in placed if isinstance(each.item, Leaf)]
    materials = MaterialReader(layers, textures, timeline, builder)
    shapes = ShapeReader(list(dict.fromkeys(leaves)), materials, timeline, builder)
    lights = LightReader(stage, layers, textures, timeline, builder)
    parts: list[StagePart] = []
    for leaf, (_, placement, names) in zip(leaves, placed, strict=True):
        if is_light(leaf.prim):
            with optional_prim(builder, leaf.prim):
                lights.add(leaf.prim, placement, names)
        else:
            with optional_prim(builder, leaf.prim, is_geometry=True):
                parts += shapes.parts(leaf, placement, names)
        check_count(len(parts), MAX_PARTS, "separately placed shapes")
    builder.parts = [each.part for each in parts if len(each.part.to_model)]
    lights.finish()
    builder.parts += [each.part for each in lights.parts if len(each.part.to_model)]
    parts += lights.parts
    vanished = [each for each in parts if not len(each.part.to_model) and not each.placement]
    builder.ignore_count(len(vanished), "shapes scaled to nothing")
    if not parts and traversal.hidden_purposes:
        builder.ignore(f"prims whose purpose is {' or '.join(sorted(traversal.hidden_purposes))}")
    cameras = list(add_cameras(stage, (to_model[None],), timeline, builder))
    moves = any(each.placement or each.shape for each in parts)
    if timeline.seconds and (moves or any(map(_changes, cameras + lights.nodes))):
        clips = [Clip(CLIP_NAME, timeline.seconds, ())]
        times = timeline.time, timeline.codes_per_second
        builder.rig = StageRig(parts, cameras, lights.nodes, *times, clips)


def _to_model(stage: Any, builder: ModelBuilder) -> np.ndarray:
    """Return the matrix from the stage's units and up axis to metres and Y up."""
    meters = UsdGeom.GetStageMetersPerUnit(stage)
    if not 1e-12 <= meters <= 1e20:
        raise AssetError(f"has a metersPerUnit of {meters:g}")
    builder.up_axis = "z" if str(UsdGeom.GetStageUpAxis(stage)).upper() == "Z" else "y"
    matrix = np.eye(4)
    matrix[:3, :3] = TO_Y_UP[builder.up_axis] * meters
    return matrix


def _changes(node: StageNode) -> bool:
    return varies(node.placement) or any(track.varies for track in node.fields.values())
