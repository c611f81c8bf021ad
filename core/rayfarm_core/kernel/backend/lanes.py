"""Several numbers as one numba value, in generic LLVM vector IR: AVX2, AVX-512 or NEON alike.

Arithmetic, comparisons, `min` and `max` work lane by lane, and on a Vec3 component by component.
A scalar operand is converted to the lanes' type and broadcast. Floats round as IEEE 754
says, and nothing is fused unless it is written as `fma`. Integers wrap at 32 bits, compare as
signed, and shift as unsigned.
"""

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .target import HAS_AVX512

WIDTH = 16 if HAS_AVX512 else 8  # How many paths are shaded at a time. No result depends on it.

# For annotations. Only numba knows these types, and it checks them when it compiles.
Floats: TypeAlias = Any
Ints: TypeAlias = Any
Mask: TypeAlias = Any


class Components(NamedTuple):
    x: Floats
    y: Floats
    z: Floats


# A point, direction or colour, of float32s or of lanes. Its arithmetic too is known only to numba.
if TYPE_CHECKING:
    Vec3: TypeAlias = Any
else:
    Vec3 = Components


class Lanes(types.Type):
    def __init__(self, scalar: types.Type, width: int = WIDTH) -> None:
        self.scalar, self.width = scalar, width
        super().__init__(f"{scalar}x{width}")

    def of(self, scalar: types.Type) -> "Lanes":
        return Lanes(scalar, self.width)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        scalar = manager.lookup(kind.scalar).get_value_type()
        super().__init__(manager, kind, ir.VectorType(scalar, kind.width))


FLOATS, INTS, MASK = Lanes(types.float32), Lanes(types.int32), Lanes(types.boolean)


def vec3_of(component: types.Type) -> types.Type:
    return types.NamedUniTuple(component, 3, Vec3)


def is_vec3(kind: types.Type) -> bool:
    return isinstance(kind, types.NamedUniTuple) and kind.instance_class is Vec3


def flatten(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Iterator[Any]:
    """Yield the vectors of a value as type `wanted`: lanes, or nested tuples of them."""
    if isinstance(wanted, types.BaseTuple):
        is_tuple = isinstance(kind, types.BaseTuple)
        values = cgutils.unpack_tuple(builder, value) if is_tuple else [value] * len(wanted)
        kinds = kind if is_tuple else [kind] * len(wanted)
        for member in zip(values, kinds, wanted, strict=True):
            yield from flatten(context, builder, *member)
    elif kind == wanted:
        yield value
    elif not isinstance(wanted, Lanes):
        yield context.cast(builder, value, kind, wanted)
    elif isinstance(kind, types.Integer | types.Boolean) or (
        isinstance(kind, types.Float) and wanted.scalar == types.float32
    ):
        scalar = context.cast(builder, value, kind, wanted.scalar)
        one = builder.insert_element(context.get_constant_null(wanted), scalar, cgutils.int32_t(0))
        yield shuffle(builder, one, one, [0] * wanted.width)
    else:
        raise TypeError(f"{kind} cannot be used as {wanted}")


def assemble(context: Any, builder: Any, kind: Any, vectors: Iterator[Any]) -> Any:
    """Undo `flatten`: make a value of type `kind` from the bits of an iterator of vectors."""
    if not isinstance(kind, types.BaseTuple):
        return builder.bitcast(next(vectors), context.get_value_type(kind))
    members = [assemble(context, builder, member, vectors) for member in kind]
    return context.make_tuple(builder, kind, members)


def shuffle(builder: Any, a: Any, b: Any, sources: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(sources))(sources))


def common_type(*kinds: Any) -> Any:
    """The lanes or the Vec3 that all the operands can be broadcast to. None if there is neither."""
    leaves = [kind.dtype if is_vec3(kind) else kind for kind in kinds]
    lanes = {leaf for leaf in leaves if isinstance(leaf, Lanes)}
    if len(lanes) > 1 or not all(isinstance(leaf, Lanes | types.Number) for leaf in leaves):
        return None
    if any(map(is_vec3, kinds)):
        return vec3_of(lanes.pop() if lanes else types.float32)
    return lanes.pop() if lanes else None


