"""Converts non-physical lights to physical ones of the same apparent brightness."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion.materials import color
from rayfarm_core.resources import Mesh

BLACK_MATERIAL = {"type": "diffuse", "color": 0}
_LUMENS_PER_WATT = 683
_MAX_IRRADIANCE = 30  # About ten times the irradiance that gives full white.


def inverse_square_factor(
    builder: ModelBuilder, position: Floats, falloff: Sequence[float]
) -> float:
    """Return the factor that matches a 1 / (c + l d + q d^2) falloff at the scene's centre."""
    constant, linear, quadratic = falloff
    if not (constant or linear) and quadratic > 0:
        return 1 / quadratic
    distance = _typical_distance(builder, position)
    builder.warn(
        "lights that do not fall off with the square of the distance now do, and are as bright as"
        " before at the middle of the scene"
    )
    divisor = constant + (linear + quadratic * distance) * distance
    return distance * distance / (divisor if divisor > 0 else 1)


def spot_cone(cutoff: float, exponent: float) -> Json:
    """Fit a spot's angles to a cone of `cutoff` radians that dims as cos^`exponent`.

    The flux is kept. Over 2 pi, a spot's is (1 - inner) + (inner - outer) / 3, in cosines.
    """
    outer = float(deterministic_math.cos(min(max(cutoff, 1e-3), math.pi)))
    power = max(exponent, 0) + 1
    flux = (
        (1 - deterministic_math.power(max(outer, 0), power)) / power if exponent > 0 else 1 - outer
    )
    inner = min(1.5 * (1 - outer / 3 - flux), 1)
    outer = max(outer, 1 - 3 * flux)
    inner_angle, outer_angle = np.minimum(
        np.degrees(deterministic_math.acos([inner, outer])), 180
    ).tolist()
    return {"inner_angle": min(inner_angle, outer_angle), "outer_angle": max(outer_angle, 1e-3)}


def add_area_light(
    builder: ModelBuilder, shape: Mesh, to_model: Floats, radiance: Floats, names: Sequence[str]
) -> None:
    """Add an area light as an emissive mesh. `shape` is centred on the origin, facing -Z.

    These formats' area lights are invisible, so scenes often put an emissive mesh in the same
    place. If there is one, it takes the light's power and direction, and no mesh is added.
    """
    area = float(deterministic_math.length(_area_vectors(shape, to_model)).sum())
    for index, part in enumerate(builder.parts):
        emission = builder.materials[part.material].get("emission", 0)
        if not (part.mesh and part.authored and len(part.to_model) == 1 and np.any(emission)):
            continue
        vectors = _area_vectors(part.mesh, part.to_model[0])
        points = transforms.transform_points(part.to_model[0], part.mesh.positions)
        offset = deterministic_math.length(
            (points.min(axis=0) + points.max(axis=0)) / 2 - to_model[:3, 3]
        )
        mesh_area = float(deterministic_math.length(vectors).sum())
        if offset > math.sqrt(area) / 4 or not area / 4 < mesh_area < area * 4:
            continue
        backward = deterministic_math.dot(vectors, to_model[:3, 2]) > 0
        faces = np.where(backward[:, None], part.mesh.faces[:, ::-1], part.mesh.faces)
        emitter = {"emission": color(radiance * area / mesh_area), "double_sided": False}
        material = part.material
        if sum(other.material == material for other in builder.parts) > 1:
            material = builder.add_material(material, builder.materials[material]["material"])
        builder.materials[material] |= emitter
        mesh = builder.make_mesh(part.mesh.positions, faces)
        builder.parts[index] = replace(part, mesh=mesh, material=material)
        builder.warn(
            "an area light and an emissive mesh are in one place, so they became one light"
        )
        return
    builder.warn("its area lights can be seen, unlike in the program that it was made for")
    material = builder.add_material(names[-1], BLACK_MATERIAL, emission=color(radiance))
    builder.add_part(shape, material, to_model, names, authored=False)


def _area_vectors(mesh: Mesh, matrix: Floats) -> Floats:
    """Return each face's area times its front normal."""
    a, b, c = np.swapaxes(transforms.transform_points(matrix, mesh.positions)[mesh.faces], 0, 1)
    return deterministic_math.cross(b - a, c - a) * (
        0.5 if deterministic_math.determinant(matrix) >= 0 else -0.5
    )


def irradiance_at_center(builder: ModelBuilder) -> float:
    """Return the brightest light's irradiance at the scene's centre. Pi gives full white."""
    brightest = 0.0
    for light in builder.lights:
        distance = (
            _typical_distance(builder, np.array(light["position"])) if "position" in light else 1
        )
        brightest = max(brightest, max(light[strength_key(light)]) / (distance * distance))
    return brightest


def scale_lights(builder: ModelBuilder, factor: float) -> None:
    for light in builder.lights:
        light[strength_key(light)] = [value * factor for value in light[strength_key(light)]]
    outcome = "white" if factor < 1 else "black"
    builder.warn(
        f"its lights would leave the picture {outcome}, so they were scaled by {factor:.3g}"
    )


def normalize_exposure(builder: ModelBuilder) -> None:
    """Scale down lights given in real lux or watts to the range of viewers, where 3 is bright."""
    irradiance = irradiance_at_center(builder)
    if irradiance > _MAX_IRRADIANCE:
        is_photometric = 0.5 <= irradiance / _LUMENS_PER_WATT <= _MAX_IRRADIANCE
        scale_lights(builder, 1 / _LUMENS_PER_WATT if is_photometric else math.pi / irradiance)


def _typical_distance(builder: ModelBuilder, position: Floats) -> float:
    """Estimate the distance from a light to the surfaces that it lights."""
    center, radius = builder.bounding_sphere
    return max(float(deterministic_math.length(position - center)), radius / 2)


def strength_key(light: Json) -> str:
    return "irradiance" if light["type"] == "directional" else "intensity"
