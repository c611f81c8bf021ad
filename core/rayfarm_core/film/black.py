"""Warns of a finished film that is black all over."""

from rayfarm_core.film.stored import Film

_MAX_BLACK = 1.5e-4  # The radiance that rounds to 0 in an 8-bit sRGB image.


def black_film_warning(film: Film, cause: str) -> str | None:
    """Return a warning if the film shows as black. `cause` is the likely reason for no light."""
    exposure = film.info.exposure
    limit = 0 if exposure == "auto" else _MAX_BLACK / 2**exposure
    brightest = 0.0
    for stride in 16, 1:  # A sparse first pass settles nearly every film.
        for strip in film.strips(stride):
            brightest = max(brightest, float(strip["color"].max()))
            if brightest > limit:
                return None
    if brightest:
        cause = 'its light is too dim to show; raise the lights, or set `render.exposure` to "auto"'
    return f"a frame came out black: {cause}"
