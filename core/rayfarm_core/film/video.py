"""Films to an H.264 MP4, through the optional PyAV."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rayfarm_core.errors import InputError
from rayfarm_core.film.display import exposure_stops, whole_picture
from rayfarm_core.film.files import atomic_write
from rayfarm_core.film.options import Output
from rayfarm_core.film.stored import Film

# FFmpeg's numbers, from ITU-T H.273. Untagged, players guess the matrix and shift the colours.
_BT709, _SRGB_TRANSFER, _LIMITED_RANGE = 1, 13, 1
_THREADS = 4  # x264's output depends on their number, so it must not follow the machine.


def require_video_encoder() -> None:
    if not find_spec("av"):
        raise InputError("MP4 needs PyAV: pip install 'rayfarm[video]'")


def write_video(
    films: Iterable[Film], output: Output, path: str | os.PathLike[str], fps: float
) -> None:
    """Write the file atomically. Each film is read fully before the next one is requested.

    Automatic exposure is the first frame's throughout, or the video would flicker. An odd width
    or height gains a copy of the last column or row, since 4:2:0 chroma needs even sides.
    """
    require_video_encoder()
    import av

    remaining = iter(films)
    first = next(remaining, None)
    if first is None:
        raise InputError("There are no frames to make a video of")
    output = replace(output, format="mp4")
    if not output.aov:
        output = replace(output, exposure=exposure_stops(first, output))
    width, height = size = output.size_for(first.info.width, first.info.height)

    with (
        atomic_write(Path(path)) as partial,
        # Unless it is absolute, FFmpeg may take the start of a path for a protocol.
        av.open(str(partial.absolute()), "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "17", "preset": "fast"})
        stream.width, stream.height = width + width % 2, height + height % 2
        stream.pix_fmt = "yuv420p"
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = _BT709
        codec.color_trc, codec.color_range = _SRGB_TRANSFER, _LIMITED_RANGE
        codec.thread_count = _THREADS
        for film in itertools.chain([first], remaining):
            picture = whole_picture(film, output.checked_against(film))
            if picture.size != size:
                raise InputError("The frames of a video must all be of one size")
            even = np.pad(np.asarray(picture), [(0, height % 2), (0, width % 2), (0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        container.mux(stream.encode())
