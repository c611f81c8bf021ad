"""Linear color spaces and the ACES view, from the optional OpenColorIO."""

import functools
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import InputError
from rayfarm_core.film.grading import RGB_TO_XYZ, chromatic_adaptation, inverse

REC709_ID = "lin_rec709_scene"  # The space of every film.
REC709_CHROMATICITIES: tuple[float, ...] = 0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329
# Built into the library. A fixed one, and not $OCIO, so that every machine gives the same colors.
_CONFIG = "studio-config-v4.0.0_aces-v2.0_ocio-v2.5"
_DISPLAY, _VIEW = "sRGB - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"
_ACES_SPACES = "lin_ap0_scene", "lin_ap1_scene"  # All others have D65 as their white.
_ACES_WHITE = 0.32168, 0.33767


class ColorSpace(NamedTuple):
    name: str
    interop_id: str  # As the Color Interop Forum names it.
    from_rec709: Floats
    chromaticities: tuple[float, ...]  # The x and y of red, green, blue and white.


def ocio_is_installed() -> bool:
    return find_spec("PyOpenColorIO") is not None


def require_ocio(what: str) -> None:
    if not ocio_is_installed():
        raise InputError(f"{what} needs OpenColorIO: pip install 'rayfarm[ocio]'")


def color_space(name: str) -> ColorSpace:
    """Look up a linear space by its name or an alias, in any letter case."""
    require_ocio("color_space")
    space = _config().getColorSpace(name) if name.isprintable() else None
    if not (space and space.getEncoding() == "scene-linear"):
        linear = [
            each for each in _config().getColorSpaces() if each.getEncoding() == "scene-linear"
        ]
        names = ", ".join(each.getName() for each in linear)
        raise InputError(f"color_space must be one of {names}, not {name[:100]!r}")
    primaries = np.eye(3, dtype=np.float32)
    _config().getProcessor(REC709_ID, space.getName()).getDefaultCPUProcessor().applyRGB(primaries)
    matrix, interop_id = primaries.T.astype(float), space.getInteropID()
    return ColorSpace(space.getName(), interop_id, matrix, _chromaticities(matrix, interop_id))


def aces_view(color: NDArray[np.float32]) -> NDArray[np.float32]:
    """The ACES 2.0 output transform for an sRGB display."""
    shown = np.array(color, np.float32, order="C")
    _view_processor().applyRGB(shown)
    return shown.clip(0, 1)


@functools.cache
def _config() -> Any:
    import PyOpenColorIO as ocio

    return ocio.Config.CreateFromBuiltinConfig(_CONFIG)


@functools.cache
def _view_processor() -> Any:
    import PyOpenColorIO as ocio

    view = ocio.DisplayViewTransform(REC709_ID, _DISPLAY, _VIEW)
    return _config().getProcessor(view).getDefaultCPUProcessor()


def _chromaticities(from_rec709: Floats, interop_id: str) -> tuple[float, ...]:
    """OpenColorIO knows only matrices, which it has adapted to Rec. 709's white."""
    to_xyz = deterministic_math.matmul(RGB_TO_XYZ, inverse(from_rec709))
    if interop_id in _ACES_SPACES:
        x, y = _ACES_WHITE
        d65, white = deterministic_math.dot(to_xyz, np.ones(3)), np.array([x, y, 1 - x - y]) / y
        to_xyz = deterministic_math.matmul(chromatic_adaptation(d65, white), to_xyz)
    colors = [*to_xyz.T.tolist(), deterministic_math.dot(to_xyz, np.ones(3)).tolist()]
    return tuple(round(each / (x + y + z), 5) + 0.0 for x, y, z in colors for each in (x, y))
