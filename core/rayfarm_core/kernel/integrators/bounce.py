"""The steps of a bounce that paths from the camera and from the lights have in common."""

from typing import Any

from .. import materials
from ..compiler.jit import inline, outline
from ..materials.interface import Response, Scatter, weighted
from ..math.functions import exp3
from ..math.lanes import Floats, Mask, Vec3
from ..math.memory import Ptr, load, store
from ..math.simd import any_true, clamp, spread, where
from ..math.structs import append
from ..math.vec import largest, mean
from ..sampling.sobol import draw_plain, mix
from ..sampling.warps import INVERSE_PI, cosine_hemisphere, in_cone, sphere_by_rejection
from ..scene import BY_COIN, BY_COSINE, BY_CYLINDER, BY_MAX_COLOR, BY_THROUGHPUT
from ..surfaces.looks import SMOOTH, TRANSMITS, look_reader
from ..surfaces.surface import Surface
from .wave import CHOICE_PAIR, SCATTER_PAIR, draw

LEAST_SURVIVAL = 0.05  # A black surface may still have a highlight, which must not be lost.

_read_absorption = look_reader("absorption")


@inline
def absorbed(scene: Ptr, path: Any, surface: Surface, distance: Floats) -> Vec3:
    """The path's throughput at the end of its leg, by Beer's law."""
    if not scene.has_absorption:
        return path.throughput
    own = _read_absorption(surface.found)
    absorption = where((surface.cos_front < 0) & (largest(own) > 0), own, path.absorption)
    return path.throughput * exp3(absorption * -distance)


@inline
def absorption_beyond(scene: Ptr, path: Any, surface: Surface, crosses: Mask) -> Vec3:
    if not scene.has_absorption:
        return path.absorption
    beyond = where(surface.cos_front > 0, _read_absorption(surface.found), 0.0)
    is_solid = (surface.look.ior != 1) | (largest(_read_absorption(surface.found)) > 0)
    return where(crosses & is_solid, beyond, path.absorption)


@inline
def draw_numbers(scene: Ptr, path: Any, gambles: Mask) -> Any:
    """Two numbers for the direction, one for the lobe and one for the roulette."""
    lobe = coin = spread(0.0)
    if not scene.is_all_diffuse or any_true(gambles):
        lobe, coin = draw(path, CHOICE_PAIR)
    return *draw(path, SCATTER_PAIR), lobe, coin


@inline
def blind_pdf(method: int, surface: Surface, wi: Vec3) -> Floats:
    """The density of `blind_scatter`."""
    pdf = abs(wi.z) * INVERSE_PI if method == BY_COSINE else spread(0.5 * INVERSE_PI)
    pdf *= 1 - surface.look.specular_chance
    return where((surface.look.flags & TRANSMITS) != 0, 0.5 * pdf, where(wi.z > 0, pdf, 0))


@outline
def blind_scatter(scene: Ptr, path: Any, surface: Surface, numbers: Any, drawn: Scatter) -> Scatter:
    """Draw without regard to the material, unless that has drawn a perfectly specular direction."""
    method, (u, v, lobe, _) = scene.settings.direction_sampling, numbers
    if method == BY_COSINE:
        wi = cosine_hemisphere(u, v)
    elif method == BY_CYLINDER:
        wi = in_cone(spread(1.0), u, v)
    else:
        wi = sphere_by_rejection(u, v, mix(path.key + path.bounces), path.sample)
    below = ((surface.look.flags & TRANSMITS) != 0) & (lobe < 0.5)
    wi = Vec3(wi.x, wi.y, where(below, -abs(wi.z), abs(wi.z)))
    response = materials.evaluate(scene, surface, wi)
    response = Response(response.value, response.diffuse, blind_pdf(method, surface, wi))
    blind = weighted(wi, response, (surface.look.flags & SMOOTH) != 0)
    return where(lobe < surface.look.specular_chance, drawn, blind)


@inline
def split_matte(path: Any, scatter: Scatter) -> tuple[Mask, Vec3]:
    """Decide at random whether a bounce counts as diffuse, and return that part of its weight."""
    share = mean(scatter.diffuse) / mean(scatter.weight)
    is_matte = draw_plain(path.key, path.sample, path.bounces + 0x10000) < share
    rest = max(scatter.weight - scatter.diffuse, 0) / (1 - share)
    return is_matte, where(is_matte, scatter.diffuse / share, where(share < 1, rest, 0.0))


@inline
def survival(scene: Ptr, surface: Surface, worth: Floats) -> Floats:
    """The chance that a path goes on, given what it is worth beside a fresh one."""
    kind, most = scene.settings.roulette, scene.settings.most_survival
    if kind == BY_THROUGHPUT:
        return min(worth, most)
    if kind == BY_COIN:
        return spread(most)
    color = materials.albedo(scene, surface)
    return clamp(largest(color) if kind == BY_MAX_COLOR else mean(color), LEAST_SURVIVAL, most)


@inline
def go_on(wave: Ptr, wanted: Mask, path: Any, ray: Any) -> None:
    """Add paths to the next wave. Both are tuples of all the fields."""
    side = 1 - wave.side
    append(wave.paths[side], wave.survivors, wanted, path)
    wave.survivors = append(wave.rays[side], wave.survivors, wanted, ray)
    oldest = load(wave.oldest, 0)
    store(wave.oldest, 0, where(wanted, min(oldest, path[0]), oldest))
