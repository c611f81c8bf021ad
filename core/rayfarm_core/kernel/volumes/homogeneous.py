"""Free flight through a homogeneous medium, in closed form.

A channel is chosen by its share of the throughput, and weighted against the other two. That is the
balance heuristic over whole paths (Chiang, Kutz and Burley 2016; Miller et al. 2019).
"""

from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.simd import clamp, fma, where
from ..math.functions import exp3, log
from ..math.vec import total

_SERIES_BELOW = 0.03  # Under this, subtracting from 1 would cancel most of the digits.


class Flight(NamedTuple):
    """How a path fares along a segment."""

    scatters: Mask
    distance: Floats  # To where it scatters.
    throughput: Vec3  # There, or else at the segment's end.
    emitted: Vec3  # The radiance that it has gathered.


@inline
def _mean_transmittance(depth: Floats, transmittance: Floats) -> Floats:
    series = fma(depth, fma(depth, fma(depth, -1 / 24, 1 / 6), -0.5), 1)
    return where(depth < _SERIES_BELOW, series, (1 - transmittance) / depth)


@inline
def integrate_transmittance(extinction: Vec3, length: Floats) -> tuple[Vec3, Vec3]:
    """Return the transmittance over a length, and its integral along that length."""
    depth = extinction * length
    end = exp3(-depth)
    x, y = _mean_transmittance(depth.x, end.x), _mean_transmittance(depth.y, end.y)
    return end, Vec3(x, y, _mean_transmittance(depth.z, end.z)) * length


@inline
def choose_channel(weights: Vec3, scaled_u: Floats, values: Vec3) -> Floats:
    """Pick one of `values`. `scaled_u` is uniform from 0 to the sum of the weights."""
    return where(
        scaled_u < weights.x, values.x, where(scaled_u < weights.x + weights.y, values.y, values.z)
    )


@inline
def sample_truncated(extinction: Floats, integral: Floats, u: Floats) -> Floats:
    """Sample a distance in proportion to its transmittance, whose integral is given."""
    x = u * integral * extinction
    series = fma(x, fma(x, fma(x, 0.25, 1 / 3), 0.5), 1)
    return u * integral * where(x < _SERIES_BELOW, series, -log(max(1 - x, 2.0**-24)) / x)


@inline
def sample_homogeneous(
    volume: Any, scattering: Vec3, length: Floats, throughput: Vec3, u: Floats, v: Floats
) -> Flight:
    """Scatter or pass, each in proportion to what it carries. Absorption only dims the path."""
    transmittance, integral = integrate_transmittance(volume.extinction, length)
    source, passed = throughput * scattering, throughput * transmittance
    scattered = source * integral
    both = total(scattered) + total(passed)
    scatters = u * both < total(scattered)
    extinction = choose_channel(scattered, u * both, volume.extinction)
    distance = sample_truncated(extinction, choose_channel(scattered, u * both, integral), v)
    distance = clamp(distance, 0, length)
    carried = where(scatters, source * exp3(volume.extinction * -distance), passed)
    return Flight(
        scatters=scatters,
        distance=distance,
        throughput=carried * (both / max(total(carried), 1e-36)),
        emitted=throughput * volume.emission * integral,
    )
