"""Turns an image with a scale, a bias and a color space into one of our textures."""

import hashlib
from typing import Literal

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers import decoded_size, images
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import resource_context
from rayfarm_core.importers.formats.usd.layers import NamedFile
from rayfarm_core.importers.formats.usd.shading_graph import ImageSource, Signal
from rayfarm_core.importers.formats.usd.stage_files import StageFile, StageFiles
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import UDIM, udim_tiles, why_missing
from rayfarm_core.resources import Image
from rayfarm_core.srgb import linear_to_srgb, srgb_to_linear

Use = Literal["color", "number", "normal"]


class TextureReader:
    def __init__(self, files: StageFiles, builder: ModelBuilder) -> None:
        self._files, self._builder = files, builder
        self._decoded: dict[str, Image] = {}

    def image(self, named: NamedFile) -> Image | None:
        """Decode an image. It joins the model's only when a texture uses it."""
        if file := self._files.find(*named):
            return self._decode(file)
        self._report_missing(named)
        return None

    def texture(self, signal: Signal, use: Use, uv_set: int) -> Json | None:
        """Return None if the image is missing, or not wanted."""
        source = signal.source
        assert isinstance(source, ImageSource)
        if not (self._builder.wants_textures and (tiles := self._tiles(source.file))):
            return None
        signal = signal.picked(range(1 if use == "number" else 3))
        first, matrix = next(iter(tiles.values())), source.uv_matrix
        peak = _peak(signal, use)
        fields: Json = {"scale": peak if use != "normal" else 1}
        if all(_is_usable(image, signal, use) for image in tiles.values()):
            fields["scale"] = 1 if use == "normal" else signal.scale.tolist()
            if use == "number":
                fields = {"scale": signal.scale[0], "channel": "rgba"[signal.channels[0]]}
        else:
            tiles = {tile: _converted(image, signal, use, peak) for tile, image in tiles.items()}
            fields |= {"channel": "r"} if use == "number" else {}
        if "black" in source.wrap and None in tiles:
            tiles, matrix = {None: _bordered(tiles[None], signal, use)}, _inset(first, source)
        wrap = [each.replace("black", "clamp") for each in source.wrap]
        return fields | {
            "file": self._add(tiles),
            "wrap": wrap if None in tiles else "repeat",
            "filter": "nearest" if source.is_nearest else "bilinear",
            "uv_set": uv_set,
            "transform": None if (matrix == np.eye(3)).all() else {"matrix": matrix[:2].tolist()},
        }

    def _tiles(self, named: NamedFile) -> dict[int | None, Image]:
        """Return a UDIM set's images by their numbers, or else the one image under None."""
        if UDIM not in named.text:
            image = self.image(named)
            return {None: image} if image else {}
        files = {n: self._files.find(named.referrer, text) for n, text in udim_tiles(named.text)}
        if not any(files.values()):
            self._report_missing(named)
        return {tile: self._decode(file) for tile, file in files.items() if file}

    def _add(self, tiles: dict[int | None, Image]) -> str:
        if None in tiles:
            return self._builder.images.setdefault(tiles[None].key, tiles[None]).key
        keys = repr([(tile, image.key) for tile, image in tiles.items()])
        stem = hashlib.sha256(keys.encode()).hexdigest()
        for tile, image in tiles.items():
            self._builder.add_image(f"{stem}.{tile}", image.texels)
        return f"{stem}.{UDIM}"

    def _decode(self, file: StageFile) -> Image:
        if file.sha256 not in self._decoded:
            with resource_context(file.name):
                self._decoded[file.sha256] = Image(file.sha256, images.decode_file(file.path))
        return self._decoded[file.sha256]

    def _report_missing(self, named: NamedFile) -> None:
        what = f'the texture "{clean_name(named.text)}"'
        self._builder.report_missing(what, why_missing(named.text))


def _decodes_srgb(image: Image, signal: Signal, use: Use) -> bool:
    """Tell whether the file's texels are sRGB. Left to "auto", those of a color are."""
    assert isinstance(signal.source, ImageSource)
    space = signal.source.color_space
    is_srgb = space != "raw" if use == "color" else space == "srgb" and use == "number"
    return is_srgb and image.texels.dtype.kind != "f" and bool((signal.channels < 3).all())


def _is_usable(image: Image, signal: Signal, use: Use) -> bool:
    """Test whether the renderer's own reading of the image, times a scale, gives the signal."""
    is_srgb, is_float = _decodes_srgb(image, signal, use), image.texels.dtype.kind == "f"
    is_scaled = not signal.bias.any() and bool((signal.scale >= 0).all())
    if use == "number":
        return is_scaled and not is_srgb
    if signal.channels.tolist() != [0, 1, 2]:
        return False
    if use == "normal":
        return bool((signal.scale == 2).all() and (signal.bias == -1).all())
    return is_scaled and (is_srgb or is_float)


def _peak(signal: Signal, use: Use) -> float:
    ends = np.array([signal.bias, signal.bias + signal.scale])
    return float((abs(ends) if use == "normal" else ends).max(initial=1e-30))


def _converted(image: Image, signal: Signal, use: Use, peak: float) -> Image:
    """Make an image of the signal's values over their peak, stored as `use` is read."""
    is_float, is_srgb = image.texels.dtype.kind == "f", _decodes_srgb(image, signal, use)
    white = images.max_value(image.texels)
    decoded_size.reserve(image.texels.nbytes)
    texels = np.full_like(image.texels, white)
    for index, (channel, scale, bias) in enumerate(zip(*_arrays(signal), strict=True)):
        stored: np.ndarray = image.texels[..., channel]
        values = stored.astype(np.float64) if is_float else np.arange(white + 1) / white
        values = ((srgb_to_linear(values) if is_srgb else values) * scale + bias) / peak
        values = np.maximum((values + 1) / 2 if use == "normal" else values, 0)
        if not is_float:
            values = np.rint((linear_to_srgb(values) if use == "color" else values) * white)
            values = values.astype(texels.dtype)[stored]
        texels[..., index] = np.minimum(values, 1e38) if is_float else values
    recipe = repr([use, is_srgb, *(each.tolist() for each in _arrays(signal))])
    return Image(f"{image.key}:{hashlib.sha256(recipe.encode()).hexdigest()[:16]}", texels)


def _arrays(signal: Signal) -> tuple[np.ndarray, Floats, Floats]:
    return signal.channels, signal.scale, signal.bias


def _bordered(image: Image, signal: Signal, use: Use) -> Image:
    """Add a black texel at both ends of each axis that wraps to black, to be clamped to."""
    assert isinstance(signal.source, ImageSource)
    across, down = (int(each == "black") for each in signal.source.wrap)
    widths = (down, down), (across, across), (0, 0)
    decoded_size.reserve(image.texels.nbytes)
    texels: np.ndarray = np.pad(image.texels, widths, "edge" if use == "normal" else "constant")
    return Image(f"{image.key}:{use} border {across} {down}", texels)


def _inset(image: Image, source: ImageSource) -> Floats:
    """Return the uv matrix under which a bordered image lies where it did without the border."""
    inset = np.eye(3)
    for axis, size in enumerate(image.texels.shape[1::-1]):
        if source.wrap[axis] == "black":
            inset[axis, axis], inset[axis, 2] = size / (size + 2), 1 / (size + 2)
    return deterministic_math.matmul(inset, source.uv_matrix)
