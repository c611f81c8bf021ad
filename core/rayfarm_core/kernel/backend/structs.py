"""Move WIDTH structs at a time between memory and lanes, by transposing their words.

In lanes, a struct is a named tuple with the same fields, less a final `padding`. Every number in it
is 32 bits wide; an address is carried as two such words.
"""

import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline
from .lanes import FLOATS, INTS, MASK, WIDTH, Ints, Mask, assemble, flatten, shuffle, vec3_of
from .memory import VEC3, Ptr, item_address, store
from .simd import any_true, compress, count_bits, lane, to_bits

WORD = 4  # Bytes.
BLOCK = 8  # Words that are transposed together. Sixteen lanes are two such squares, side by side.
COLUMN = ir.VectorType(ir.FloatType(), WIDTH)
# The three rounds of an 8 x 8 transpose, each one x86 instruction a row: how far apart the rows
# of a pair are, and which of their 16 words go to the first and to the second.
ROUNDS = [
    (1, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    (2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
    (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
]


@functools.cache
def lanes_struct(dtype: np.dtype[Any]) -> Any:
    """The named tuple that holds a struct in lanes. Structs can only be written from one."""
    names = dtype.names or ()
    return collections.namedtuple("Struct", names[:-1] if names[-1] == "padding" else names)


@functools.cache
def in_lanes(dtype: np.dtype[Any]) -> types.Type:
    if dtype == VEC3:
        return vec3_of(FLOATS)
    if dtype.shape:
        return types.UniTuple(in_lanes(np.dtype((dtype.base, dtype.shape[1:]))), dtype.shape[0])
    if dtype.names:
        struct = lanes_struct(dtype)
        fields = [in_lanes(dtype[name]) for name in struct._fields]
        return types.BaseTuple.from_types(fields, struct)
    return {"float32": FLOATS, "int32": INTS, "uint32": INTS, "uint64": types.UniTuple(INTS, 2)}[
        dtype.name
    ]


def _blocks(dtype: np.dtype[Any]) -> list[tuple[int, int]]:
    """Cut a struct into runs of up to eight words: the first word of each, and its length."""
    words = dtype.itemsize // WORD
    return [(first, min(BLOCK, words - first)) for first in range(0, words, BLOCK)]


def _exchange(builder: Any, rows: list[Any], rounds: Any) -> list[Any]:
    for apart, *sides in rounds:
        first, second = (
            [at + w % BLOCK + w // BLOCK * WIDTH for at in range(0, WIDTH, BLOCK) for w in side]
            for side in sides
        )
        rows = [
            shuffle(builder, rows[i & ~apart], rows[i | apart], second if i & apart else first)
            for i in range(len(rows))
        ]
    return rows


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    rows = _exchange(builder, rows, ROUNDS)
    return [rows[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)]


def _read_four(builder: Any, addresses: list[Any], word: int) -> list[Any]:
    """Four words need only the first two rounds."""
    block, offset = ir.VectorType(ir.FloatType(), 4), [cgutils.intp_t(word * WORD)]
    rows = [builder.load(builder.gep(at, offset), typ=block, align=WORD) for at in addresses]
    while len(rows) > 4:
        both, pairs = list(range(2 * rows[0].type.count)), range(len(rows))
        rows = [shuffle(builder, rows[i], rows[i + 4], both) for i in pairs if not i & 4]
    rows = _exchange(builder, rows, ROUNDS[:2])
    return [rows[i] for i in (0, 2, 1, 3)]


def _read_block(builder: Any, addresses: list[Any], word: int, length: int) -> list[Any]:
    if length == 4:
        return _read_four(builder, addresses, word)
    block, offset = ir.VectorType(ir.FloatType(), length), [cgutils.intp_t(word * WORD)]
    parts = [builder.load(builder.gep(at, offset), typ=block, align=WORD) for at in addresses]
    sources = [i // BLOCK * length + i % BLOCK % length for i in range(WIDTH)]
    rows = [shuffle(builder, parts[i], parts[i - BLOCK], sources) for i in range(BLOCK)]
    return _transpose(builder, rows)[:length]


def _write_blocks(builder: Any, addresses: list[Any], dtype: Any, vectors: Any) -> None:
    columns = [builder.bitcast(vector, COLUMN) for vector in vectors] + [COLUMN(None)] * BLOCK
    for word, length in _blocks(dtype):
        rows = _transpose(builder, columns[word : word + BLOCK])
        for index, address in enumerate(addresses):
            row, first = rows[index % BLOCK], index // BLOCK * BLOCK
            words = shuffle(builder, row, row, list(range(first, first + length)))
            target = builder.gep(address, [cgutils.intp_t(word * WORD)])
            builder.store(words, builder.bitcast(target, words.type.as_pointer()), align=WORD)


def _call_helper(
    builder: Any, name: str, kind: Any, body: Callable[..., Any], args: list[Any]
) -> Any:
    """Call a helper that is spelt out once in a module, and inlined later: less IR to parse."""
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(kind, [a.type for a in args]), name)
        function.linkage = "linkonce_odr"
        function.attributes.add("alwaysinline")
        inner = ir.IRBuilder(function.append_basic_block())
        result = body(inner, *function.args)
        inner.ret_void() if result is None else inner.ret(result)
    return builder.call(function, args)


def _read(context: Any, builder: Any, dtype: Any, name: str, locate: Any, args: list[Any]) -> Any:
    """Read the structs at `locate(builder, *args)` into lanes."""
    words = dtype.itemsize // WORD

    def body(inner: Any, *operands: Any) -> Any:
        addresses = locate(inner, *operands)
        blocks = (_read_block(inner, addresses, *block) for block in _blocks(dtype))
        return cgutils.pack_array(inner, [column for block in blocks for column in block])

    columns = _call_helper(builder, f"{name}.{words}", ir.ArrayType(COLUMN, words), body, args)
    return assemble(context, builder, in_lanes(dtype), iter(cgutils.unpack_tuple(builder, columns)))


def _indexed(size: int) -> Callable[..., list[Any]]:
    def locate(builder: Any, p: Any, indices: Any) -> list[Any]:
        lanes = (builder.extract_element(indices, cgutils.int32_t(i)) for i in range(WIDTH))
        offsets = (builder.zext(lane, cgutils.intp_t) for lane in lanes)
        return [builder.gep(p, [builder.mul(at, at.type(size))]) for at in offsets]

    return locate


def _consecutive(size: int) -> Callable[..., list[Any]]:
    return lambda builder, p: [builder.gep(p, [cgutils.intp_t(i * size)]) for i in range(WIDTH)]


@intrinsic
def gather(typing: Any, p: Any, indices: Any) -> Any:
    """`p[indices]`. Every lane's index must be valid. LLVM drops the work for unused fields."""
    locate = _indexed(p.item.itemsize)
    return in_lanes(p.item)(p, INTS), lambda c, b, _, args: _read(
        c, b, p.item, "gather", locate, args
    )


@intrinsic
def gather_indirect(typing: Any, p: Any, indices: Any) -> Any:
    """`gather`, for indices that lie in memory."""

    def locate(builder: Any, start: Any, listed: Any) -> list[Any]:
        stored = (
            builder.load(at, typ=cgutils.int32_t) for at in _consecutive(WORD)(builder, listed)
        )
        offsets = (builder.zext(index, cgutils.intp_t) for index in stored)
        return [builder.gep(start, [builder.mul(at, at.type(p.item.itemsize))]) for at in offsets]

    return in_lanes(p.item)(p, indices), lambda c, b, _, a: _read(
        c, b, p.item, "indirect", locate, a
    )


@intrinsic
def load_uniform(typing: Any, p: Any, index: Any) -> Any:
    """`p[index]` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, one = (
            item_address(context, builder, signature, args),
            ir.VectorType(ir.FloatType(), 1),
        )
        places = (
            builder.gep(start, [cgutils.intp_t(at)]) for at in range(0, p.item.itemsize, WORD)
        )
        words = (builder.load(place, typ=one, align=WORD) for place in places)
        columns = (shuffle(builder, word, word, [0] * WIDTH) for word in words)
        return assemble(context, builder, signature.return_type, columns)

    return in_lanes(p.item)(p, index), emit


@inline
def gather_uniform(p: Ptr, indices: Ints) -> Any:
    """`gather`, with a fast path for when all the lanes have one index."""
    first = lane(indices, 0)
    return gather(p, indices) if any_true(indices != first) else load_uniform(p, first)


@intrinsic
def load_structs(typing: Any, p: Any, first: Any) -> Any:
    """`p[first : first + WIDTH]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = item_address(context, builder, signature, args)
        return _read(context, builder, p.item, "run", _consecutive(p.item.itemsize), [start])

    return in_lanes(p.item)(p, first), emit


def field_gather(holder: Any, field: str, dtype: Any, offset: int = 0) -> Callable[..., Any]:
    """Make `read(p)`, which reads a `dtype` from `offset` bytes after each `p[lane].field`."""
    start = [cgutils.intp_t(holder.fields[field][1])]

    def locate(builder: Any, p: Any) -> list[Any]:
        holders = _consecutive(holder.itemsize)(builder, builder.gep(p, start))
        stored = (builder.load(at, typ=cgutils.voidptr_t) for at in holders)
        return [builder.gep(address, [cgutils.intp_t(offset)]) for address in stored]

    @intrinsic
    def read(typing: Any, p: Any) -> Any:
        name = f"field.{holder.itemsize}.{field}.{offset}"
        return in_lanes(dtype)(p), lambda c, b, _, args: _read(c, b, dtype, name, locate, args)

    return read


def _write(
    context: Any, builder: Any, signature: Any, args: Any, name: str, locate: Any, at: Any
) -> None:
    """Write the last argument's fields to the structs at `locate(builder, *at)`."""
    dtype = signature.args[0].item
    if dtype.names and getattr(signature.args[-1], "fields", None) != in_lanes(dtype).fields:
        raise TypeError(f"build the struct by name, with `lanes_struct`: {dtype.names}")
    vectors = flatten(context, builder, args[-1], signature.args[-1], in_lanes(dtype))
    columns = [builder.bitcast(vector, COLUMN) for vector in vectors]

    def body(inner: Any, *operands: Any) -> None:
        _write_blocks(inner, locate(inner, *operands[: len(at)]), dtype, operands[len(at) :])

    symbol = f"{name}.{dtype.itemsize}.{len(columns)}"
    _call_helper(builder, symbol, ir.VoidType(), body, [*at, *columns])


@intrinsic
def scatter(typing: Any, p: Any, indices: Any, fields: Any) -> Any:
    """`p[indices] = fields`. Lanes with the same index must hold the same values."""
    locate = _indexed(p.item.itemsize)
    return types.none(p, INTS, fields), lambda c, b, s, a: _write(
        c, b, s, a, "scatter", locate, a[:2]
    )


@intrinsic
def store_structs(typing: Any, p: Any, first: Any, fields: Any) -> Any:
    """`p[first : first + WIDTH] = fields`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = item_address(context, builder, signature, args)
        _write(context, builder, signature, args, "write", _consecutive(p.item.itemsize), [start])

    return types.none(p, first, fields), emit


@intrinsic
def compress_store(typing: Any, p: Any, count: Any, mask: Any, fields: Any) -> Any:
    """Append the masked lanes of a struct at `p[count]`, and return the new count.

    There is no branch: the other lanes are written too, and may clobber the next WIDTH structs.
    """
    size = p.item.itemsize

    def locate(builder: Any, start: Any, bits: Any) -> list[Any]:
        before = (builder.ctpop(builder.and_(bits, bits.type(2**i - 1))) for i in range(WIDTH))
        return [builder.gep(start, [builder.mul(kept, kept.type(size))]) for kept in before]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = item_address(context, builder, signature, args)
        bits = builder.zext(builder.bitcast(args[2], ir.IntType(WIDTH)), cgutils.intp_t)
        _write(context, builder, signature, args, "append", locate, [start, bits])
        return builder.add(args[1], builder.ctpop(bits))

    return types.intp(p, types.intp, MASK, fields), emit


@inline
def compress_store_ints(p: Ptr, count: int, mask: Mask, numbers: Ints) -> int:
    """`compress_store`, for an array of integers."""
    store(p, count, compress(mask, numbers))
    return count + count_bits(to_bits(mask))


def struct_cast(dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Make `cast(struct)`, which reads the words of a struct in lanes as a `dtype`, at no cost."""

    @intrinsic
    def cast(typing: Any, struct: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            words = flatten(context, builder, args[0], struct, struct)
            return assemble(context, builder, in_lanes(dtype), words)

        return in_lanes(dtype)(struct), emit

    return cast


@intrinsic(prefer_literal=True)
def replace(typing: Any, struct: Any, name: Any, value: Any) -> Any:
    """Copy a named tuple, with a new value for the field of this constant name."""
    index = struct.fields.index(name.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = flatten(context, builder, args[2], value, struct[index])
        return builder.insert_value(
            args[0], assemble(context, builder, struct[index], words), index
        )

    return struct(struct, name, value), emit
