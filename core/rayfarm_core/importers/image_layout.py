"""Where an image file keeps its colour: in which part and channels, and which way up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError

# What Blender, Arnold, V-Ray, RenderMan and Nuke call the finished picture.
_BEAUTY_LAYERS = "", "combined", "composite", "beauty", "rgba", "rgb", "ci", "color", "image"
_LONG_NAMES = {"RED": "R", "GREEN": "G", "BLUE": "B", "ALPHA": "A"}


class ColorChannels(NamedTuple):
    subimage: int
    indices: list[int]  # Of grey, of red and green, or of red, green and blue; then of any alpha.
    has_alpha: bool


class _Layer(NamedTuple):
    name: str
    is_rgb: bool
    channels: ColorChannels


def color_channels(source: Any, kind: str) -> ColorChannels:
    """Choose the channels to read from an OpenImageIO input, and seek to their subimage."""
    if kind == "openexr":
        chosen = _color_layer(list(_exr_layers(source))).channels
        source.seek_subimage(chosen.subimage, 0)
        return chosen
    spec = source.spec()
    count = min(spec.nchannels, 4)
    is_red_green = kind == "dds" and spec.channelnames == ("R", "G")
    has_alpha = spec.alpha_channel == count - 1 > 0 or (count == 2 and not is_red_green)
    return ColorChannels(0, list(range(count if has_alpha else min(count, 3))), has_alpha)


def _exr_layers(source: Any) -> Iterator[_Layer]:
    subimage = 0
    while source.seek_subimage(subimage, 0):
        spec = source.spec()
        layers: dict[str, dict[str, int]] = {}
        for index, name in enumerate(spec.channelnames):
            layer, _, channel = name.rpartition(".")
            channel = _LONG_NAMES.get(channel.upper(), channel.upper())
            layers.setdefault(layer or spec.get_string_attribute("name"), {})[channel] = index
        for layer, channels in layers.items():
            known = (
                names for names in ("RGB", "XYZ", "RG", "XY", "Y") if channels.keys() >= set(names)
            )
            indices = [channels[name] for name in next(known, list(channels)[:1])]
            alpha = [channels["A"]] if channels.get("A", indices[0]) != indices[0] else []
            is_rgb = channels.keys() >= set("RGB")
            yield _Layer(layer, is_rgb, ColorChannels(subimage, indices + alpha, bool(alpha)))
        subimage += 1


def _color_layer(layers: list[_Layer]) -> _Layer:
    """Find the finished picture among an EXR's layers. Data layers such as depth come last."""
    candidates = [layer for layer in layers if layer.is_rgb] or layers
    if len(candidates) == 1:
        return candidates[0]
    for name in _BEAUTY_LAYERS:
        for layer in candidates:
            if layer.name.rpartition(".")[2].lower() == name:
                return layer
    names = ", ".join(repr(layer.name[:50]) for layer in candidates[:8])
    raise AssetError(
        f"has the layers {names}, and none is named as the finished picture;"
        " save the one that you want as plain R, G and B"
    )


def allocate_upright(source: Any, kind: str, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Allocate RGBA texels with the top row first. Also return a view in the file's own order.

    Radiance and TIFF rows may be stored in any order. In other formats the orientation is a
    camera's EXIF tag, which textures do not follow.
    """
    spec = source.spec()
    orientation = spec.get_int_attribute("Orientation") if kind in ("hdr", "tiff") else 1
    if kind == "hdr":  # OpenImageIO's reader swaps the codes of "+X +Y" and "-X -Y".
        orientation = {6: 8, 8: 6}.get(orientation, orientation)
    transposed = orientation in (5, 6, 7, 8)
    shape = (spec.width, spec.height) if transposed else (spec.height, spec.width)
    texels = stored = np.empty((*shape, 4), dtype)
    if orientation in (2, 3, 6, 7):
        stored = stored[:, ::-1]
    if orientation in (3, 4, 7, 8):
        stored = stored[::-1]
    return texels, stored.swapaxes(0, 1) if transposed else stored
