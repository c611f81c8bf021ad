"""Raw pointers to NumPy data, for kernels: no shape, reference count or check of any kind.

`p[i]` and `p.field` read and write as in C. Numbers and Vec3s come back as values; a struct or
an array inside a struct comes back as a pointer to it. `p + n` moves on by n items.
"""

import hashlib
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    unbox,
)
from numba.np.numpy_support import from_dtype

from .lanes import WIDTH, Lanes, vec3_of

CACHE_LINE = 64
VEC3 = np.dtype((np.float32, 3))  # A field of this dtype is read and written as a Vec3.
Ptr: TypeAlias = Any  # For annotations.


def pointer_to(item: Any) -> np.dtype[Any]:
    """The dtype of a field that holds the address of some items."""
    return np.dtype(np.uint64, metadata={"points_to": np.dtype(item)})


def aligned_zeros(count: int, dtype: Any) -> np.ndarray[Any, Any]:
    """An array that starts on a cache line, so that no vector load straddles two."""
    raw = np.zeros(count * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.frombuffer(raw.data, dtype, count, offset=-raw.ctypes.data % CACHE_LINE)


class Pointer(types.Type):
    """The compiler takes the struct's `zero_fields` to be 0, and drops the code that they guard."""

    def __init__(self, item: np.dtype[Any], zero_fields: tuple[str, ...] = ()) -> None:
        self.item, self.zero_fields = item, zero_fields
        # NumPy's == ignores metadata, so the type's name carries a hash of the layout.
        layout = repr((item.descr, item.subdtype, zero_fields)).encode()
        super().__init__(f"to_{(item.names or [''])[0]}_{hashlib.sha256(layout).hexdigest()[:8]}")


register_model(Pointer)(models.OpaqueModel)


@unbox(Pointer)
def _from_address(kind: Pointer, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


def _type_of(dtype: np.dtype[Any]) -> types.Type:
    if dtype.shape and dtype != VEC3:
        return Pointer(np.dtype((dtype.base, dtype.shape[1:])))
    if dtype.metadata:
        return Pointer(dtype.metadata["points_to"])
    if dtype == VEC3:
        return vec3_of(types.float32)
    return Pointer(dtype) if dtype.names else from_dtype(dtype)


def _read(context: Any, builder: Any, address: Any, dtype: np.dtype[Any]) -> Any:
    kind = _type_of(dtype)
    if isinstance(kind, Pointer) and (dtype.shape or dtype.names):
        return address
    return builder.load(address, typ=context.get_value_type(kind), align=min(4, dtype.itemsize))


def _write(context: Any, builder: Any, address: Any, dtype: Any, value: Any, kind: Any) -> None:
    value = context.cast(builder, value, kind, _type_of(dtype))
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), min(4, dtype.itemsize))


