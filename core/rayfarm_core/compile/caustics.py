"""Decide whether a scene gets caustic photons, and list the lights that send them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.caustics import caustics_obstacle
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.caustics.layout import AIM_PAIR, CAUSTIC_PHOTON, EMPTY_KEY, GRID_CELL
from rayfarm_core.kernel.lights.interface import HIDDEN_FROM_PATHS, Reach
from rayfarm_core.kernel.sampling.discrete import make_cdf, pad_cdf
from rayfarm_core.kernel.textures.shader import CASTS_CAUSTICS

from .casters import find_targets
from .environment_sun import find_sun
from .lights import LightTable, by_type
from .render_space import RenderSpace
from .shaders import ShaderTable
from .struct import Array, KernelStruct

_MAX_SOLID_ANGLE = 0.02  # Under "auto". Paths hit a larger light often enough.
# Times a light's solid angle and the BSDF's value, about the pdf of path tracing over merging's.
_PDF_RATIO_SCALE = 8
_FAR = 1e9  # In render space.
_MAX_SOURCES = 32
_SPHERE_MARGIN = 1.15  # Keeps a light that shines on a target away from where its rays leave.
_MIN_DISTANCE_SHARE = 0.15


class CausticSources(NamedTuple):
    aim: dict[str, Any]  # The fields of AIM that no prepass changes.
    light_sizes: Array  # As in CAUSTICS.
    min_distance: float  # Nearer to the camera than this, the grid's cells shrink no further.


def build_caustics(
    scene: KernelStruct,
    world: World,
    instance_sets: Sequence[InstanceSet],
    shaders: ShaderTable,
    lights: LightTable,
    space: RenderSpace,
    cache: Cache,
    *,
    compensated: bool,
) -> CausticSources | None:
    """Until it gets a prepass's photons, the scene is path traced as if it had none."""
    casters = [each for each in instance_sets if shaders.has(each.shader, CASTS_CAUSTICS)]
    if not casters or caustics_obstacle(world) or scene["has_volumes"]:
        return None
    camera = scene["camera"]["position"].astype(float)
    targets = find_targets(casters, camera, space, cache)
    centers = (targets["low"].astype(float) + targets["high"]) / 2
    radii = deterministic_math.length(targets["high"] - centers)
    sun, powers = find_sun(world, compensated, cache), lights.power(space.radius)
    places, solid_angles = _appearances(lights, centers, radii, camera)
    solid_angles[-1], places[-1] = sun.solid_angle, sun.direction * _FAR

    limit = _MAX_SOLID_ANGLE if vars(world.render.integrator)["caustics"] == "auto" else math.inf
    is_seen = lights.records["flags"] & HIDDEN_FROM_PATHS == 0
    chosen = np.flatnonzero((powers > 0) & is_seen & (solid_angles < limit))
    if not len(chosen):
        return None
    sizes = np.full(len(powers), np.inf, np.float32)
    scaled = solid_angles[chosen] * _PDF_RATIO_SCALE
    sizes[chosen] = np.where(scaled > 1e-12, np.ldexp(0.5, np.frexp(scaled)[1]), 0)
    empty = {"cells": np.array([(EMPTY_KEY, 0, 0, 0)], GRID_CELL), "shift": 31}
    grid = empty | {"photons": np.zeros(1, CAUSTIC_PHOTON)}
    caustics = {"grid": grid, "light_sizes": np.full_like(sizes, np.inf)}
    scene.set(has_caustics=True, caustics=caustics | {"environment_threshold": sun.threshold})

    starts = np.flatnonzero(np.diff(lights.owner[chosen], prepend=-1))
    starts = starts[:: -(-len(starts) // _MAX_SOURCES)]
    counts = np.diff(starts, append=len(chosen))
    shares = powers[chosen] / np.repeat(np.add.reduceat(powers[chosen], starts), counts)
    pairs = np.zeros((len(starts), len(targets)), AIM_PAIR)
    pairs["center"], pairs["radius"] = centers, radii * _SPHERE_MARGIN
    axes = deterministic_math.unit(centers - places[chosen[starts], None])
    pairs["axis"] = np.where(axes.any(axis=-1, keepdims=True), axes, (0, 0, 1))
    pairs["target"] = np.arange(len(targets))
    pairs["first"], pairs["end"] = starts[:, None], (starts + counts)[:, None]
    aim = {"pairs": pairs.ravel(), "targets": targets, "target_count": len(targets)}
    aim |= {"lights": chosen.astype(np.int32), "light_count": len(chosen)}
    nearest = np.maximum(deterministic_math.length(centers - camera), radii).min()
    aim |= {"light_cdf": pad_cdf(make_cdf(shares))}
    return CausticSources(aim, sizes, _MIN_DISTANCE_SHARE * float(nearest))


def _appearances(
    lights: LightTable, centers: Array, radii: Array, camera: Array
) -> tuple[Array, Array]:
    """Return each light's place, and its whole object's solid angle from a typical receiver."""
    places, solid_angles = lights.records["position"].astype(float), np.zeros(len(lights.records))
    for light_type, rows, records in by_type(lights.records):
        if light_type.reach == Reach.DISTANT:
            places[rows] = records["toward_light"] * _FAR
            if light_type.intersect:
                solid_angles[rows] = 2 * math.pi * records["one_minus_cos_max"]
        elif light_type.bounds:
            bounds = light_type.bounds(records)
            radius = (bounds.high - bounds.low)[:, 0].astype(float) / 2
            area = bounds.intensity if light_type.area else math.pi * radius * radius
            past_target = (deterministic_math.length(places[rows, None] - centers) + radii).min(
                axis=1
            )
            distance = np.maximum(past_target, deterministic_math.length(places[rows] - camera) / 2)
            solid_angles[rows] = area / (distance * distance)
    return places, np.bincount(lights.owner, solid_angles)[lights.owner]
