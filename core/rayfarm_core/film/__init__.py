"""Store a frame's sums, resolve and tone map them, and encode the image. Loads no numba.

A `Film` is a finished frame, or a preview of one. An `Output` says how to encode it.
"""

from rayfarm_core.film.buffers import Rect
from rayfarm_core.film.encode import encode_image, write_image
from rayfarm_core.film.linear import read_aovs
from rayfarm_core.film.options import FORMATS, Output
from rayfarm_core.film.stored import Film, FilmInfo
from rayfarm_core.film.video import require_video_encoder, write_video

__all__ = [
    "FORMATS",
    "Film",
    "FilmInfo",
    "Output",
    "Rect",
    "encode_image",
    "read_aovs",
    "require_video_encoder",
    "write_image",
    "write_video",
]
