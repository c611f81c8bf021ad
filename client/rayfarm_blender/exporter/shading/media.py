"""Converts volume shaders to media. What varies in space becomes one grid of densities."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..context import Array, Export
from ..options import Json
from . import baking, graph
from .cache import cached
from .evaluate import evaluate, fold
from .graph import (
    BLACK,
    Link,
    Node,
    Value,
    add,
    complement,
    equals,
    gamma,
    links_in,
    mix,
    multiply,
    rewrite,
)
from .slot_baker import SlotBaker
from .substitutions import for_ray

Warn = Callable[[str], None]
_STEFAN_BOLTZMANN = 5.670373e-8 * 1e-6 / math.pi  # In Cycles' units of radiance.
_DEFAULT_BAKE_SIZE = 512


class Coefficients(NamedTuple):
    absorption: Value = BLACK
    scattering: Value = BLACK
    emission: Value = BLACK
    anisotropy: Value = 0.0


def coefficients_of(shader: Value, grids: set[str], warn: Warn) -> Coefficients:
    """`grids` are the names of the attributes that the volume has."""
    result = _coefficients(for_ray(shader, "camera"), grids, warn)
    absorption, scattering, emission, anisotropy = map(fold, result)
    if isinstance(anisotropy, Link):
        warn("its volume's anisotropy cannot vary, and is 0")
        anisotropy = 0.0
    return Coefficients(absorption, scattering, emission, min(max(anisotropy, -0.99), 0.99))


def _coefficients(shader: Value, grids: set[str], warn: Warn) -> Coefficients:
    if not isinstance(shader, Link) or shader.type != "SHADER":
        return Coefficients(emission=BLACK if shader is None else shader)
    node = shader.node
    if node.settings.get("phase", "HENYEY_GREENSTEIN") != "HENYEY_GREENSTEIN":
        warn("its volume scatters by Henyey and Greenstein's phase function")
    anisotropy = node.inputs.get("Anisotropy", 0.0)
    match node.kind:
        case "AddShader" | "MixShader":
            a, b = (_coefficients(node[name], grids, warn) for name in ("Shader", "Shader_001"))
            pairs = zip(a[:3], b[:3], strict=True)
            sums = [mix(x, y, node["Fac"]) if "Fac" in node.inputs else add(x, y) for x, y in pairs]
            scattering = [each.anisotropy for each in (a, b) if not equals(each.scattering, 0)]
            mean = mix(scattering[0], scattering[-1], 0.5) if scattering else 0.0
            return Coefficients(sums[0], sums[1], sums[2], mean)
        case "VolumeAbsorption":
            return Coefficients(multiply(complement(node["Color"]), node["Density"]))
        case "VolumeScatter":
            return Coefficients(BLACK, multiply(node["Color"], node["Density"]), BLACK, anisotropy)
        case "VolumeCoefficients":
            x, y, z = (node[f"{n} Coefficients"] for n in ("Absorption", "Scatter", "Emission"))
            return Coefficients(x, y, z, anisotropy)
        case "Emission":
            return Coefficients(emission=multiply(node["Color"], node["Strength"]))
        case "VolumePrincipled":
            return _principled(node, grids)
    warn(f"its {node.kind} shader does nothing in a volume")
    return Coefficients()


def _principled(node: Node, grids: set[str]) -> Coefficients:
    def with_grid(name: str, output: str, kind: str) -> Value:
        grid = node[f"{name} Attribute"]
        attribute = Node("Attribute", {}, {"attribute_name": grid})
        return multiply(node[name], Link(attribute, output, kind) if grid in grids else 1.0)

    color, density = with_grid("Color", "Color", "RGBA"), with_grid("Density", "Fac", "VALUE")
    absorbed = multiply(complement(color), complement(gamma(node["Absorption Color"], 0.5)))
    emission = multiply(node["Emission Color"], node["Emission Strength"])
    if not equals(intensity := node["Blackbody Intensity"], 0):
        kelvin = with_grid("Temperature", "Fac", "VALUE")
        power = multiply(graph.math("POWER", kelvin, 4.0), multiply(intensity, _STEFAN_BOLTZMANN))
        glow = Link(Node("Blackbody", {"Temperature": kelvin}), "Color", "RGBA")
        emission = add(emission, multiply(multiply(glow, node["Blackbody Tint"]), power))
    absorption, scattering = multiply(absorbed, density), multiply(color, density)
    return Coefficients(absorption, scattering, emission, node["Anisotropy"])


def medium(export: Export, fields: list[Array], anisotropy: float, warn: Warn) -> Json | None:
    """Fit a medium to absorption, scattering and emission: colors, or grids of colors."""
    fields = [np.maximum(each, 0, dtype=np.float32) for each in fields]
    means = [
        np.broadcast_to(f.reshape(-1, f.shape[-1]).mean(axis=0, dtype=float), 3) for f in fields
    ]
    result: Json = {"anisotropy": anisotropy}
    if any(each.ndim > 1 and each.any() for each in fields):
        extinction, emission = fields[0].mean(-1) + fields[1].mean(-1), fields[2].mean(-1)
        # A flame matters more than the smoke around it.
        parts = [each / each.mean() for each in (extinction, emission) if each.any()]
        density = np.mean(parts, axis=0)
        for each, mean in zip(fields, means, strict=True):
            if abs(each - density[..., None] * mean.astype("f4")).mean() > 0.15 * mean.mean():
                warn("its volume has one color, and its glow and its smoke share one shape")
        peak, stream = float(density.max()), io.BytesIO()
        np.save(stream, (density / peak).astype(np.float32))
        result["density"] = {"file": export.files.add_bytes(".npy", stream.getbuffer())}
        means = [mean * peak for mean in means]
    names = "absorption", "scattering", "emission"
    result |= {name: mean.tolist() for name, mean in zip(names, means, strict=True)}
    return result if np.any(means) else None


def mesh_medium(baker: SlotBaker, shader: Value) -> Json | None:
    """Return the medium inside a mesh. Cycles computes what varies, on a stack of slices."""

    def without_grids(link: Link) -> Value:
        is_grid = link.node.kind in ("VolumeInfo", "Attribute")
        return (0.0 if link.type == "VALUE" else BLACK) if is_grid else link

    def field(value: Value) -> Array:
        if not isinstance(value, Link):
            return evaluate(value, lambda _: None)
        baked = _bake_in_mesh(baker, value) if baker.shape.mesh else np.array(baker.mean(value))
        is_uniform = np.ptp(baked.reshape(-1, 3), axis=0).max() <= 1e-5 * baked.max()
        return baked.reshape(-1, 3)[0] if is_uniform else baked

    *values, anisotropy = coefficients_of(rewrite(shader, without_grids), set(), baker.warn)
    return medium(baker.export, [field(each) for each in values], anisotropy, baker.warn)


def _bake_in_mesh(baker: SlotBaker, value: Link) -> Array:
    shape = baker.shape
    low, high = shape.positions.min(axis=0), shape.positions.max(axis=0)
    space = tuple(shape.mesh.texspace_location), tuple(shape.mesh.texspace_size)
    matrix = baker.placement(list(links_in(value)))
    return bake_grid(baker.export, value, box_matrix(low, high), space, matrix)


def box_matrix(low: Array, high: Array) -> Array:
    """Return the matrix that takes the unit cube to a box."""
    matrix = np.diag([*(high - low), 1.0])
    matrix[:3, 3] = low
    return matrix


def bake_grid(export: Export, value: Link, box: Array, texture_space: Any, matrix: Any) -> Array:
    """Return colors by [z, y, x], in the unit cube that `box` takes to an object's space."""
    count = round((export.options.bake_size or _DEFAULT_BAKE_SIZE) ** (2 / 3))

    def make(folder: Path) -> None:
        layer, square = np.repeat(np.arange(count), 4), np.tile(baking.UNIT_SQUARE, (count, 1))
        corners = np.column_stack([square, (layer + 0.5) / count]) @ box[:3, :3].T + box[:3, 3]
        uvs = np.column_stack([square[:, 0], (square[:, 1] + layer) / count])
        slices = baking.quads(corners, uvs)
        slices.use_auto_texspace = False
        slices.texspace_location, slices.texspace_size = texture_space
        baked = baking.bake_image(export, slices, baking.emitting(value), (count, count**2), matrix)
        np.save(folder / "grid.npy", baked[..., :3].reshape(count, count, count, 3))

    key = "volume", value, count, box, texture_space, np.array(matrix)
    return np.load(cached(export, key, make)[0] / "grid.npy")
