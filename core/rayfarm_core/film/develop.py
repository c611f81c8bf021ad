"""A film as a picture: exposed, tone mapped and rounded to integers, strip by strip."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rayfarm_core import deterministic_math
from rayfarm_core.film.channels import LUMINANCE
from rayfarm_core.film.false_color import false_color_mapping
from rayfarm_core.film.options import MAX_SCALED_SIZE, MAX_STOPS, Output
from rayfarm_core.film.stored import Film, Layers
from rayfarm_core.film.tones import TONE_MAPPINGS, Floats

MIDDLE_GREY = 0.18
_BRIGHTEST = 2.0**60  # Exposed by MAX_STOPS, this still fits a float32.
_OVERSAMPLING = 4  # A scaled picture is filtered from up to this many pixels across each.
_METERED_PIXELS = 1 << 22


def auto_exposure(film: Film) -> float:
    """The stops that bring the mean luminance of what is in the picture to middle grey.

    A few very bright pixels, such as a lamp or the sun, would outweigh all the rest. So the mean
    is of luminances held to the brightest but 2% of those that are not black.
    """
    stride = 1 + int((film.rect.area / _METERED_PIXELS) ** 0.5)
    luminances, covered = [], 0.0
    for layers in film.strips(stride):
        luminance = deterministic_math.dot(layers["color"], np.array(LUMINANCE)).ravel()
        luminances.append(luminance[luminance > 0])
        covered += _ordered_sum(layers["alpha"]) if "alpha" in layers else luminance.size
    lit = np.concatenate(luminances)
    if not lit.size or not covered:
        return 0.0
    rank = (lit.size - 1) * 98 // 100
    mean = _ordered_sum(np.minimum(lit, np.partition(lit, rank)[rank])) / covered
    stops = deterministic_math.log(MIDDLE_GREY / mean) / deterministic_math.log(2.0)
    return float(np.clip(stops, -MAX_STOPS, MAX_STOPS))


def exposure_stops(film: Film, output: Output) -> float:
    exposure = film.info.exposure if output.exposure is None else output.exposure
    return auto_exposure(film) if exposure == "auto" else float(exposure)


def has_alpha(film: Film, output: Output) -> bool:
    return output.spec.alpha and not output.layer and "alpha" in film.corner()


def picture_strips(film: Film, output: Output, stride: int = 1) -> Iterator[NDArray[Any]]:
    """Rows of sRGB integers, top down, with straight alpha if `has_alpha`, else on white."""
    if output.layer:
        paint = false_color_mapping(film, output.layer, stride)
        pictures = (paint(layers[output.layer]) for layers in film.strips(stride))
    else:
        gain = _gain(exposure_stops(film, output))
        strips = film.strips(stride, denoised=bool(output.denoised))
        tone_mapping = output.tone_mapping or film.info.tone_mapping
        pictures = (_display(layers, gain, tone_mapping, output.spec.alpha) for layers in strips)
    integer = np.uint16 if output.bit_depth == 16 else np.uint8
    for picture in pictures:
        picture *= np.iinfo(integer).max
        picture += 0.5
        yield picture.astype(integer)


def whole_picture(film: Film, output: Output) -> Image.Image:
    """An 8-bit picture in memory, scaled down to `max_size`."""
    size = output.size_for(film.info.width, film.info.height)
    stride = 1
    if size != (film.info.width, film.info.height):
        longest_read = min(_OVERSAMPLING * max(size), MAX_SCALED_SIZE)
        stride = -(-max(film.info.width, film.info.height) // longest_read)
    rows, columns = film.rect.strided(stride)
    picture = Image.new("RGBA" if has_alpha(film, output) else "RGB", (columns, rows))
    top = 0
    for strip in picture_strips(film, output, stride):
        picture.paste(Image.fromarray(strip), (0, top))
        top += len(strip)
    return picture if picture.size == size else picture.resize(size, Image.Resampling.HAMMING)


def _gain(stops: float) -> float:
    whole = round(stops)  # Kept apart, so that whole stops scale exactly.
    return float(np.ldexp(deterministic_math.power(2.0, stops - whole), whole))


def _display(layers: Layers, gain: float, tone_mapping: str, keep_alpha: bool) -> Floats:
    color, tone_map = layers["color"], TONE_MAPPINGS[tone_mapping]
    if "alpha" not in layers:
        return tone_map(color.clip(0, _BRIGHTEST) * gain)
    # A tone curve is for an object's own colour: on a premultiplied edge it would leave a fringe.
    alpha = layers["alpha"].clip(0, 1)[..., None]
    straight = color.clip(0, _BRIGHTEST) / np.where(alpha > 1e-6, alpha, np.float32(np.inf))
    display = tone_map(straight.clip(0, _BRIGHTEST) * gain)
    if keep_alpha:
        return np.concatenate([display, alpha], axis=-1)
    return display * alpha + (1 - alpha)  # As a browser would lay the PNG over white.


def _ordered_sum(values: NDArray[Any]) -> float:
    """Unlike `sum`, a running total cannot be regrouped to suit the CPU's vectors."""
    return float(np.cumsum(values, dtype=np.float64)[-1])
