"""Finds and replaces every path by which a layer names another file."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from pxr import Sdf, Vt

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.limits import check_count

# What a path names. "other" is a file that no render needs, such as a thumbnail.
PathKind = Literal["layer", "image", "profile", "other"]
Replace = Callable[[PathKind, str], str]

_MAX_TEMPLATE_CLIPS = 100_000
_ASSET_TYPES = Sdf.ValueTypeNames.Asset, Sdf.ValueTypeNames.AssetArray


def replace_asset_paths(layer: Any, replace: Replace, variables: Mapping[str, Any]) -> None:
    """Replace the paths of sublayers, references, payloads, value clips and attributes.

    Expressions and clip templates are expanded first, so that the library never builds a path.
    """

    def new_path(kind: PathKind, text: str) -> str:
        if Sdf.VariableExpression.IsExpression(text):
            text = str(Sdf.VariableExpression(text).Evaluate(dict(variables)).value or "")
        return text and replace(kind, text.partition(":SDF_FORMAT_ARGS:")[0])

    paths: list[Any] = []
    layer.Traverse(Sdf.Path.absoluteRootPath, paths.append)
    with Sdf.ChangeBlock():
        _replace_sublayers(layer, new_path)
        for path in paths:
            if path.IsPrimPropertyPath():
                spec = layer.GetAttributeAtPath(path)
                if spec and spec.typeName in _ASSET_TYPES:
                    _replace_values(layer, spec, new_path)
            elif spec := layer.GetPrimAtPath(path):
                _replace_arcs(spec, new_path)


def _replace_sublayers(layer: Any, replace: Replace) -> None:
    offsets = [Sdf.LayerOffset(each.offset, each.scale) for each in layer.subLayerOffsets]
    sublayers: dict[str, Any] = {}
    for text, offset in zip(list(layer.subLayerPaths), offsets, strict=False):
        sublayers.setdefault(replace("layer", text), offset)
    sublayers.pop("", None)
    layer.subLayerPaths = list(sublayers)
    for index, offset in enumerate(sublayers.values()):
        layer.subLayerOffsets[index] = offset


def _replace_arcs(spec: Any, replace: Replace) -> None:
    def replaced(arc: Any) -> Any:
        path = replace("layer", arc.assetPath)
        if arc.assetPath and not path:
            return None
        return type(arc)(path, arc.primPath, arc.layerOffset)

    if spec.hasReferences:
        spec.referenceList.ModifyItemEdits(replaced)
    if spec.hasPayloads:
        spec.payloadList.ModifyItemEdits(replaced)
    if spec.HasInfo("clips"):
        sets = {name: each for name, each in spec.GetInfo("clips").items() if type(each) is dict}
        spec.SetInfo("clips", {name: _replaced_clips(each, replace) for name, each in sets.items()})


def _replaced_clips(clips: dict[str, Any], replace: Replace) -> dict[str, Any]:
    template = clips.pop("templateAssetPath", None)
    given, manifest = clips.pop("assetPaths", None), clips.pop("manifestAssetPath", None)
    if isinstance(given, Sdf.AssetPathArray):
        clips["assetPaths"] = Sdf.AssetPathArray([replace("layer", each.path) for each in given])
    elif template:
        times, names = zip(*_template_clips(str(template), clips), strict=True)
        offset = clips.get("templateActiveOffset", 0.0)
        clips["assetPaths"] = Sdf.AssetPathArray([replace("layer", name) for name in names])
        clips["times"] = Vt.Vec2dArray([(time, time) for time in times])
        clips["active"] = Vt.Vec2dArray([(time + offset, n) for n, time in enumerate(times)])
    if isinstance(manifest, Sdf.AssetPath):
        clips["manifestAssetPath"] = Sdf.AssetPath(replace("layer", manifest.path))
    return clips


def _template_clips(template: str, clips: Mapping[str, Any]) -> Iterator[tuple[float, str]]:
    """Yield the time and name of each clip of a template such as "cache.###.usd"."""
    settings = [clips.get(f"template{name}") for name in ("StartTime", "EndTime", "Stride")]
    start, end, stride = (each if isinstance(each, float) else float("nan") for each in settings)
    match = re.search(r"(#+)(?:\.(#+))?(?=[^/]*$)", template)
    has_offset = isinstance(clips.get("templateActiveOffset", 0.0), float)
    if not (match and has_offset and stride > 0 and 0 <= end - start < stride * 1e15):
        raise AssetError(f"the clip template {template[:200]!r} needs #, a start, end and stride")
    count, decimals = int((end - start) / stride + 1e-6) + 1, len(match[2] or "")
    check_count(count, _MAX_TEMPLATE_CLIPS, "value clips")
    for time in (start + index * stride for index in range(count)):
        number = f"{time:0{len(match[0])}.{decimals}f}"
        yield time, template[: match.start()] + number + template[match.end() :]


def _replace_values(layer: Any, spec: Any, replace: Replace) -> None:
    kind: PathKind = "other"
    if spec.name.endswith("ies:file"):
        kind = "profile"
    elif spec.name.startswith("inputs:") or spec.name == "texture:file":
        kind = "image"

    def replaced(value: Any) -> Any:
        if isinstance(value, Sdf.AssetPath):
            return Sdf.AssetPath(replace(kind, value.path))
        return Sdf.AssetPathArray() if isinstance(value, Sdf.AssetPathArray) else value

    if isinstance(spec.default, Sdf.AssetPath | Sdf.AssetPathArray):
        spec.default = replaced(spec.default)
    for time in layer.ListTimeSamplesForPath(spec.path):
        layer.SetTimeSample(spec.path, time, replaced(layer.QueryTimeSample(spec.path, time)))
