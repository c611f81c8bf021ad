"""Decodes image files to RGBA texels. The format comes from the content, not the file name."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import import_decoder, is_finite
from rayfarm_core.importers.image_layout import color_channels, upright
from rayfarm_core.importers.limits import MAX_PIXELS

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
    "signed bc5": rb"DDS \x7c\0\0\0.{76}(BC5S|DX10.{40}\x54\0\0\0)",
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
    with Path(path).open("rb") as file:
        kind = image_format(file.read(HEAD_BYTES))
    if kind is None:
        raise AssetError(
            "is not a PNG, JPEG, WebP, TGA, BMP, TIFF, GIF, DDS, EXR, HDR or KTX2 image"
        )
    own_decoders = {"jpeg": _decode_jpeg, "ktx2": _decode_ktx2, "signed bc5": _decode_signed_bc5}
    own_decoder = own_decoders.get(kind)
    return own_decoder(path) if own_decoder else _decode(str(path), kind)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise AssetError(f"is {width} x {height} pixels; an image may have 1 to {MAX_PIXELS:,}")


def _decode_jpeg(path: Path | str) -> np.ndarray:
    """Decode with Pillow: OpenImageIO either pads a truncated JPEG or rejects bad metadata."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with JpegImageFile(path) as image:
            _check_size(*image.size)
            return np.asarray(image.convert("RGBA"))
    except (OSError, SyntaxError) as error:
        raise _damaged("jpeg", str(error), str(path)) from None


def _decode_signed_bc5(path: Path | str) -> np.ndarray:
    """Decode a signed two-channel normal map with Pillow, since OpenImageIO has no decoder."""
    from PIL.DdsImagePlugin import DdsImageFile

    try:
        with DdsImageFile(path) as image:
            _check_size(*image.size)
            return _to_rgba(np.asarray(image)[..., :2], has_alpha=False)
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
    subimage, channels, has_alpha = color_channels(source, kind)
    spec = source.spec()
    _check_size(spec.width, spec.height * spec.depth)
    stored = str(spec.format)
    dtype = stored if stored in ("uint8", "uint16") else "float"
    first, last = min(channels), max(channels)
    texels = source.read_image(subimage, 0, first, last + 1, dtype)
    if texels is None:
        raise _damaged(kind, source.geterror(), path)
    if channels != list(range(first, last + 1)):
        texels = texels[..., [channel - first for channel in channels]]
    texels = upright(texels, source, kind)
    source.close()
    if dtype == "float":
        _make_finite(texels)
    premultiplied = kind == "openexr" or (
        kind == "tiff" and not spec.get_int_attribute("oiio:UnassociatedAlpha")
    )
    rgba = _to_rgba(texels, has_alpha)
    return _unpremultiply(rgba) if has_alpha and premultiplied else rgba


def _damaged(kind: str, detail: str, path: str) -> AssetError:
    detail = " ".join(detail.replace(path, "the file").split())[:200]
    return AssetError(f"is a truncated or damaged {kind.upper()} image ({detail})")


def max_value(texels: np.ndarray) -> float:
    return 1.0 if texels.dtype.kind == "f" else np.iinfo(texels.dtype).max


def _make_finite(texels: np.ndarray) -> None:
    """Replace infinity by the brightest finite value, and NaN and negative values by 0."""
    if not is_finite(texels):
        brightest = max(65504.0, texels.max(where=np.isfinite(texels), initial=0))
        np.nan_to_num(texels, copy=False, posinf=brightest, neginf=0)
    np.maximum(texels, 0, out=texels)


def _to_rgba(texels: np.ndarray, has_alpha: bool) -> np.ndarray:
    height, width, channels = texels.shape
    if channels == 4 and has_alpha:
        return texels
    rgba = np.empty((height, width, 4), texels.dtype)
    colors = channels - has_alpha
    for channel in range(3):
        # Grey fills all three. Red and green alone, as in a BC5 normal map, leave blue at 0.
        rgba[..., channel] = 0 if channel == colors == 2 else texels[..., min(channel, colors - 1)]
    rgba[..., 3] = texels[..., -1] if has_alpha else max_value(texels)
    return rgba


def _unpremultiply(rgba: np.ndarray) -> np.ndarray:
    white = max_value(rgba)
    partial = (rgba[..., 3] > white * 1e-6) & (rgba[..., 3] < white)
    colors = rgba[partial, :3] / rgba[partial, 3:].astype(np.float64) * white
    rgba[partial, :3] = np.minimum(colors, 1e38) if white == 1 else np.rint(colors.clip(0, white))
    return rgba
