"""Films to a video or an animated WebP, through the optional PyAV."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import InputError
from rayfarm_core.film.display import exposure_stops, has_alpha, whole_picture
from rayfarm_core.film.files import atomic_write
from rayfarm_core.film.options import Output
from rayfarm_core.film.stored import Film

# FFmpeg's numbers, from ITU-T H.273. Untagged, players guess the matrix and shift the colours.
_BT709, _SRGB_TRANSFER, _LIMITED_RANGE = 1, 13, 1
_THREADS = 4  # x264's output depends on their number, so it must not follow the machine.


class _Encoding(NamedTuple):
    codec: str
    options: dict[str, str]
    container_options: dict[str, str]
    pixel_formats: tuple[str, str]  # Without alpha, and with it.


_ENCODINGS = {
    "mp4": _Encoding(
        "libx264", {"crf": "17", "preset": "fast"}, {"movflags": "+faststart"}, ("yuv420p",) * 2
    ),
    "webm": _Encoding(
        "libvpx-vp9",
        {"crf": "20", "b": "0", "cpu-used": "4"},
        {"fflags": "+bitexact"},  # Otherwise the file gets a random id.
        ("yuv420p", "yuva420p"),
    ),
    "mov": _Encoding("prores_ks", {"profile": "4444"}, {}, ("yuv444p10le", "yuva444p10le")),
    "webp": _Encoding("libwebp_anim", {"quality": "92"}, {"loop": "0"}, ("bgra",) * 2),
}


def require_video_encoder() -> None:
    if not find_spec("av"):
        raise InputError("A video or an animated WebP needs PyAV: pip install 'rayfarm[video]'")


def write_video(
    films: Iterable[Film], output: Output, path: str | os.PathLike[str], fps: float
) -> None:
    """Write the file atomically. Each film is read fully before the next one is requested.

    Automatic exposure is the first frame's throughout, or the video would flicker. Under 4:2:0
    chroma, which needs even sides, an odd width or height gains a copy of the last column or row.
    """
    require_video_encoder()
    import av

    remaining = iter(films)
    first = next(remaining, None)
    if first is None:
        raise InputError("There are no frames to make a video of")
    if not output.aov:
        output = replace(output, exposure=exposure_stops(first, output))
    width, height = size = output.size_for(first.info.width, first.info.height)
    encoding, with_alpha = _ENCODINGS[output.format], has_alpha(first, output)
    pixel_format = encoding.pixel_formats[with_alpha]
    right, below = (width % 2, height % 2) if "420" in pixel_format else (0, 0)

    with (
        atomic_write(Path(path)) as partial,
        # Unless it is absolute, FFmpeg may take the start of a path for a protocol.
        av.open(str(partial.absolute()), "w", output.format, encoding.container_options) as file,
    ):
        rate = Fraction(fps).limit_denominator(1001)
        stream = file.add_stream(encoding.codec, rate, encoding.options)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = width + right, height + below, pixel_format
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = _BT709
        codec.color_trc, codec.color_range = _SRGB_TRANSFER, _LIMITED_RANGE
        codec.thread_count = _THREADS
        for film in itertools.chain([first], remaining):
            picture = whole_picture(film, output.checked_against(film))
            if picture.size != size:
                raise InputError("The frames of a video must all be of one size")
            even = np.pad(np.asarray(picture), [(0, below), (0, right), (0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(even, "rgba" if with_alpha else "rgb24")
            file.mux(stream.encode(frame.reformat(format=pixel_format, dst_colorspace="ITU709")))
        file.mux(stream.encode())
