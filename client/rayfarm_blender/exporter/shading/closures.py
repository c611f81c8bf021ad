"""Reduces a tree of shaders to a material, an opacity and an emission, all still graphs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .bsdfs import Bsdf, bsdf_of
from .evaluate import fold
from .graph import (
    BLACK,
    Link,
    Node,
    Value,
    add,
    as_color,
    blend,
    complement,
    equals,
    kind_of,
    mix,
    multiply,
)
from .textures import Textures

MAX_MIXED = 14  # Below the scene format's limit, which also counts what opacity may add.
_BLACK_SURFACE = Bsdf("diffuse", {"color": BLACK})
_CLEAR_SHEET = Bsdf("glass", {"thin": True, "ior": 1.0})
_COLORS = "color", "base_color", "reflectance", "transmittance", "diffuse_transmission_color"


class Mix(NamedTuple):
    a: Layer
    b: Layer
    factor: Value


@dataclass(frozen=True)
class Layer:
    material: Bsdf | Mix | None = None  # None scatters nothing.
    opacity: Value = 1.0
    emission: Value = BLACK  # Where it is opaque.
    is_holdout: bool = False

    @property
    def is_clear(self) -> bool:
        return equals(self.opacity, 0)

    @property
    def count(self) -> int:
        inner = self.material
        return inner.a.count + inner.b.count if isinstance(inner, Mix) else 1

    def solid(self) -> Bsdf | Mix:
        return self.material or _BLACK_SURFACE


def layer_of(textures: Textures, shader: Value) -> Layer:
    if shader is None:
        return Layer()
    if not isinstance(shader, Link) or shader.type != "SHADER":
        return Layer(emission=as_color(shader))
    node = shader.node
    match node.kind:
        case "MixShader":
            return _with_fresnel(textures, node) or _mixed(textures, node)
        case "AddShader":
            a, b = layer_of(textures, node["Shader"]), layer_of(textures, node["Shader_001"])
            return _added(textures, a, b)
        case "Emission":
            return Layer(emission=multiply(node["Color"], node["Strength"]))
        case "Holdout":
            return Layer(is_holdout=True)
        case "BsdfTransparent" if (
            not isinstance(color := node["Color"], Link) and np.ptp(color) == 0
        ):
            return Layer(opacity=max(1 - as_color(color)[0], 0))
        case "BsdfPrincipled":
            emission = multiply(node["Emission Color"], node["Emission Strength"])
            return Layer(bsdf_of(textures, node), node["Alpha"], emission)
    return Layer(bsdf_of(textures, node))


def _mixed(textures: Textures, node: Node) -> Layer:
    a, b = layer_of(textures, node["Shader"]), layer_of(textures, node["Shader_001"])
    factor = node["Fac"]
    if a.is_holdout != b.is_holdout:
        textures.baker.warn("a holdout mixed with another shader is black")
    if a.is_clear or b.is_clear:
        kept, share = (b, factor) if a.is_clear else (a, complement(factor))
        return replace(kept, opacity=multiply(kept.opacity, share))
    emission = mix(multiply(a.emission, a.opacity), multiply(b.emission, b.opacity), factor)
    opacity = mix(a.opacity, b.opacity, factor)
    if not equals(emission, 0) and not equals(opacity, 1):  # Only the opaque share will emit.
        emission = blend("DIVIDE", emission, opacity)
    if not a.material and not b.material:
        return Layer(None, opacity, emission, a.is_holdout and b.is_holdout)
    return Layer(_within_limit(textures, Mix(a, b, factor)), 1.0, emission)


def _within_limit(textures: Textures, mixed: Mix) -> Bsdf | Mix:
    if mixed.a.count + mixed.b.count <= MAX_MIXED:
        return mixed
    textures.baker.warn(f"it mixes over {MAX_MIXED} shaders, so the fainter ones are left out")
    return (mixed.b if textures.baker.mean(mixed.factor)[0] > 0.5 else mixed.a).solid()


def _with_fresnel(textures: Textures, node: Node) -> Layer | None:
    """Recognize a white gloss that a Fresnel node lays over a base, as a dielectric."""
    factor, base, gloss = node["Fac"], node["Shader"], node["Shader_001"]
    if kind_of(gloss) != "BsdfAnisotropic" or not equals(gloss.node["Color"], 1):
        return None
    if kind_of(factor) == "Fresnel":
        ior = textures.constant(factor.node["IOR"], "IOR")
    elif kind_of(factor) == "LayerWeight" and factor.output == "Fresnel":
        ior = 1 / max(1 - textures.constant(factor.node["Blend"], "Blend"), 0.01)
    else:
        return None
    fields = {"ior": min(max(ior, 0.01), 100), "roughness": gloss.node["Roughness"]}
    if kind_of(base) == "BsdfDiffuse" and base.node["Normal"] == gloss.node["Normal"]:
        fields["base_color"] = base.node["Color"]
    elif kind_of(base) == "BsdfRefraction":
        color = multiply(base.node["Color"], base.node["Color"])
        fields |= {"base_color": color, "transmission": 1.0, "thin_walled": False}
    elif kind_of(base) == "BsdfTransparent" and equals(gloss.node["Roughness"], 0):
        fields |= {"base_color": base.node["Color"], "transmission": 1.0}
    else:
        return None
    return Layer(Bsdf("principled", fields, gloss.node["Normal"]))


def _added(textures: Textures, a: Layer, b: Layer) -> Layer:
    emission = add(multiply(a.emission, a.opacity), multiply(b.emission, b.opacity))
    if not a.material or not b.material:
        kept, other = (a, b) if a.material or not equals(a.opacity, 1) else (b, a)
        if kept.is_clear:  # A glow that hides nothing.
            return kept if equals(emission, 0) else Layer(_CLEAR_SHEET, 1.0, emission)
        if equals(other.opacity, 1):
            return replace(kept, emission=add(kept.emission, other.emission))
    # A sum is a mix of its terms, each made brighter by as much as it is chosen less often.
    first, second = (Layer(_CLEAR_SHEET) if each.is_clear else each for each in (a, b))
    weight_a, weight_b = _albedo(textures, first), _albedo(textures, second)
    if weight_a + weight_b > 1.02:
        textures.baker.warn("shaders that add up to more than white are dimmed to it")
    share = min(max(weight_b / max(weight_a + weight_b, 1e-6), 0.01), 0.99)
    mixed = Mix(_brightened(first, 1 / (1 - share)), _brightened(second, 1 / share), share)
    return Layer(_within_limit(textures, mixed), 1.0, emission)


def _albedo(textures: Textures, layer: Layer) -> float:
    material = layer.solid()
    if isinstance(material, Mix):
        return max(_albedo(textures, material.a), _albedo(textures, material.b))
    color = fold(next((material.fields[n] for n in _COLORS if n in material.fields), 1.0))
    return max(textures.baker.mean(color) if isinstance(color, Link) else as_color(color))


def _brightened(layer: Layer, gain: float) -> Layer:
    material: Any = layer.solid()
    if isinstance(material, Mix):
        material = Mix(
            _brightened(material.a, gain), _brightened(material.b, gain), material.factor
        )
    else:
        names = material.fields.keys() & {*_COLORS, "specular_color"}
        fields = {name: multiply(material.fields[name], gain) for name in sorted(names)}
        material = material._replace(fields=material.fields | fields)
    return replace(layer, material=material)
