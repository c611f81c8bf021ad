"""Ids and EXR attributes, as version 1.2 of the Cryptomatte specification has them."""

import json
from collections.abc import Mapping, Sequence

import mmh3

_EXPONENT = 0xFF << 23


def matte_id(name: str) -> int:
    """Hash a name to the bits of a float32 that is neither denormal, infinite nor NaN."""
    bits = mmh3.hash(name.encode(errors="replace"), signed=False)
    return bits ^ (1 << 23) if bits & _EXPONENT in (0, _EXPONENT) else bits


def exr_attributes(names_by_layer: Mapping[str, Sequence[str]]) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for layer, names in names_by_layer.items():
        prefix = f"cryptomatte/{matte_id(layer) >> 4:07x}"
        attributes |= {
            f"{prefix}/name": layer,
            f"{prefix}/hash": "MurmurHash3_32",
            f"{prefix}/conversion": "uint32_to_float32",
            f"{prefix}/manifest": json.dumps({name: f"{matte_id(name):08x}" for name in names}),
        }
    return attributes
