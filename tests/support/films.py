"""Films with chosen pixels, and reading back the files that are made from them."""

import numpy as np
import OpenImageIO as oiio

from rayfarm_core.film import Film, FilmInfo, Rect
from rayfarm_core.film.buffers import ArrayBuffer


def film_of(color, alpha=None, *, denoised=None, fields=None, **info):
    """`color` is premultiplied. Each pixel has one sample, unless `fields` has their `count`."""
    color = np.asarray(color, float)
    height, width, _ = color.shape
    values = {"count": np.ones((height, width), np.uint32), "radiance": color, **(fields or {})}
    if alpha is not None:
        values["coverage"] = np.broadcast_to(alpha, (height, width)).astype(float)
    pixels = np.zeros((height, width), [(k, v.dtype, v.shape[2:]) for k, v in values.items()])
    for name, value in values.items():
        pixels[name] = value
    buffers = {"pixels": ArrayBuffer(pixels)}
    if denoised is not None:
        buffers["denoised"] = ArrayBuffer(np.zeros((height, width), [("radiance", "<f4", 3)]))
        buffers["denoised"].array["radiance"] = denoised
    defaults = {"frame_size": (width, height), "region": Rect(0, 0, width, height), "samples": 1}
    return Film(FilmInfo(**defaults | info), buffers)


def flat(color, width=4, height=3):
    return np.broadcast_to(color, (height, width, 3)).astype(float)


def read_image(path):
    """Every channel as it is stored, by name, and the file's description."""
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    reader = oiio.ImageInput.open(str(path), config)
    spec = reader.spec()
    channels = {
        name: reader.read_image(0, 0, index, index + 1, spec.channelformat(index))[..., 0]
        for index, name in enumerate(spec.channelnames)
    }
    reader.close()
    return channels, spec


def rgb(channels):
    return np.stack([channels[name] for name in "RGB"], axis=-1)


def srgb_of(linear):
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
