"""Texture programs: expressions in postfix order, which a stack machine evaluates in lanes.

It works as Cycles' shader virtual machine does. All the lanes run one program, and every value is a
color; a number is its first channel.
"""

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Ints, Mask, Vec3
from ..backend.memory import VEC3, Ptr, load, stack_array, store
from ..backend.simd import broadcast, clamp, iota, lane, lowest_bit, to_bits, where
from ..math.vec import ONE, broadcast3, lerp, transform_vector
from .attributes import FacePoint
from .coordinates import FIRST_UV, SECOND_UV, Coordinates, face_coordinates
from .image import ALL_COLORS, lookup_image, tile_at
from .patterns import checker, fractal_noise, ramp
from .shader import shader_reader

# Operations. These push a value,
CONSTANT, COORDINATE, CHECKER, NOISE, IMAGE = range(5)
RAMP, SATURATE, THRESHOLD = range(5, 8)  # these replace the top one,
MULTIPLY, DIVIDE, MIX = range(8, 11)  # and these combine the top two or, for MIX, three.

TEXTURE_NODE = np.dtype(
    [
        ("operation", "i4"),
        ("source", "i4"),  # Which of the Coordinates it reads.
        ("matrix", VEC3, 3),  # Columns.
        ("offset", VEC3),
        ("color", VEC3),  # A constant, an image's scale, or a threshold.
        ("index", "i4"),  # An image's TEXTURE, a ramp's first stop, or a noise's seed.
        ("count", "i4"),  # Of stops or octaves.
        ("interpolation", "i4"),
        ("gain", "f4"),
        ("lacunarity", "f4"),
    ]
)
PROGRAM = np.dtype(
    [
        ("first_node", "i4"),
        ("node_count", "i4"),  # 0 if there is no program.
        ("target_offset", "i4"),  # Of the parameter that it multiplies.
        ("channels", "i4"),  # That the parameter has.
        ("max_value", "f4"),
    ]
)
SHADER_PROGRAMS = np.dtype(
    [
        ("first_input", "i4"),  # In `scene.input_programs`: those for parameters and emission.
        ("input_count", "i4"),
        ("opacity", PROGRAM),
        ("emission", PROGRAM),  # For light sampling.
        ("bump", PROGRAM),
        ("bump_height", "f4"),  # In render space.
        ("bump_steps", VEC3),  # Finite differences in a unit of each of the Coordinates.
        ("choice", PROGRAM),  # For a mix: the probability of its second side.
        ("sides", "i4", 2),  # A mix's shaders.
    ]
)

MAX_STACK_DEPTH = 80
_stack = stack_array("f4", MAX_STACK_DEPTH * 3 * WIDTH)
read_programs = shader_reader("programs")


@inline
def next_shader(scene: Ptr, indices: Ints, pending: Mask) -> tuple[Ptr, Mask]:
    """Return the SHADER_PROGRAMS of the first pending lane, and the lanes that share them."""
    index = lane(indices, lowest_bit(to_bits(pending)))
    return scene.shader_programs[index], pending & (indices == index)


@inline
def _stacked(stack: Ptr, level: int) -> Vec3:
    at = stack + level * 3 * WIDTH
    return Vec3(load(at, 0), load(at, WIDTH), load(at, 2 * WIDTH))


@inline
def _image(scene: Ptr, node: Ptr, uv: Vec3, wanted: Mask) -> Vec3:
    texture, colors, bits = scene.textures[node.index], broadcast3(0.0), to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        u, v = lane(uv.x, slot), lane(uv.y, slot)
        texel = lookup_image(tile_at(scene, texture, u, v), u, v)
        color = Vec3(lane(texel, 0), lane(texel, 1), lane(texel, 2))
        if texture.channel != ALL_COLORS:
            value = min(lane(texel, texture.channel), ONE)
            color = Vec3(value, value, value)
        colors = where(iota() == slot, color, colors)
        bits &= bits - 1
    return colors * node.color


@inline
def _leaf(scene: Ptr, node: Ptr, at: Coordinates, wanted: Mask) -> Vec3:
    if node.operation == CONSTANT:
        return broadcast(node.color)
    point = at.object_position
    if node.source == FIRST_UV:
        point = at.first_uv
    elif node.source == SECOND_UV:
        point = at.second_uv
    if node.operation == IMAGE:
        return _image(scene, node, point, wanted)
    point = transform_vector(node.matrix, point) + node.offset
    if node.operation == CHECKER:
        return broadcast3(checker(point))
    if node.operation == NOISE:
        return broadcast3(fractal_noise(point, node.index, node.count, node.gain, node.lacunarity))
    return point


@noinline
def run_program(scene: Ptr, program: Ptr, at: Coordinates, wanted: Mask) -> Vec3:
    stack, depth, top = _stack(), 0, broadcast3(0.0)
    for index in range(program.node_count):
        node = scene.texture_nodes[program.first_node + index]
        if node.operation < RAMP:
            level = stack + depth * 3 * WIDTH
            store(level, 0, top.x)
            store(level, WIDTH, top.y)
            store(level, 2 * WIDTH, top.z)
            top, depth = _leaf(scene, node, at, wanted), depth + 1
        elif node.operation == RAMP:
            top = ramp(top.x, scene.ramp_stops + node.index, node.count, node.interpolation)
        elif node.operation == SATURATE:
            top = clamp(top, 0, 1)
        elif node.operation == THRESHOLD:
            top = broadcast3(where(top.x >= node.color.x, 1.0, 0.0))
        elif node.operation == MULTIPLY:
            top, depth = _stacked(stack, depth - 1) * top, depth - 1
        elif node.operation == DIVIDE:
            top, depth = where(top.x > 0, _stacked(stack, depth - 1) / top, 0.0), depth - 1
        else:
            a, b = _stacked(stack, depth - 2), _stacked(stack, depth - 1)
            top, depth = lerp(a, b, clamp(top.x, 0, 1)), depth - 2
    return top


@noinline
def run_program_at(scene: Ptr, program: Ptr, point: FacePoint) -> Vec3:
    """Evaluate a program at one point of a triangle."""
    color = run_program(scene, program, face_coordinates(scene, point), iota() == 0)
    return Vec3(lane(color.x, 0), lane(color.y, 0), lane(color.z, 0))
