"""Selects, shuffles, conversions and mask operations. Most take lanes of any width."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline
from .lanes import (
    INTS,
    WIDTH,
    Floats,
    Lanes,
    Mask,
    assemble,
    common_type,
    flatten,
    is_vec3,
    lanewise,
    llvm_function,
    shuffle,
    vec3_of,
)
from .target import HAS_AVX2, HAS_AVX512


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return (common_type(a, b, c) or types.float32)(a, b, c), lanewise(llvm_function("fma"))


@intrinsic
def copysign(typing: Any, size: Any, sign: Any) -> Any:
    return common_type(size, sign)(size, sign), lanewise(llvm_function("copysign"))


def _unary(name: str) -> Callable[..., Any]:
    def define(typing: Any, x: Any) -> Any:
        return (common_type(x) or types.float32)(x), lanewise(llvm_function(name))

    define.__name__ = name
    return intrinsic(define)


sqrt, floor, reverse_bits = _unary("sqrt"), _unary("floor"), _unary("bitreverse")


def _conversion(name: str, instruction: Callable[..., Any], scalar: types.Type) -> Any:
    def define(typing: Any, x: Any) -> Any:
        result = x.of(scalar) if isinstance(x, Lanes) else scalar
        return result(x), lambda c, b, _, args: instruction(b, *args, c.get_value_type(result))

    define.__name__ = name
    return intrinsic(define)


# Bit casts. Floats that are not negative keep their order as integers.
as_ints = _conversion("as_ints", ir.IRBuilder.bitcast, types.int32)
as_floats = _conversion("as_floats", ir.IRBuilder.bitcast, types.float32)
# Numeric conversions. `to_ints` rounds toward zero, and must be given a number that fits.
to_ints = _conversion("to_ints", ir.IRBuilder.fptosi, types.int32)
to_floats = _conversion("to_floats", ir.IRBuilder.sitofp, types.float32)


def _in_lanes(kind: Any, width: int) -> Any:
    if is_vec3(kind):
        return vec3_of(Lanes(types.float32, width))
    if isinstance(kind, types.Boolean):
        return Lanes(types.boolean, width)
    if isinstance(kind, types.Number):
        return Lanes(types.float32 if isinstance(kind, types.Float) else types.int32, width)
    return kind


def _convert_first(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vectors = flatten(context, builder, args[0], signature.args[0], signature.return_type)
    return assemble(context, builder, signature.return_type, vectors)


@intrinsic
def broadcast(typing: Any, value: Any) -> Any:
    """Copy a number, a truth value or a Vec3 to each of WIDTH lanes."""
    return _in_lanes(value, WIDTH)(value), _convert_first


@intrinsic(prefer_literal=True)
def broadcast_n(typing: Any, value: Any, width: Any) -> Any:
    return _in_lanes(value, width.literal_value)(value, width), _convert_first


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Pick lane by lane between numbers, lanes, or tuples of them."""
    result = common_type(chosen, otherwise) or chosen
    result = _in_lanes(result, mask.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        firsts = flatten(context, builder, args[1], chosen, result)
        seconds = flatten(context, builder, args[2], otherwise, result)
        picks = (builder.select(args[0], *pair) for pair in zip(firsts, seconds, strict=True))
        return assemble(context, builder, result, picks)

    return result(mask, chosen, otherwise), emit


def _counting(kind: Lanes) -> Callable[..., Any]:
    return lambda context, *_: context.get_value_type(kind)(list(range(kind.width)))


@intrinsic
def iota(typing: Any) -> Any:
    return INTS(), _counting(INTS)


@intrinsic
def iota_like(typing: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on, for lanes of any width."""
    return lanes.of(types.int32)(lanes), _counting(lanes.of(types.int32))


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    return lanes.scalar(lanes, index), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic(prefer_literal=True)
def slice_lanes(typing: Any, lanes: Any, first: Any, width: Any) -> Any:
    """`lanes[first : first + width]`, for constant bounds."""
    sources = list(range(first.literal_value, first.literal_value + width.literal_value))
    result = Lanes(lanes.scalar, len(sources))
    return result(lanes, first, width), lambda _, b, __, a: shuffle(b, a[0], a[0], sources)


@intrinsic
def concat(typing: Any, first: Any, second: Any) -> Any:
    """Join two values into lanes of twice the width."""
    sources = list(range(2 * first.width))
    result = Lanes(first.scalar, len(sources))
    return result(first, first), lambda _, builder, __, args: shuffle(
        builder, args[0], args[1], sources
    )


_X86_PERMUTES = {8: HAS_AVX2 and "avx2.permd", 16: HAS_AVX512 and "avx512.permvar.si.512"}


@intrinsic
def permute(typing: Any, lanes: Any, sources: Any) -> Any:
    """Lane i of the result is lane `sources[i]`, which must exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if name := _X86_PERMUTES.get(lanes.width):
            ints = args[1].type
            kind = ir.FunctionType(ints, [ints, ints])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
            moved = builder.call(function, [builder.bitcast(args[0], ints), args[1]])
            return builder.bitcast(moved, args[0].type)
        result = args[0]
        for index in map(cgutils.int32_t, range(lanes.width)):
            value = builder.extract_element(args[0], builder.extract_element(args[1], index))
            result = builder.insert_element(result, value, index)
        return result

    return lanes(lanes, sources), emit


@intrinsic(prefer_literal=True)
def swap_lanes(typing: Any, lanes: Any, distance: Any) -> Any:
    """Lane i of the result is lane `i ^ distance`, for a constant distance."""
    sources = [index ^ distance.literal_value for index in range(lanes.width)]
    return lanes(lanes, distance), lambda _, b, __, args: shuffle(b, args[0], args[0], sources)


_SET_LANES = bytes(
    slot for mask in range(256) for slot in sorted(range(8), key=lambda at: not mask >> at & 1)
)


@intrinsic
def set_lanes_first(typing: Any, mask: Any) -> Any:
    """List the indices of the set lanes of a mask of eight, followed by those of the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = context.insert_const_bytes(builder.module, _SET_LANES, "set_lanes")
        bits = builder.zext(builder.bitcast(args[0], ir.IntType(8)), cgutils.intp_t)
        address = builder.gep(table, [builder.mul(bits, bits.type(8))])
        row = builder.load(address, typ=ir.VectorType(ir.IntType(8), 8), align=1)
        return builder.zext(row, ir.VectorType(cgutils.int32_t, 8))

    return mask.of(types.int32)(mask), emit


@intrinsic
def _compress(typing: Any, mask: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        anything = ir.Constant(args[1].type, ir.Undefined)
        return llvm_function("experimental.vector.compress")(builder, args[1], args[0], anything)

    return lanes(mask, lanes), emit


@inline
def _compress_by_table(mask: Mask, lanes: Any) -> Any:
    return permute(lanes, set_lanes_first(mask))


# Moves the masked lanes to the front; the rest are undefined. Only AVX-512 has an instruction.
compress = _compress if HAS_AVX512 else _compress_by_table


@intrinsic
def to_bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, with the first lane in its lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.width)), cgutils.intp_t)

    return types.intp(mask), emit


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.intp(types.intp), lambda _, builder, __, args: builder.ctpop(*args)


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The index of the lowest set bit; 64 if none is set."""
    return types.intp(types.intp), lambda _, b, __, args: b.cttz(*args, cgutils.false_bit)


@inline
def any_true(mask: Mask) -> bool:
    return to_bits(mask) != 0


@inline
def clamp(x: Floats, low: Floats, high: Floats) -> Floats:
    """NaN becomes `low`."""
    return min(max(x, low), high)