def item_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `args[0][args[1]]`."""
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(args[0], [builder.mul(index, index.type(signature.args[0].item.itemsize))])


def _for_pointers(op: Any, typer: Callable[..., Any]) -> None:
    type_callable(op)(lambda context: typer)


_for_pointers(operator.getitem, lambda p, i: _type_of(p.item) if isinstance(p, Pointer) else None)
_for_pointers(operator.setitem, lambda p, i, value: types.none if isinstance(p, Pointer) else None)
_for_pointers(operator.add, lambda p, count: p if isinstance(p, Pointer) else None)
lower_builtin(operator.add, Pointer, types.Integer)(item_address)


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = item_address(context, builder, signature, args)
    return _read(context, builder, address, signature.args[0].item)


@lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> None:
    address = item_address(context, builder, signature, args)
    _write(context, builder, address, signature.args[0].item, args[2], signature.args[2])


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = Pointer

    def generic_resolve(self, p: Pointer, name: str) -> Any:
        return _type_of(p.item[name]) if name in (p.item.names or ()) else None


@imputils.lower_getattr_generic(Pointer)
def _getattr(context: Any, builder: Any, kind: Any, p: Any, name: str) -> Any:
    dtype, offset = kind.item.fields[name]
    return _read(context, builder, builder.gep(p, [cgutils.intp_t(offset)]), dtype)


@imputils.lower_setattr_generic(Pointer)
def _setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    dtype, offset = signature.args[0].item.fields[name]
    address = builder.gep(args[0], [cgutils.intp_t(offset)])
    _write(context, builder, address, dtype, args[1], signature.args[1])


def pointer_cast(item: Any) -> Callable[..., Any]:
    """Make a function `cast(p, offset)`: the address `offset` bytes after p, as these items."""

    @intrinsic
    def cast(typing: Any, p: Any, offset: Any) -> Any:
        return Pointer(np.dtype(item))(p, types.intp), lambda c, b, _, a: b.gep(a[0], [a[1]])

    return cast


floats_at, doubles_at = pointer_cast("f4"), pointer_cast("f8")


def _load(p: Pointer, width: int) -> tuple[Lanes, Callable[..., Any]]:
    lanes = Lanes(types.float32 if p.item.kind == "f" else types.int32, width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = item_address(context, builder, signature, args)
        if p.item.itemsize == 4:
            return builder.load(address, typ=context.get_value_type(lanes), align=4)
        narrow = ir.VectorType(ir.IntType(8 * p.item.itemsize), width)
        return builder.zext(
            builder.load(address, typ=narrow, align=1), context.get_value_type(lanes)
        )

    return lanes, emit


@intrinsic
def load(typing: Any, p: Any, index: Any) -> Any:
    """`p[index : index + WIDTH]` as lanes, aligned or not. Narrow integers are widened."""
    lanes, emit = _load(p, WIDTH)
    return lanes(p, index), emit


@intrinsic(prefer_literal=True)
def load_n(typing: Any, p: Any, index: Any, width: Any) -> Any:
    """As `load`, for another constant width."""
    lanes, emit = _load(p, width.literal_value)
    return lanes(p, index, width), emit


@intrinsic
def store(typing: Any, p: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = item_address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=4)

    return types.none(p, index, lanes), emit


@intrinsic
def copy(typing: Any, target: Any, source: Any) -> Any:
    """Copy one struct over another."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], cgutils.intp_t(1), target.item.itemsize)

    return types.none(target, target), emit


@intrinsic
def atomic_load(typing: Any, flag: Any) -> Any:
    """Whether an int32 flag is set. Another thread may set it at any time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load_atomic(args[0], "monotonic", 4, typ=cgutils.int32_t)
        return builder.icmp_signed("!=", value, value.type(0))

    return types.boolean(flag), emit


@intrinsic
def prefetch(typing: Any, p: Any) -> Any:
    """Start loading every cache line of the struct at `p`. A wild address is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        read, keep, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, p.item.itemsize, CACHE_LINE):
            builder.call(hint, [builder.gep(args[0], [cgutils.intp_t(offset)]), read, keep, data])

    return types.none(p), emit


@intrinsic
def select(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` without a branch, for a condition that cannot be predicted.

    LLVM would turn a plain select back into a branch.
    """
    kind = typing.unify_types(types.unliteral(a), types.unliteral(b))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return kind(types.boolean, kind, kind), emit


@intrinsic
def address_of(typing: Any, p: Any) -> Any:
    return types.intp(p), lambda _, builder, __, args: builder.ptrtoint(*args, cgutils.intp_t)


def stack_array(item: Any, count: int) -> Callable[..., Any]:
    """Make a function that returns uninitialized items, which last as long as its caller runs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            address = builder.alloca(cgutils.int8_t, np.dtype(item).itemsize * count)
        address.align = CACHE_LINE
        return address

    @intrinsic
    def allocate(typing: Any) -> Any:
        return Pointer(np.dtype(item))(), emit

    return allocate
