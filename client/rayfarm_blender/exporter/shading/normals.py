"""Normal maps, bumps and the direction of anisotropy."""

import math
from typing import Any

import numpy as np

from ..context import Array
from ..options import Json
from . import images
from .baking import with_normal
from .expressions import peak_of, scaled
from .graph import Link, Node, Value, add, kind_of, kinds_in, vector_math
from .textures import Textures
from .unwrapping import signed_areas

_MAX_SLOPE_SAMPLES = 128  # Along each side of an image.


def normal_fields(textures: Textures, normal: Value, displacement: Value) -> Json:
    """Return a material's `normal`, `bump` and `bump_height`, where it needs them."""
    if not isinstance(normal, Link):
        normal = None
    if normal is None and displacement is None:
        return {}
    if not textures.shape.mesh:
        textures.baker.warn("hair and points have no bumps or normal maps")
        return {}
    direct = _direct_fields(textures, normal, displacement)
    return baked_normal(textures, normal, displacement) if direct is None else direct


def baked_normal(textures: Textures, normal: Value, displacement: Value = None) -> Json:
    baked = textures.baker.on_mesh(with_normal(normal, displacement), is_color=False)
    if not isinstance(baked, dict):
        return {}
    textures.shape.normal_map_sets.add(baked["uv_set"])
    return {"normal": baked}


def anisotropy_direction(textures: Textures, tangent: Value) -> Json:
    """Bake a tangent, leaning out of the surface so that it passes for a normal."""
    geometry = Node("NewGeometry")
    tangent = tangent if isinstance(tangent, Link) else Link(geometry, "Tangent", "VECTOR")
    if not textures.shape.mesh:
        return {}
    leaning = vector_math(
        "ADD", vector_math("NORMALIZE", tangent), Link(geometry, "Normal", "VECTOR")
    )
    baked = textures.baker.on_mesh(with_normal(vector_math("NORMALIZE", leaning)), is_color=False)
    if isinstance(baked, dict):
        return {"anisotropy_direction": baked}
    textures.shape.uv_set(("uv", textures.shape.default_uv_map))
    return {"anisotropy_rotation": math.atan2(baked[1] - 0.5, baked[0] - 0.5)}


def _direct_fields(textures: Textures, normal: Value, displacement: Value) -> Json | None:
    """Convert an image normal map under one bump. Return None for anything else."""
    has_image = "TexImage" in kinds_in(normal, displacement)
    # Baked normals keep more fine relief than baked heights, but cannot be stretched or blended.
    if not (has_image or textures.shape.is_stretched or textures.baker.window is not None):
        return None
    bump: tuple[Value, Value, Value] | None = None  # Height, distance and strength.
    if kind_of(normal) == "Bump":
        node, normal = normal.node, normal.node["Normal"]
        if isinstance(distance := node["Distance"], Link):
            return None
        if isinstance(node["Height"], Link):
            bump = (
                node["Height"],
                -distance if node.settings["invert"] else distance,
                node["Strength"],
            )
    if displacement is not None:
        node = displacement.node
        if bump or node.kind != "Displacement" or node["Normal"] or isinstance(node["Scale"], Link):
            return None
        is_scaled = node.settings["space"] == "OBJECT"
        scale = textures.shape.mean_scale if is_scaled else 1
        bump = node["Height"], node["Scale"] * scale, 1.0
    fields = {} if normal is None else _normal_map(textures, normal)
    if fields is None or not bump:
        return fields
    height, distance, strength = bump
    if isinstance(strength, Link):
        return None
    if not isinstance(height, Link):
        return fields
    # A bake holds no negative values, and a common height stays above -1.
    texture = textures.number(height) if has_image else textures.baked(add(height, 1.0), "gray")
    if isinstance(texture, dict):
        peak = max(peak_of(texture), 1.0)
        texture = scaled(texture, 0.999999 / peak) if peak > 1 else texture
        finest = texture if has_image else texture.get("b", texture)
        fields["bump"] = texture
        fields["bump_height"] = _height(textures, finest, distance * peak, strength)
    return fields


