"""Maps the inputs of UsdPreviewSurface and of MaterialX's surfaces to those of `principled`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pxr import UsdGeom

from rayfarm_core import deterministic_math
from rayfarm_core.importers.builder import Json
from rayfarm_core.importers.conversion.materials import (
    DIELECTRIC_REFLECTANCE,
    color,
    fraction,
    index_of_refraction,
)
from rayfarm_core.importers.formats.usd.shading_graph import (
    ImageSource,
    PrimvarSource,
    ShadingGraph,
    Signal,
)

_FLAT = (0, 0, 1)
# The inputs of MaterialX's surfaces that we cannot honor, with the value at which they do nothing.
_UNSUPPORTED = {
    "coat_color": 1,
    "diffuse_roughness": 0,
    "base_diffuse_roughness": 0,
    "specular_rotation": 0,
    "transmission_scatter": 0,
    "transmission_dispersion": 0,
    "transmission_dispersion_scale": 0,
}


@dataclass(eq=False)
class Surface:
    inputs: dict[str, Signal]  # By field of `principled`, and "emission".
    settings: Json = field(default_factory=dict)  # Its fields that take no texture.
    keeps_reflections: bool = False  # Whether a low opacity leaves the reflections, as of a pane.
    problems: list[str] = field(default_factory=list)

    @property
    def images(self) -> list[ImageSource]:
        sources = (signal.source for signal in self.inputs.values())
        return [source for source in sources if isinstance(source, ImageSource)]


# What a shape without a material has.
DISPLAY_COLOR = Surface(
    {
        "base_color": Signal.of(PrimvarSource("displayColor", np.full(3, 0.5))),
        "opacity": Signal.of(PrimvarSource("displayOpacity", np.ones(1))),
    }
)

# By our field: the inputs whose product it is, each with its default.
_Inputs = Mapping[str, Mapping[str, Any]]
_PREVIEW: _Inputs = {
    "base_color": {"diffuseColor": 0.18},
    "emission": {"emissiveColor": 0},
    "metallic": {"metallic": 0},
    "roughness": {"roughness": 0.5},
    "clearcoat": {"clearcoat": 0},
    "clearcoat_roughness": {"clearcoatRoughness": 0.01},
    "opacity": {"opacity": 1},
    "normal": {"normal": _FLAT},
}
_STANDARD: _Inputs = {
    "base_color": {"base_color": 0.8, "base": 1},
    "emission": {"emission_color": 1, "emission": 0},
    "metallic": {"metalness": 0},
    "roughness": {"specular_roughness": 0.2},
    "specular": {"specular": 1},
    "specular_color": {"specular_color": 1},
    "anisotropy": {"specular_anisotropy": 0},
    "transmission": {"transmission": 0},
    "subsurface": {"subsurface": 0},
    "clearcoat": {"coat": 0},
    "clearcoat_roughness": {"coat_roughness": 0.1},
    "clearcoat_normal": {"coat_normal": _FLAT},
    "sheen_color": {"sheen_color": 1, "sheen": 0},
    "sheen_roughness": {"sheen_roughness": 0.3},
    "opacity": {"opacity": 1},
    "normal": {"normal": _FLAT},
}
_OPEN_PBR: _Inputs = {
    "base_color": {"base_color": 0.8, "base_weight": 1},
    "emission": {"emission_color": 1, "emission_luminance": 0},
    "metallic": {"base_metalness": 0},
    "roughness": {"specular_roughness": 0.3},
    "specular": {"specular_weight": 1},
    "specular_color": {"specular_color": 1},
    "anisotropy": {"specular_roughness_anisotropy": 0},
    "transmission": {"transmission_weight": 0},
    "subsurface": {"subsurface_weight": 0},
    "clearcoat": {"coat_weight": 0},
    "clearcoat_roughness": {"coat_roughness": 0},
    "clearcoat_normal": {"geometry_coat_normal": _FLAT},
    "sheen_color": {"fuzz_color": 1, "fuzz_weight": 0},
    "sheen_roughness": {"fuzz_roughness": 0.5},
    "iridescence": {"thin_film_weight": 0},
    "opacity": {"geometry_opacity": 1},
    "normal": {"geometry_normal": _FLAT},
}
_GLTF: _Inputs = {
    "base_color": {"base_color": 1},
    "emission": {"emissive": 0, "emissive_strength": 1},
    "metallic": {"metallic": 1},
    "roughness": {"roughness": 1},
    "specular": {"specular": 1},
    "specular_color": {"specular_color": 1},
    "transmission": {"transmission": 0},
    "clearcoat": {"clearcoat": 0},
    "clearcoat_roughness": {"clearcoat_roughness": 0},
    "clearcoat_normal": {"clearcoat_normal": _FLAT},
    "sheen_color": {"sheen_color": 0},
    "sheen_roughness": {"sheen_roughness": 0},
    "iridescence": {"iridescence": 0},
    "normal": {"normal": _FLAT},
}


def is_zero(signal: Signal) -> bool:
    return not (signal.scale.any() or signal.bias.any())


def _read(graph: ShadingGraph, shader: Any, inputs: _Inputs, ior: str) -> Surface:
    surface = Surface({}, {"ior": index_of_refraction(graph.constant(shader, ior, 1.5)[0])})
    for name, factors in inputs.items():
        product = Signal.constant(1)
        for factor, default in factors.items():
            product = graph.product(product, graph.signal(shader, factor, default))
        surface.inputs[name] = product
    return surface


def _preview_surface(graph: ShadingGraph, shader: Any) -> Surface:
    surface = _read(graph, shader, _PREVIEW, "ior")
    if graph.constant(shader, "useSpecularWorkflow", 0).any():
        reflectance = graph.signal(shader, "specularColor", 0)
        surface.inputs["specular_color"] = reflectance.affine(1 / DIELECTRIC_REFLECTANCE)
        surface.inputs["metallic"], surface.settings["ior"] = Signal.constant(0), 1.5
    if (threshold := graph.constant(shader, "opacityThreshold", 0)[0]) > 0:
        surface.settings["alpha_cutoff"] = fraction(threshold)
    else:
        surface.keeps_reflections = graph.text(shader, "opacityMode") not in ("presence", "1")
    normal = surface.inputs["normal"]
    if normal.source and (normal.scale == 1).all() and not normal.bias.any():
        surface.inputs["normal"] = normal.affine(2, -1)  # Older exporters leave this implied.
    if not is_zero(graph.signal(shader, "displacement", 0)):
        graph.problems.append("displacement is not supported")
    return surface


def _with_interior(
    surface: Surface, graph: ShadingGraph, shader: Any, thin: str, radii: Mapping[str, Any]
) -> Surface:
    """Apply the inputs that Standard Surface and OpenPBR have for what is below the surface.

    We have one color for all of it, which is that of the greater share.
    """
    inputs, meters = surface.inputs, UsdGeom.GetStageMetersPerUnit(shader.GetStage())
    if not is_zero(inputs["subsurface"]):
        first, second = (graph.constant(shader, *each) for each in radii.items())
        surface.settings["subsurface_radius"] = color(first * second * meters)
        if inputs["subsurface"].bias[0] > 0.5:
            inputs["base_color"] = graph.signal(shader, "subsurface_color", 0.8)
    if not is_zero(inputs["transmission"]):
        surface.settings["thin_walled"] = bool(graph.constant(shader, thin, 0).any())
        tint = graph.signal(shader, "transmission_color", 1)
        if (depth := graph.constant(shader, "transmission_depth", 0)[0]) > 0 and not tint.source:
            absorption = -deterministic_math.log(tint.bias.clip(1e-6, 1)) / (depth * meters)
            surface.settings["absorption"], tint = color(absorption), Signal.constant(1)
        if inputs["transmission"].bias[0] > 0.5:
            inputs["base_color"] = tint
    for name, neutral in _UNSUPPORTED.items():
        if not is_zero(graph.signal(shader, name, neutral).affine(1, -neutral)):
            graph.problems.append(f"{name} is not supported")
    return surface


def _with_film(surface: Surface, thickness: Signal, ior: np.ndarray) -> Surface:
    surface.inputs["iridescence_thickness"] = thickness
    surface.settings["iridescence_ior"] = max(index_of_refraction(ior[0]), 1)
    return surface


def _standard_surface(graph: ShadingGraph, shader: Any) -> Surface:
    surface = _read(graph, shader, _STANDARD, "specular_IOR")
    if not is_zero(thickness := graph.signal(shader, "thin_film_thickness", 0)):
        surface.inputs["iridescence"] = Signal.constant(1)
        _with_film(surface, thickness, graph.constant(shader, "thin_film_IOR", 1.5))
    radii = {"subsurface_scale": 1, "subsurface_radius": (1, 1, 1)}
    return _with_interior(surface, graph, shader, "thin_walled", radii)


def _open_pbr(graph: ShadingGraph, shader: Any) -> Surface:
    surface = _read(graph, shader, _OPEN_PBR, "specular_ior")
    nanometers = graph.signal(shader, "thin_film_thickness", 0.5).affine(1000)
    _with_film(surface, nanometers, graph.constant(shader, "thin_film_ior", 1.4))
    radii = {"subsurface_radius": 1, "subsurface_radius_scale": (1, 0.5, 0.25)}
    return _with_interior(surface, graph, shader, "geometry_thin_walled", radii)


def _gltf_pbr(graph: ShadingGraph, shader: Any) -> Surface:
    surface = _read(graph, shader, _GLTF, "ior")
    surface.settings["thin_walled"] = is_zero(graph.signal(shader, "thickness", 0))
    if mode := graph.constant(shader, "alpha_mode", 0)[0]:  # 1 is a mask, and 2 blends.
        surface.inputs["opacity"] = graph.signal(shader, "alpha", 1)
        cutoff = fraction(graph.constant(shader, "alpha_cutoff", 0.5)[0])
        surface.settings["alpha_cutoff"] = cutoff if mode == 1 else None
    thickness = graph.signal(shader, "iridescence_thickness", 100)
    return _with_film(surface, thickness, graph.constant(shader, "iridescence_ior", 1.3))


SURFACES: dict[str, Callable[[ShadingGraph, Any], Surface]] = {
    "UsdPreviewSurface": _preview_surface,
    "standard_surface": _standard_surface,
    "open_pbr_surface": _open_pbr,
    "gltf_pbr": _gltf_pbr,
}
