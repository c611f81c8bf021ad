"""A pass's own values as a PNG: ids as an indexed mask, and depths as 16-bit integers."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.aovs import AOVS, MISS_DEPTH, FalseColor
from rayfarm_core.errors import InputError
from rayfarm_core.film.false_color import id_colors
from rayfarm_core.film.options import Output
from rayfarm_core.film.stored import Film

if TYPE_CHECKING:
    from PIL import Image

DEFAULT_DEPTH_UNIT = 0.001  # Millimetres, in a scene of metres.
_MAX_STEPS = 2**16 - 1


def encode_raw(film: Film, output: Output) -> bytes:
    from PIL import Image, PngImagePlugin  # The light client has no Pillow.

    assert output.aov
    text = PngImagePlugin.PngInfo()
    if AOVS[output.aov].false_color is FalseColor.ID:
        picture = _mask(film, output.aov, output.bit_depth or 8)
    else:
        unit = output.depth_unit or DEFAULT_DEPTH_UNIT
        picture = Image.fromarray(_depth_steps(film, output.aov, unit))
        text.add_text("depth_unit", repr(unit))
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", pnginfo=text, compress_level=3)
    return buffer.getvalue()


def _mask(film: Film, name: str, bits: int) -> "Image.Image":
    from PIL import Image

    strips = []
    for images in film.strips():
        if (highest := int(images[name].max())) >> bits:
            remedy = "ask for a bit_depth of 16" if bits == 8 else "use exr or npz"
            raise InputError(f"The {name} {highest:,} does not fit in {bits} bits: {remedy}")
        strips.append(images[name].astype(f"uint{bits}"))
    picture = Image.fromarray(np.concatenate(strips))
    if bits == 8:
        picture.putpalette((id_colors(np.arange(256)) * 255 + 0.5).astype(np.uint8).tobytes())
    return picture


def _depth_steps(film: Film, name: str, unit: float) -> NDArray[Any]:
    """What lies out of range is 0, as from a depth sensor."""
    strips, nearest = [], np.inf
    for images in film.strips():
        depths = images[name].astype(float)
        nearest = min(nearest, depths[depths != MISS_DEPTH].min(initial=np.inf))
        steps = np.rint(depths / unit)
        strips.append(np.where(steps > _MAX_STEPS, 0, steps).astype(np.uint16))
    whole = np.concatenate(strips)
    if nearest < np.inf and not whole.any():
        raise InputError(
            f"The nearest {name} is {nearest:.4g}, but 16 bits with a depth_unit of {unit:g} hold"
            f" {unit:g} to {unit * _MAX_STEPS:g}: give another depth_unit"
        )
    return whole
