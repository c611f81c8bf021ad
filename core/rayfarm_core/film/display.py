"""A film as a display image: exposed, tone mapped and rounded to integers, strip by strip."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.film.channels import LUMINANCE, AOVImages
from rayfarm_core.film.false_color import false_color_mapping
from rayfarm_core.film.grading import transformed
from rayfarm_core.film.options import MAX_SCALED_SIZE, MAX_STOPS, Output
from rayfarm_core.film.stored import Film
from rayfarm_core.film.tonemap import TONE_MAPPINGS, Floats, apply_lut, srgb

if TYPE_CHECKING:
    from PIL import Image

MIDDLE_GRAY = 0.18
_MAX_RADIANCE = 2.0**60  # Exposed by MAX_STOPS, this still fits a float32.
_OVERSAMPLING = 4  # Each pixel of a scaled picture is filtered from up to this many across.
_MAX_METERED_PIXELS = 1 << 22
_WHITE = (1, 1, 1)


class _View(NamedTuple):
    gain: float
    white_balance: NDArray[Any] | None
    tone_map: Callable[[Floats], Floats]

    def exposed(self, color: Floats) -> Floats:
        color = color.clip(0, _MAX_RADIANCE)
        if self.white_balance is not None:
            color = transformed(self.white_balance, color).clip(0, _MAX_RADIANCE)
        return color * self.gain


def auto_exposure(film: Film, gains: NDArray[Any] | None = None) -> float:
    """The stops that bring the mean luminance of what is in the picture to middle grey.

    A few very bright pixels, such as a lamp or the sun, would outweigh all the rest. So the mean
    is taken after clamping luminances to the 98th percentile of the pixels that are not black.
    """
    stride = 1 + int((film.rect.area / _MAX_METERED_PIXELS) ** 0.5)
    luminances, covered = [], 0.0
    on_white = film.info.compositing.backdrop == _WHITE  # Which no exposure changes.
    for images in film.strips(stride, gains=gains):
        if film.info.compositing.has_media and (on_white or "alpha" in images):
            color = _foreground(images) if on_white else images["color"]
            images = {"color": color, "alpha": color.max(axis=-1) > 0}  # A glow has no alpha.
        elif on_white:
            is_covered = images["coverage"][..., None] > 0
            images = {"color": images["foreground"] * is_covered, "alpha": images["coverage"]}
        luminance = deterministic_math.dot(images["color"], np.array(LUMINANCE)).ravel()
        luminances.append(luminance[luminance > 0])
        covered += _ordered_sum(images["alpha"]) if "alpha" in images else luminance.size
    lit = np.concatenate(luminances)
    if not lit.size or not covered:
        return 0.0
    rank = (lit.size - 1) * 98 // 100
    mean = _ordered_sum(np.minimum(lit, np.partition(lit, rank)[rank])) / covered
    stops = deterministic_math.log(MIDDLE_GRAY / mean) / deterministic_math.log(2.0)
    return float(np.clip(stops, -MAX_STOPS, MAX_STOPS))


def exposure_stops(film: Film, output: Output) -> float:
    exposure = film.info.exposure if output.exposure is None else output.exposure
    return auto_exposure(film) if exposure == "auto" else float(exposure)


def has_alpha(film: Film, output: Output) -> bool:
    return output.spec.alpha and not output.aov and "alpha" in film.first_pixel()


def picture_strips(film: Film, output: Output, stride: int = 1) -> Iterator[NDArray[Any]]:
    """Rows of sRGB integers, top down, with straight alpha if `has_alpha`, else on white."""
    if output.aov:
        to_color = false_color_mapping(film, output.aov, stride)
        pictures = (to_color(images[output.aov]) for images in film.strips(stride))
    else:
        gain = _gain(exposure_stops(film, output))
        strips = film.strips(stride, denoised=bool(output.denoised), gains=output.gains_for(film))
        view = _View(gain, output.color_matrix, _tone_mapping(film, output))
        if backdrop := film.info.compositing.backdrop:
            shown = 1 if backdrop == _WHITE else gain
            pictures = (_on_backdrop(images, view, shown) for images in strips)
        else:
            has_media = film.info.compositing.has_media
            pictures = (_display(each, view, output.spec.alpha, has_media) for each in strips)
    integer = np.uint16 if output.bit_depth == 16 else np.uint8
    for picture in pictures:
        picture *= np.iinfo(integer).max
        picture += 0.5
        yield picture.astype(integer)


def whole_picture(film: Film, output: Output) -> "Image.Image":
    """An 8-bit picture in memory, scaled down to `max_size`."""
    from PIL import Image  # The light client imports this module, and has no Pillow.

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


def _tone_mapping(film: Film, output: Output) -> Callable[[Floats], Floats]:
    if film.info.lut and not output.tone_mapping:
        return partial(apply_lut, film.info.lut)
    return TONE_MAPPINGS[output.tone_mapping or film.info.tone_mapping]


def _gain(stops: float) -> float:
    whole = round(stops)  # Applied separately, so that whole stops scale exactly.
    return float(np.ldexp(deterministic_math.power(2.0, stops - whole), whole))


def _display(images: AOVImages, view: _View, keep_alpha: bool, has_media: bool) -> Floats:
    if "alpha" not in images:
        return view.tone_map(view.exposed(images["color"]))
    # Tone map the straight color: a premultiplied edge would get a fringe.
    alpha = images["alpha"].clip(0, 1)[..., None]
    covered = np.minimum(images.get("coverage", images["alpha"]).clip(0)[..., None], alpha)
    # Straight color clips, so a highlight on glass, a glow or a sunbeam needs more alpha.
    if has_media or "see_through" in images:
        brightest = view.exposed(images["color"]).max(axis=-1, keepdims=True)
        max_added = np.float32(1) if has_media else images["see_through"][..., None]
        added = np.minimum(brightest - covered, max_added).clip(0, 1 - covered)
        alpha, covered = alpha + added * _per(1 - alpha, 1 - covered), covered + added
    display = view.tone_map(view.exposed(_per(images["color"].clip(0, _MAX_RADIANCE), covered)))
    if (has_shadow := covered < alpha).any():
        # A browser blends sRGB values. This alpha darkens white as a shadow darkens white paper.
        lit = (1 - covered) * srgb(_per(1 - alpha, 1 - covered))
        alpha = np.where(has_shadow, np.maximum(1 - lit, covered), alpha)
        display = np.where(has_shadow, display * _per(covered, alpha), display)
    if keep_alpha:
        return np.concatenate([display, alpha], axis=-1)
    return display * alpha + (1 - alpha)  # As a browser composites a PNG over white.


def _on_backdrop(images: AOVImages, view: _View, backdrop_gain: float) -> Floats:
    """Tone map the image, and then undo what that did to the backdrop's share of each pixel."""
    clear = 1 - images["coverage"].clip(0, 1)[..., None]
    backdrop = images["backdrop"].clip(0, _MAX_RADIANCE) * backdrop_gain
    straight = _per(backdrop, clear).clip(0, _MAX_RADIANCE)
    display = view.tone_map(view.exposed(_foreground(images)) + backdrop)
    display += clear * (srgb(straight) - view.tone_map(straight))
    return display.clip(0, 1).astype(np.float32, copy=False)


def _foreground(images: AOVImages) -> Floats:
    """The color without the backdrop, and without the rounding of taking the backdrop away."""
    foreground = images["foreground"]
    return np.where(foreground > 1e-6 * images["backdrop"], foreground, np.float32(0))


def _per(values: Floats, share: Floats) -> Floats:
    return np.asarray(values / np.where(share > 1e-6, share, np.float32(np.inf)))


def _ordered_sum(values: NDArray[Any]) -> float:
    """Add in index order. NumPy's `sum` groups its terms by the CPU's vector width."""
    return float(np.cumsum(values, dtype=np.float64)[-1])
