"""A distant disk that rays can find: the sky's sun, or a directional light with `glints`.

`emission` is its irradiance.
"""

import math
from typing import Any

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast, where
from ..backend.structs import struct_cast
from ..math.vec import dot
from . import distant
from .interface import FAR, HIDDEN_FROM_CAMERA, LightHit, LightSample

_cast = struct_cast(distant.DISTANT_LIGHT)
_sample_distant = distant.TYPE.sample_li


@inline
def _radiance_and_pdf(light: Any) -> tuple[Vec3, Floats]:
    pdf = (0.5 / math.pi) / light.one_minus_cos_max
    return light.emission * (pdf / (1 - 0.5 * light.one_minus_cos_max)), pdf


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    sample = _sample_distant(scene, record, position, u, v)
    radiance, pdf = _radiance_and_pdf(_cast(record))
    return LightSample(sample.direction, sample.target, radiance, pdf, broadcast(False))


@inline
def _intersect(scene: Ptr, record: Any, origin: Vec3, direction: Vec3) -> LightHit:
    light = _cast(record)
    chord, (radiance, pdf) = direction - light.toward_light, _radiance_and_pdf(light)
    is_hit = dot(chord, chord) < 2 * light.one_minus_cos_max  # A cosine would have too few digits.
    return LightHit(broadcast(FAR), radiance, where(is_hit, pdf, 0))


def _pack(record: Any, light: Any, space: Any, profiles: Any) -> None:
    distant.TYPE.packers["directional"](record, light, space, profiles)
    record["flags"] = HIDDEN_FROM_CAMERA if light.type == "directional" else 0


TYPE = distant.TYPE._replace(
    sample_li=_sample_li,
    packers={"sun": _pack, "directional": _pack},
    accepts=lambda light: light.type == "sun" or (light.glints and light.angular_diameter > 0),
    intersect=_intersect,
)
