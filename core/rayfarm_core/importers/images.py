"""Decodes image files to RGBA texels. The format comes from the content, not the file name."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.extras import require_extra
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.errors import import_decoder, is_finite
from rayfarm_core.importers.image_layout import ColorChannels, allocate_upright, color_channels
from rayfarm_core.importers.limits import MAX_PIXELS
from rayfarm_core.importers.references import escape_non_utf8

HEAD_BYTES = 132
_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "gif": rb"GIF8[79]a",
    "openexr": rb"\x76\x2f\x31\x01",
    "hdr": rb"#\?(RADIANCE|RGBE|AUTOPANO)",
    "pfm": rb"P[Ff]\s+\d+\s+\d+\s+-?[\d.]+\s",
    # Signed BC5, and the "typeless" BC1 to BC5 that Pillow writes.
    "other dds": rb"DDS \x7c\0\0\0.{76}(BC5S|DX10.{40}[\x46\x49\x4c\x4f\x52\x54]\0\0\0)",
    "dds": rb"DDS \x7c\0\0\0",
    "ktx2": rb"\xabKTX 20\xbb",
    # TGA has no signature. These are its possible palette flags, image types and depths.
    "targa": rb".(\0[\x02\x03\x0a\x0b]|\x01[\x01\x02\x09\x0a]).{13}[\x08\x0f\x10\x18\x20]",
}


def image_format(head: bytes) -> str | None:
    return next((name for name, sign in _SIGNATURES.items() if re.match(sign, head, re.S)), None)


def decode_bytes(data: bytes) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:  # OpenImageIO's binding reads only files.
        path = Path(folder, "image")
        path.write_bytes(data)
        return decode_file(path)


def decode_file(path: Path | str) -> np.ndarray:
    if escape_non_utf8(str(path)) != str(path):  # OpenImageIO's binding cannot name this file.
        return decode_bytes(Path(path).read_bytes())
    with Path(path).open("rb") as file:
        kind = image_format(file.read(HEAD_BYTES))
    if kind is None:
        raise AssetError(
            "is not a PNG, JPEG, WebP, TGA, BMP, TIFF, GIF, DDS, EXR, HDR or KTX2 image"
        )
    require_extra("images", "decoding an image")
    own_decoders = {"jpeg": _decode_jpeg, "ktx2": _decode_ktx2, "other dds": _decode_other_dds}
    own_decoder = own_decoders.get(kind)
    return own_decoder(path) if own_decoder else _decode(str(path), kind)


def _check_size(width: int, height: int, channel_bytes: int = 1) -> None:
    """Refuse an image that is past a limit, from its header alone."""
    if not 0 < width * height <= MAX_PIXELS:
        raise AssetError(f"is {width} x {height} pixels; an image may have 1 to {MAX_PIXELS:,}")
    decoded_size.reserve(width * height * 4 * channel_bytes)


def _decode_jpeg(path: Path | str) -> np.ndarray:
    """Decode with Pillow: OpenImageIO either pads a truncated JPEG or rejects bad metadata."""
    from PIL import Image
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with JpegImageFile(path) as image:
            _check_size(*image.size)
            texels = np.empty((image.height, image.width, 4), np.uint8)
            if image.mode == "RGB":  # Pillow keeps RGB in four bytes, so it can decode in place.
                image.im = Image.frombuffer("RGBA", image.size, texels, "raw", "RGBA", 0, 1).im
                image.load()
                texels[..., 3] = 255
                return texels
            top = 0
            for strip in _strips(texels):
                strip[:] = image.crop((0, top, image.width, top := top + len(strip))).convert(
                    "RGBA"
                )
            return texels
    except (OSError, SyntaxError) as error:
        raise _damaged("jpeg", str(error), str(path)) from None


def _decode_other_dds(path: Path | str) -> np.ndarray:
    """Decode, with Pillow, the kinds of DDS that OpenImageIO cannot."""
    from PIL.DdsImagePlugin import DdsImageFile

    try:
        with DdsImageFile(path) as image:
            _check_size(*image.size)
            if image.mode == "RGB":  # BC5, which stores no blue.
                return _to_rgba(np.asarray(image)[..., :2], has_alpha=False)
            return np.array(image.convert("RGBA"))
    except (OSError, SyntaxError, NotImplementedError) as error:
        raise _damaged("dds", str(error), str(path)) from None


def _decode_ktx2(path: Path | str) -> np.ndarray:
    basisu = import_decoder("opengl_basisu", "a KTX2 texture")
    try:
        texture = basisu.open(path)
        _check_size(texture.width, texture.height)
        return texture.transcode("rgba8").data
    except basisu.BasisuError as error:
        raise AssetError(f"cannot be read as ETC1S or UASTC in KTX2 ({error})") from None


def _decode(path: str, kind: str) -> np.ndarray:
    import OpenImageIO

    oiio: Any = OpenImageIO
    hints = oiio.ImageSpec()
    hints["oiio:UnassociatedAlpha"] = 1  # Otherwise it premultiplies the colours.
    oiio.attribute("imageinput:strict", 0)  # Broken metadata is common, and does no harm.
    source = oiio.ImageInput.open(path, hints)
    if not source:
        oiio.geterror()  # Clear the error, which would otherwise be printed at exit.
        raise _damaged(kind, "its header cannot be read", path)
    oiio.attribute("imageinput:strict", 1)  # Otherwise it pads a truncated file.
    layout = color_channels(source, kind)
    spec = source.spec()
    if spec.depth > 1:
        raise AssetError(f"is a volume of {spec.depth} slices, where an image is needed")
    dtype = np.dtype(str(spec.format) if str(spec.format) in ("uint8", "uint16") else "float32")
    _check_size(spec.width, spec.height, dtype.itemsize)
    texels, in_file_order = allocate_upright(source, kind, dtype)
    rows = spec.tile_height if spec.tile_width else _strip_rows(spec.width)
    for top in range(0, spec.height, rows):
        strip = in_file_order[top : top + rows]
        values = _read_rows(source, layout, top, len(strip), dtype)
        if values is None:
            raise _damaged(kind, source.geterror(), path)
        _to_rgba(values, layout.has_alpha, strip)
    source.close()
    if dtype.kind == "f":
        _make_finite(texels)
    premultiplied = kind == "openexr" or (
        kind == "tiff" and not spec.get_int_attribute("oiio:UnassociatedAlpha")
    )
    if kind == "tiff" and len(layout.indices) == 2 and dtype.kind != "f":
        # Grey above its alpha cannot be premultiplied: these are two channels of data.
        premultiplied &= all((strip[..., 0] <= strip[..., 3]).all() for strip in _strips(texels))
    if layout.has_alpha and premultiplied:
        for strip in _strips(texels):
            _unpremultiply(strip)
    return texels


def _read_rows(
    source: Any, layout: ColorChannels, top: int, count: int, dtype: np.dtype[Any]
) -> np.ndarray | None:
    """Read the chosen channels of some rows, so that a large image is never held twice."""
    spec, first, last = source.spec(), min(layout.indices), max(layout.indices)
    level, rows = (layout.subimage, 0), (spec.y + top, spec.y + top + count)
    channels = first, last + 1, "float" if dtype.kind == "f" else dtype.name
    if spec.tile_width:
        columns = spec.x, spec.x + spec.width
        values = source.read_tiles(*level, *columns, *rows, spec.z, spec.z + 1, *channels)
    else:
        values = source.read_scanlines(*level, *rows, spec.z, *channels)
    if values is None:
        return None
    values = values.reshape(count, spec.width, -1)
    chosen = [index - first for index in layout.indices]
    return values if chosen == list(range(values.shape[2])) else values[..., chosen]


def _strip_rows(width: int) -> int:
    """Return a multiple of 256 rows, which is the most that OpenEXR compresses together."""
    return 256 * max(1, 1024 // width)


def _strips(texels: np.ndarray) -> list[np.ndarray]:
    rows = max(1, 2**18 // texels.shape[1])
    return [texels[top : top + rows] for top in range(0, len(texels), rows)]


def _damaged(kind: str, detail: str, path: str) -> AssetError:
    detail = " ".join(detail.replace(path, "the file").split())[:200]
    return AssetError(f"is a truncated or damaged {kind.upper()} image ({detail})")


def max_value(texels: np.ndarray) -> float:
    return 1.0 if texels.dtype.kind == "f" else np.iinfo(texels.dtype).max


def _make_finite(texels: np.ndarray) -> None:
    """Replace infinity by the brightest finite value, and NaN and negative values by 0."""
    if not is_finite(texels):
        strips = _strips(texels)
        brightest = max(strip.max(where=np.isfinite(strip), initial=65504.0) for strip in strips)
        for strip in strips:
            np.nan_to_num(strip, copy=False, posinf=brightest, neginf=0)
    np.maximum(texels, 0, out=texels)


def _to_rgba(texels: np.ndarray, has_alpha: bool, out: np.ndarray | None = None) -> np.ndarray:
    height, width, channels = texels.shape
    rgba = np.empty((height, width, 4), texels.dtype) if out is None else out
    colors = channels - has_alpha
    for channel in range(3):
        # Grey fills all three. Red and green alone, as in a BC5 normal map, leave blue at 0.
        rgba[..., channel] = 0 if channel == colors == 2 else texels[..., min(channel, colors - 1)]
    rgba[..., 3] = texels[..., -1] if has_alpha else max_value(texels)
    return rgba


def _unpremultiply(rgba: np.ndarray) -> None:
    white = max_value(rgba)
    partial = (rgba[..., 3] > white * 1e-6) & (rgba[..., 3] < white)
    colors = rgba[partial, :3] / rgba[partial, 3:].astype(np.float64) * white
    rgba[partial, :3] = np.minimum(colors, 1e38) if white == 1 else np.rint(colors.clip(0, white))
