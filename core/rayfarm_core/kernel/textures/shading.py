"""Run the texture programs of a batch of hits: choose each mix's side, then inputs and bump."""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import Ptr, floats_at
from ..backend.simd import any_true, fma, lane, lowest_bit, sqrt, to_bits, where
from ..math.vec import broadcast3, dot, normalize_or, orthonormal_basis
from ..sampling.sobol import hash32, to_unit
from ..shapes.ray import hash_ray
from ..shapes.triangle import HitGeometry
from .coordinates import (
    Coordinates,
    coordinate_derivatives,
    corner_uv_rows,
    hit_coordinates,
    moved_by,
)
from .program import next_shader, read_programs, run_program

_MIX_SALT = 0x51ED270B  # The alpha test hashes the same ray and primitive.


@noinline
def choose_mix_sides(scene: Ptr, data: Ptr, ray: Any, hit: Any, geometry: HitGeometry) -> None:
    """Point the HIT_DATA of each mix to one side, by a hash of the ray and the primitive.

    So the choice needs no state, and is the same in every integrator and for shadow rays.
    """
    indices = read_programs(data)
    pending = indices >= scene.first_mix_programs
    if not any_true(pending):
        return
    at = hit_coordinates(scene, hit, geometry, corner_uv_rows(scene, data, hit, pending))
    key = hash32(hash_ray(ray) ^ _MIX_SALT) + hit.primitive
    while any_true(pending):
        programs, wanted = next_shader(scene, indices, pending)
        key = where(wanted, hash32(key + _MIX_SALT), key)
        is_second = to_unit(key) < run_program(scene, programs.choice, at, wanted).x
        bits, second_bits = to_bits(wanted), to_bits(is_second)
        while bits:
            slot = lowest_bit(bits)
            side = scene.shaders[programs.sides[second_bits >> slot & 1]]
            data[slot].shader, data[slot].parameters = side, side.parameters
            bits &= bits - 1
        indices = read_programs(data)
        pending = indices >= scene.first_mix_programs


@inline
def _multiply_input(data: Ptr, program: Ptr, color: Vec3, wanted: Mask) -> None:
    bits = to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        target = floats_at(data[slot].shader, 0) + program.target_offset
        for channel in range(program.channels):
            target[channel] = min(target[channel] * lane(color[channel], slot), program.max_value)
        bits &= bits - 1


@inline
def _length(a: Vec3) -> Floats:
    return sqrt(dot(a, a))


@noinline
def _slope(scene: Ptr, programs: Ptr, at: Coordinates, along: Coordinates, wanted: Mask) -> Floats:
    """A central difference, over about one texel or its like in the finest pattern."""
    lengths = Vec3(_length(along[0]), _length(along[1]), _length(along[2]))
    steps = max(dot(lengths, programs.bump_steps), 1e-20)
    ahead = run_program(scene, programs.bump, moved_by(at, along, 0.5 / steps), wanted).x
    behind = run_program(scene, programs.bump, moved_by(at, along, -0.5 / steps), wanted).x
    return (ahead - behind) * steps * programs.bump_height


@noinline
def apply_programs(scene: Ptr, data: Ptr, hit: Any, geometry: HitGeometry) -> Vec3:
    """Multiply inputs in the private shaders by their programs. Return the gradient of the bump."""
    indices, gradient = read_programs(data), broadcast3(0.0)
    pending = (indices >= 0) & (indices < scene.first_opacity_programs)
    if not any_true(pending):
        return gradient
    uv_rows = corner_uv_rows(scene, data, hit, pending)
    at = hit_coordinates(scene, hit, geometry, uv_rows)
    while any_true(pending):
        programs, wanted = next_shader(scene, indices, pending)
        for index in range(programs.input_count):
            program = scene.input_programs[programs.first_input + index]
            _multiply_input(data, program, run_program(scene, program, at, wanted), wanted)
        for axis in range(2 if programs.bump.node_count else 0):
            tangent = orthonormal_basis(geometry.normal)[axis]
            along = coordinate_derivatives(scene, data, hit, geometry.position, uv_rows, tangent)
            slope = _slope(scene, programs, at, along, wanted)
            gradient = where(wanted, fma(tangent, slope, gradient), gradient)
        pending &= ~wanted
    return gradient


@inline
def bumped_normal(normal: Vec3, smooth_normal: Vec3, gradient: Vec3) -> Vec3:
    """Add a bump's slopes to those that a normal map gave `normal` (Mikkelsen 2020)."""
    slopes = gradient - smooth_normal * dot(gradient, smooth_normal)
    bumped = normalize_or(normal - slopes * dot(normal, smooth_normal), normal)
    square = dot(gradient, gradient)
    return where((square > 0) & (square < 1e36), bumped, normal)