def lanewise(instruction: Callable[..., Any]) -> Callable[..., Any]:
    """Make a lowering that broadcasts its operands, then emits `instruction` for each component."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wanted = common_type(*signature.args) or types.float32
        pairs = zip(args, signature.args, strict=True)
        operands = [list(flatten(context, builder, *pair, wanted)) for pair in pairs]
        results = (instruction(builder, *each) for each in zip(*operands, strict=True))
        return assemble(context, builder, signature.return_type, results)

    return emit


def llvm_function(name: str) -> Callable[..., Any]:
    """An LLVM intrinsic whose result has the type of its first operand."""

    def call(builder: Any, *args: Any) -> Any:
        kind = args[0].type
        is_vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        signature = ir.FunctionType(kind, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, args)

    return call


def _define(
    op: Any, on_floats: Any, on_ints: Any, *, unary: bool = False, test: bool = False
) -> None:
    """Teach numba `op` where an operand is lanes or a Vec3. Masks count as integers."""

    def instruction(builder: Any, *operands: Any) -> Any:
        element = getattr(operands[0].type, "element", operands[0].type)
        return (on_floats if element == ir.FloatType() else on_ints)(builder, *operands)

    def resolve(*kinds: Any) -> Any:
        kind = common_type(*kinds)
        if kind is None or (test and is_vec3(kind)):
            return None
        if not (on_floats if is_vec3(kind) or kind.scalar == types.float32 else on_ints):
            return None
        return kind.of(types.boolean) if test else kind

    type_callable(op)(lambda _: (lambda a: resolve(a)) if unary else (lambda a, b: resolve(a, b)))
    ours = Lanes, types.NamedUniTuple
    mixed = [pair for kind in ours for pair in ((kind, types.Number), (types.Number, kind))]
    pairs = [(a, b) for a in ours for b in ours if not (test and types.NamedUniTuple in (a, b))]
    for operands in [(kind,) for kind in ours] if unary else pairs + mixed:
        lower_builtin(op, *operands)(lanewise(instruction))


def _comparisons(symbol: str) -> list[Callable[..., Any]]:
    """The instruction for floats, which is false for NaN, and the one for integers."""
    return [
        lambda builder, a, b: builder.fcmp_ordered(symbol, a, b),
        lambda builder, a, b: builder.icmp_signed(symbol, a, b),
    ]


def _first_if(compare: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(compare(builder, a, b), a, b)


for _name, _instructions in {
    "add": (ir.IRBuilder.fadd, ir.IRBuilder.add),
    "sub": (ir.IRBuilder.fsub, ir.IRBuilder.sub),
    "mul": (ir.IRBuilder.fmul, ir.IRBuilder.mul),
    "truediv": (ir.IRBuilder.fdiv, None),
    "lshift": (None, ir.IRBuilder.shl),
    "rshift": (None, ir.IRBuilder.lshr),
    "and": (None, ir.IRBuilder.and_),
    "or": (None, ir.IRBuilder.or_),
    "xor": (None, ir.IRBuilder.xor),
}.items():
    _define(getattr(operator, f"__{_name}__"), *_instructions)
    _define(getattr(operator, f"__i{_name}__"), *_instructions)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "ge": ">=",
    "gt": ">",
}.items():
    _define(getattr(operator, _name), *_comparisons(_symbol), test=True)
# If either is NaN, these give the second: so `min(max(x, 0), 1)` is safe to index with.
_define(min, *map(_first_if, _comparisons("<")))
_define(max, *map(_first_if, _comparisons(">")))
_define(abs, llvm_function("fabs"), None, unary=True)
_define(operator.neg, ir.IRBuilder.fneg, None, unary=True)
_define(operator.invert, None, ir.IRBuilder.not_, unary=True)
