"""Rewords the renderer's warnings for artists, who know neither the JSON nor the exported files."""

import re
from collections.abc import Iterable

_FILE = r"files/(?:(\w*)-)?[0-9a-f]{20}(?:_#+|_\d+)?\.\w+"
# What Cycles does too, or what the file's own settings asked for.
_AS_IN_CYCLES = re.compile(
    r"degenerate face|`render\.integrator\.caustics` is false|`invisible` and"
    r"|nothing moves; set its `clip`"  # Under motion blur, even a still mesh is given a clip.
)
_REPLACEMENTS = (
    (rf'(?<=") \({_FILE}\)', ""),
    (_FILE, r'"\1"'),
    (r'^materials(?:\.([^:]+)|\["(.*?)"\]): ', r'material "\1\2": '),
    (
        r'so give its material "transparent_shadows".*`thin` sheet',
        "so to let the light through, clear the object's Visibility > Ray Visibility > Shadow",
    ),
    (r'give its material "roughness": 0', "set its Roughness to 0"),
    (r"a frame with media", "a frame with volumes"),
    (r"add `lights`[^\[]*", "add a light, a world or an emissive material"),
    (r"`visible\.camera` is false", "Ray Visibility > Camera is off"),
    (r"`near` or beyond its `far`", "Clip Start or beyond its Clip End"),
    (r"`render\.crop`", "the render region"),
    (r"`interior`", "volume"),
    (r"`opacity`", "Alpha"),
    (r'; [^;]*?\{"type": "\w+"\}[^\[]*', ""),
)


def in_blender_terms(warnings: Iterable[str]) -> list[str]:
    return [_reworded(warning) for warning in warnings if not _AS_IN_CYCLES.search(warning)]


def _reworded(warning: str) -> str:
    for pattern, replacement in _REPLACEMENTS:
        warning = re.sub(pattern, replacement, warning)
    return warning
