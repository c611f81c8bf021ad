"""Tells which instance sets cannot be seen from anywhere, so that framing can leave them out."""

import math
from collections.abc import Sequence

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.hull import mesh_stats
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.importers.images import max_value
from rayfarm_core.scene import Model, Texture
from rayfarm_core.scene.materials import mixed_materials
from rayfarm_core.scene.textures import BaseTexture

_MIN_OPACITY = 1e-3  # A lower opacity changes no 8-bit pixel.
_MIN_AREA_SHARE = 1e-7  # Of a model's area: under a pixel of a 4K picture that the model fills.


def is_transparent(instances: ObjectInstances, assets: FrameAssets) -> bool:
    """Test whether the opacity is nearly 0, or below the cutoff, all over."""
    materials = mixed_materials(instances.shader.material)
    return all(_is_transparent(material, instances, assets) for material in materials)


def _is_transparent(material: object, instances: ObjectInstances, assets: FrameAssets) -> bool:
    shader, mesh = instances.shader, instances.mesh
    opacity = getattr(material, "opacity", None)
    if opacity is None:
        return False
    if isinstance(opacity, Texture) and opacity.file in assets.images:
        image, channel = assets.images[opacity.file], "rgba".index(opacity.channel or "a")
        peak = assets.cache.get(
            ("channel peak", image.key, channel),
            lambda: float(image.texels[..., channel].max()) / max_value(image.texels),
            lambda _: 200,
            assets.sources,
        )
        opacity = opacity.scale[0] * peak
    elif isinstance(opacity, BaseTexture):
        opacity = opacity.bound[0]
    if shader.vertex_colors and mesh and mesh.colors is not None:
        opacity *= float(mesh.colors[:, 3].max())
    cutoff = getattr(material, "alpha_cutoff", None)
    return bool(opacity < _MIN_OPACITY if cutoff is None else opacity < cutoff)


def without_specks(
    instance_sets: Sequence[ObjectInstances], assets: FrameAssets
) -> list[ObjectInstances]:
    """Drop collapsed meshes, and the parts of a model that are scaled to almost nothing."""
    areas = []
    by_object: dict[int, list[float]] = {}
    for instances in instance_sets:
        area = mesh_stats(instances, assets).area
        if isinstance(instances.source.item, Model):
            linear = instances.to_world[:, :3, :3]
            area *= float(deterministic_math.dot(linear, linear).max()) * len(linear)
            by_object.setdefault(id(instances.source), []).append(area)
        areas.append(area)
    min_areas = {key: _MIN_AREA_SHARE * math.fsum(parts) for key, parts in by_object.items()}
    return [
        instances
        for instances, area in zip(instance_sets, areas, strict=True)
        if area > min_areas.get(id(instances.source), 0)
    ]