def _normal_map(textures: Textures, normal: Link) -> Json | None:
    node = normal.node
    if node.kind != "NormalMap" or node.settings["space"] != "TANGENT":
        return None
    if isinstance(node["Strength"], Link) or "TexImage" not in kinds_in(node["Color"]):
        return None
    texture = textures.single_image(node["Color"])
    if texture is None or texture.get("scale", 1) != 1:
        return None
    textures.shape.normal_map_sets.add(texture["uv_set"])
    if "transform" in texture and not _keeps_directions(texture["transform"]["matrix"]):
        textures.baker.warn("its normal map's slopes turn with the image, unlike in Cycles")
    # Below a strength of 1, Cycles also blends z toward 1, which changes little.
    return {"normal": texture | {"scale": max(node["Strength"], 0.0)}}


def _keeps_directions(rows: list[list[float]]) -> bool:
    (a, b, _), (c, d, _) = rows
    return a > 10 * abs(c) and d > 10 * abs(b)


def _height(textures: Textures, texture: Json, distance: float, strength: float) -> float:
    """Find the height at which a bump tilts the normal as much as in Cycles.

    Cycles blends the tilted normal with the plain one, so steep slopes count for less.
    """
    if strength == 1 or strength <= 0 or not distance:
        return distance * max(strength, 0)
    tilts = np.arctan(abs(distance) * _slopes(textures, texture))
    wanted = np.arctan2(strength * np.sin(tilts), strength * np.cos(tilts) + 1 - strength)
    shares = strength * np.geomspace(1e-4, 2, 300)
    got = (np.arctan(shares[:, None] * np.tan(tilts)) ** 2).mean(axis=1)
    return distance * (float(np.interp((wanted**2).mean(), got, shares)) if got[0] else strength)


def _slopes(textures: Textures, texture: Json) -> Array:
    """Sample a texture's slopes in world units, going by its first image."""
    image, export, shape = _first_image(texture), textures.export, textures.shape
    if not image or "<UDIM>" in image["file"]:
        return np.zeros(1)
    if (key := ("slopes", repr(texture))) not in export.memo:
        values = images.read(export.files.folder / image["file"])
        rows, columns = (slice(0, -1, 1 + n // _MAX_SLOPE_SAMPLES) for n in values.shape[:2])
        places = values[:-1, :-1], values[1:, :-1], values[:-1, 1:]
        here, up, right = (_sample(texture, image["file"], p[rows, columns]) for p in places)
        export.memo[key] = np.hypot((up - here) * len(values), (right - here) * values.shape[1])
    loops, areas = textures.baker.triangles
    uv_area = abs(signed_areas(shape.uvs(shape.uv_sources[image["uv_set"]])[loops])).sum()
    matrix = np.array(image.get("transform", {"matrix": np.eye(2)})["matrix"])[:, :2]
    density = math.sqrt(uv_area * abs(np.linalg.det(matrix)) / max(areas.sum(), 1e-30))
    return np.append(export.memo[key], 0) * density


def _first_image(texture: Any) -> Json | None:
    if not isinstance(texture, dict) or "file" in texture:
        return texture if isinstance(texture, dict) else None
    return next(filter(None, (_first_image(texture.get(n)) for n in ("a", "b", "factor"))), None)


def _sample(texture: Any, file: str, texels: Array) -> Any:
    """Compute a texture's number from some texels of one image. Anything else is flat."""
    if not isinstance(texture, dict):
        return texture
    if texture.get("file") == file:
        channel = "rgba".index(texture["channel"])
        values = texels[..., min(channel, texels.shape[-1] - 1)]
        is_srgb = texture["color_space"] == "srgb" and channel < 3
        return values ** (2.2 if is_srgb else 1) * texture.get("scale", 1)
    a, b, factor = (_sample(texture.get(name, 0.5), file, texels) for name in ("a", "b", "factor"))
    if stops := texture.get("stops"):
        return np.interp(factor, [s["position"] for s in stops], [s["color"] for s in stops])
    return a * b if texture.get("type") == "multiply" else a + (b - a) * factor
