"""The principled material's parameters, and what the scene compiler needs to know of them."""

from typing import Any

import numpy as np

from ...backend.memory import VEC3
from ..energy_tables import MIN_ALPHA
from ..interface import BSDFProperties, parameter_reader
from ..multiple_scattering import MIN_ROUGHNESS_WITH_LOSS

_COMMON = [
    ("base_color", VEC3),
    *((name, "f4") for name in ("metallic", "roughness", "ior", "specular", "transmission")),
    ("specular_color", VEC3),
    ("sheen_color", VEC3),
    *((name, "f4") for name in ("clearcoat", "thin_walled")),
    *((name, "f4") for name in ("clearcoat_roughness", "sheen_roughness", "transparent_shadows")),
]
_OPTIONAL = [  # Read only if the scene `has_optional_lobes`.
    *((name, "f4") for name in ("anisotropy", "anisotropy_rotation")),
    ("anisotropy_direction", VEC3),
    *((name, "f4") for name in ("iridescence", "iridescence_ior", "iridescence_thickness")),
    ("diffuse_transmission", "f4"),
    ("diffuse_transmission_color", VEC3),
]
_SUBSURFACE = [("subsurface", "f4"), ("subsurface_radius", VEC3)]
_WITHOUT_BASE = "metallic", "transmission"  # Each takes the place of the diffuse base.
PARAMETERS = np.dtype([*_COMMON, *_OPTIONAL, *_SUBSURFACE])
read_common = parameter_reader(np.dtype(_COMMON))
read_optional = parameter_reader(np.dtype(_OPTIONAL), np.dtype(_COMMON).itemsize)
read_subsurface = parameter_reader(np.dtype(_SUBSURFACE), np.dtype(_COMMON + _OPTIONAL).itemsize)


def properties(p: Any) -> BSDFProperties:
    is_thin, is_clear = bool(p["thin_walled"]), p["transmission"] > 0
    is_transmissive, refracts = is_clear or p["diffuse_transmission"] > 0, is_clear and not is_thin
    may_be_smooth = "roughness" in p["textured"] or p["roughness"] * p["roughness"] < MIN_ALPHA
    return BSDFProperties(
        transmissive=is_transmissive,
        diffuse=True,
        ior=1 if is_thin else p["ior"],
        absorption=0 if is_thin else p["absorption"],
        is_solid=is_transmissive and not is_thin,
        priority=p["priority"],
        dispersion=p["dispersion"] if refracts else 0,
        transparent_shadows=refracts and bool(p["transparent_shadows"]),
        is_thin_transparent=is_thin and is_clear and may_be_smooth,
        roughness=p["roughness"],
        has_varying_roughness="roughness" in p["textured"],
        has_diffuse_base=all(p[name] < 1 or name in p["textured"] for name in _WITHOUT_BASE),
        is_mostly_diffuse=all(p[name] < 0.5 for name in _WITHOUT_BASE),
        has_subsurface=p["subsurface"] > 0,
        needs_tangent=p["anisotropy"] > 0,
        has_optional_lobes=max(p["anisotropy"], p["iridescence"], p["diffuse_transmission"]) > 0,
        energy_tables=(
            "ggx",
            "coating" if p["clearcoat"] > 0 or p["sheen_color"].any() else None,
            "schlick_loss" if refracts and p["roughness"] >= MIN_ROUGHNESS_WITH_LOSS else None,
            "anisotropic_ggx" if p["anisotropy"] > 0 else None,
        ),
    )
