"""Vector primitives for kernels. A `Vector` has one 32-bit lane for each row of a tile.

A float64 vector is instead a "quad": four neighbouring columns of one row.

A vector spans several registers, and LLVM splits it to fit the target. Only the byte products
name instructions. Vectors take the operators listed at the end; comparisons give a mask.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from vqtools.native.target import current_target

TARGET = current_target()
TILE = TARGET.tile
# x86 multiplies unsigned bytes by signed ones, so rows are stored with 128 added.
ROW_OFFSET = 0 if TARGET.byte_dot == "sdot" else -0x7F7F7F80

_I8, _I16, _I32, _I64 = (ir.IntType(width) for width in (8, 16, 32, 64))
_SHAPES = {
    types.float32: ir.VectorType(ir.FloatType(), TILE),
    types.int32: ir.VectorType(_I32, TILE),
    types.boolean: ir.VectorType(ir.IntType(1), TILE),
    types.float64: ir.VectorType(ir.DoubleType(), 4),
}


class Vector(types.Type):
    def __init__(self, lane: Any) -> None:
        self.llvm = _SHAPES[lane]
        super().__init__(name=f"Vector({lane})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


FLOATS, INTS, MASK = Vector(types.float32), Vector(types.int32), Vector(types.boolean)
QUAD = Vector(types.float64)


def _plain(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `emit(builder, *values)` to the form that Numba calls."""
    return lambda context, builder, signature, values: emit(builder, *values)


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _pick(builder: Any, first: Any, lanes: Any, second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, order)


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [_pick(builder, a, lanes, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _spread(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    return _pick(builder, builder.insert_element(empty, scalar, _I32(0)), [0] * count)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, place: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), to.as_pointer())


@intrinsic
def load(_: Any, array: Any, place: Any) -> Any:
    """The lanes that start at a flat position in `array`."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, values[0], values[1], vector.llvm), align=4
        )

    return vector(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, place: Any, vector: Any) -> Any:
    """Write a vector's bits at a flat position in `array`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, array, values[0], values[1], vector.llvm)
        builder.store(values[2], pointer, align=4)

    return types.void(array, types.int64, vector), emit


@intrinsic
def broadcast(_: Any, array: Any, place: Any) -> Any:
    """The value at a flat position in `array`, in every lane."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(
            _pointer(context, builder, array, values[0], values[1], vector.llvm.element)
        )
        return _spread(builder, value, TILE)

    return vector(array, types.int64), emit


@intrinsic
def gather(_: Any, array: Any, places: Any) -> Any:
    """In each lane, the value at that lane's flat position in `array`."""
    kind = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = kind.llvm(ir.Undefined)
        data = _pointer(context, builder, array, values[0], _I32(0), kind.llvm.element)
        for lane in map(_I32, range(TILE)):
            pointer = builder.gep(data, [builder.extract_element(values[1], lane)])
            vector = builder.insert_element(vector, builder.load(pointer), lane)
        return vector

    return kind(array, INTS), emit


@intrinsic
def load_columns(_: Any, block: Any, column: Any, origin: Any, scale: Any) -> Any:
    """Four columns of a float64 (TILE, width) block, as float32 `(block - origin) * scale`."""
    quad = QUAD.llvm

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = builder.extract_value(
            context.make_array(block)(context, builder, values[0]).shape, 1
        )
        shift = builder.load(
            _pointer(context, builder, origin, values[2], values[1], quad), align=8
        )
        factor, rows = _spread(builder, values[3], 4), []
        for row in range(TILE):
            place = builder.add(builder.mul(width, _I64(row)), values[1])
            four = builder.load(_pointer(context, builder, block, values[0], place, quad), align=8)
            centred = builder.fmul(builder.fsub(four, shift), factor)
            rows.append(builder.fptrunc(centred, ir.VectorType(ir.FloatType(), 4)))
        columns = _transpose(builder, rows)
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(FLOATS, 4)(block, types.int64, origin, types.float64), emit


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Turn TILE rows of 4 into 4 vectors, with shuffles that stay inside 128 bits."""

    def weave(first: Any, second: Any, pattern: tuple[int, ...]) -> Any:
        lanes = [base + at % 4 + at // 4 * TILE for base in range(0, TILE, 4) for at in pattern]
        return _pick(builder, first, lanes, second)

    a, b, c, d = (_join(builder, rows[start::4]) for start in range(4))
    return [
        weave(weave(a, b, pairs), weave(c, d, pairs), halves)
        for pairs in ((0, 4, 1, 5), (2, 6, 3, 7))
        for halves in ((0, 1, 4, 5), (2, 3, 6, 7))
    ]


@intrinsic
def floats(_: Any, value: Any) -> Any:
    """A number in every float lane, or an integer vector's bits as floats."""
    if value == INTS:
        return FLOATS(INTS), _plain(lambda builder, bits: builder.bitcast(bits, FLOATS.llvm))
    return FLOATS(types.float32), _plain(lambda builder, number: _spread(builder, number, TILE))


@intrinsic
def ints(_: Any, value: Any) -> Any:
    """A number in every integer lane, or a float vector's bits as integers."""
    if value == FLOATS:
        return INTS(FLOATS), _plain(lambda builder, bits: builder.bitcast(bits, INTS.llvm))
    return INTS(types.int32), _plain(lambda builder, number: _spread(builder, number, TILE))


@intrinsic
def convert(_: Any, value: Any) -> Any:
    """An integer vector's values as floats, or a float vector's as integers, towards zero."""
    if value == INTS:
        return FLOATS(INTS), _plain(lambda builder, x: builder.sitofp(x, FLOATS.llvm))
    return INTS(FLOATS), _plain(lambda builder, x: builder.fptosi(x, INTS.llvm))


@intrinsic
def lane_numbers(_: Any) -> Any:
    return INTS(), _plain(lambda builder: INTS.llvm(list(range(TILE))))


@intrinsic
def shift_in(_: Any, first: Any, vector: Any) -> Any:
    """A float vector moved up by one lane, with `first` in lane 0."""

    def emit(builder: Any, number: Any, lanes: Any) -> Any:
        return _pick(builder, lanes, [TILE, *range(TILE - 1)], _spread(builder, number, TILE))

    return FLOATS(types.float32, FLOATS), _plain(emit)


@intrinsic
def largest_lane(_: Any, vector: Any) -> Any:
    """Of floats that are not NaN."""

    def emit(builder: Any, lanes: Any) -> Any:
        while count := lanes.type.count // 2:
            low, high = (_pick(builder, lanes, range(at, at + count)) for at in (0, count))
            lanes = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return builder.extract_element(lanes, _I32(0))

    return types.float32(FLOATS), _plain(emit)


@intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    return types.int32(INTS), _plain(lambda builder, x: builder.extract_element(x, _I32(0)))


@intrinsic
def byte_gaps(_: Any, first: Any, second: Any) -> Any:
    """How far apart two integer vectors are in each of their bytes."""

    def emit(builder: Any, *vectors: Any) -> Any:
        a, b = (builder.bitcast(x, ir.VectorType(_I8, 4 * TILE)) for x in vectors)
        high, low = (
            _call(builder, f"llvm.u{end}.v{4 * TILE}i8", a.type, a, b) for end in ("max", "min")
        )
        return builder.bitcast(builder.sub(high, low), INTS.llvm)

    return INTS(INTS, INTS), _plain(emit)


@intrinsic
def byte_quad(_: Any, word: Any) -> Any:
    """The four bytes of an int32, as numbers."""

    def emit(builder: Any, bits: Any) -> Any:
        four = builder.zext(builder.bitcast(bits, ir.VectorType(_I8, 4)), ir.VectorType(_I32, 4))
        return builder.sitofp(four, QUAD.llvm)

    return QUAD(types.int32), _plain(emit)


@intrinsic
def widen_bytes(_: Any, words: Any, place: Any, out: Any) -> Any:
    """Write the 16 signed bytes from `words[place]` on as floats, from `out[4 * place]` on."""
    narrow, wide = ir.VectorType(_I8, 16), ir.VectorType(ir.FloatType(), 16)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source = _pointer(context, builder, words, values[0], values[1], narrow)
        target = _pointer(context, builder, out, values[2], builder.mul(values[1], _I64(4)), wide)
        builder.store(builder.sitofp(builder.load(source, align=4), wide), target, align=4)

    return types.void(words, types.int64, out), emit


@intrinsic
def prefetch(_: Any, array: Any) -> Any:
    """Have the start of `array` brought into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _pointer(context, builder, array, values[0], _I64(0), _I8)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), start, _I32(0), _I32(3), _I32(1))

    return types.void(array), emit


@intrinsic
def quad(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def emit(builder: Any, *numbers: Any) -> Any:
        vector = QUAD.llvm(ir.Undefined)
        for lane, number in enumerate(numbers):
            vector = builder.insert_element(vector, number, _I32(lane))
        return vector

    return QUAD(*[types.float64] * 4), _plain(emit)


@intrinsic
def quad_sum(_: Any, vector: Any) -> Any:
    def emit(builder: Any, four: Any) -> Any:
        two = builder.fadd(_pick(builder, four, (0, 1)), _pick(builder, four, (2, 3)))
        return builder.fadd(*(builder.extract_element(two, _I32(lane)) for lane in (0, 1)))

    return types.float64(QUAD), _plain(emit)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen(mask, chosen, otherwise), _plain(ir.IRBuilder.select)


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    """In each lane; `b` if either is NaN."""
    return a(a, a), _plain(lambda builder, x, y: builder.select(_less(builder, x, y), x, y))


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """In each lane; `b` if either is NaN."""
    return a(a, a), _plain(lambda builder, x, y: builder.select(_less(builder, y, x), x, y))


def _less(builder: Any, a: Any, b: Any) -> Any:
    return (builder.icmp_signed if a.type == INTS.llvm else builder.fcmp_ordered)("<", a, b)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """Of a vector or a float64. Unlike `math.sqrt`, it never calls the C library."""
    name = f"llvm.sqrt.v{TILE}f32" if value == FLOATS else "llvm.sqrt.f64"
    return value(value), _plain(lambda builder, x: _call(builder, name, x.type, x))


@intrinsic
def false_lanes(_: Any, mask: Any) -> Any:
    """An integer with one bit set for each lane in which `mask` is false."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.zext(builder.not_(builder.bitcast(lanes, ir.IntType(TILE))), _I64)

    return types.int64(MASK), _plain(emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), _plain(lambda builder, x: builder.cttz(x, ir.IntType(1)(0)))


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), _plain(ir.IRBuilder.ctpop)


@intrinsic
def dot(_: Any, total: Any, row: Any, centroid: Any) -> Any:
    """`total + row * centroid` in each lane. An integer lane holds four bytes.

    With `vpmaddubsw` an integer total is two 16-bit sums, of bytes 0-1 and of bytes 2-3.
    They may wrap on the way, if they fit at the end. `dot_value` reads either form.
    """

    def emit(builder: Any, sums: Any, x: Any, y: Any) -> Any:
        if total == INTS:
            return _by_register(builder, _byte_dot, sums, x, y)
        name = "llvm.fmuladd.v4f64" if total == QUAD else f"llvm.fmuladd.v{TILE}f32"
        return _call(builder, name, total.llvm, x, y, sums)

    return total(total, total, total), _plain(emit)


@intrinsic
def dot_value(_: Any, total: Any) -> Any:
    """An integer total from `dot`, as floats."""

    def emit(builder: Any, sums: Any) -> Any:
        if TARGET.byte_dot == "vpmaddubsw":
            sums = _by_register(builder, _add_halves, sums)
        return builder.sitofp(sums, FLOATS.llvm)

    return FLOATS(INTS), _plain(emit)


def _by_register(builder: Any, emit: Callable[..., Any], *vectors: Any) -> Any:
    registers = [range(start, start + TARGET.lanes) for start in range(0, TILE, TARGET.lanes)]
    parts = [emit(builder, *(_pick(builder, v, lanes) for v in vectors)) for lanes in registers]
    return _join(builder, parts)


def _add_halves(builder: Any, sums: Any) -> Any:
    name = "llvm.x86.avx512.pmaddw.d.512" if TARGET.lanes == 16 else "llvm.x86.avx2.pmadd.wd"
    halves = ir.VectorType(_I16, 2 * TARGET.lanes)
    return _call(builder, name, sums.type, builder.bitcast(sums, halves), halves(1))


def _byte_dot(builder: Any, sums: Any, x: Any, y: Any) -> Any:
    lanes = TARGET.lanes
    if TARGET.byte_dot == "vpdpbusd":
        return _call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", sums.type, sums, x, y)
    x, y = (builder.bitcast(v, ir.VectorType(_I8, 4 * lanes)) for v in (x, y))
    if TARGET.byte_dot == "sdot":
        return _call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, x, y)
    if TARGET.byte_dot == "vpmaddubsw":
        name = "llvm.x86.avx512.pmaddubs.w.512" if lanes == 16 else "llvm.x86.avx2.pmadd.ub.sw"
        halves = ir.VectorType(_I16, 2 * lanes)
        added = builder.add(builder.bitcast(sums, halves), _call(builder, name, halves, x, y))
        return builder.bitcast(added, sums.type)
    wide = ir.VectorType(_I32, 4 * lanes)
    products = builder.mul(builder.zext(x, wide), builder.sext(y, wide))
    for byte in range(4):
        sums = builder.add(sums, _pick(builder, products, range(byte, 4 * lanes, 4)))
    return sums


def _define_operator(symbol: Any, emitters: dict[Vector, Any], gives_mask: bool = False) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return (MASK if gives_mask else left)(left, left), _plain(emitters[left])

    @overload(symbol, jit_options={"forceinline": True})
    def implement(left, right):  # type: ignore[no-untyped-def]
        if left == right and left in emitters:
            return lambda left, right: apply(left, right)
        return None


_B = ir.IRBuilder
_define_operator(operator.add, {FLOATS: _B.fadd, QUAD: _B.fadd, INTS: _B.add})
_define_operator(operator.sub, {FLOATS: _B.fsub, QUAD: _B.fsub, INTS: _B.sub})
_define_operator(operator.mul, {FLOATS: _B.fmul, QUAD: _B.fmul, INTS: _B.mul})
_define_operator(operator.truediv, {FLOATS: _B.fdiv})
_define_operator(operator.and_, {INTS: _B.and_, MASK: _B.and_})
_define_operator(operator.or_, {INTS: _B.or_, MASK: _B.or_})
_define_operator(operator.xor, {INTS: _B.xor})
_define_operator(operator.lshift, {INTS: _B.shl})
_define_operator(operator.rshift, {INTS: _B.lshr})  # Zeros come in.
_define_operator(operator.lt, {FLOATS: _less, INTS: _less}, gives_mask=True)
_define_operator(operator.gt, {FLOATS: lambda builder, a, b: _less(builder, b, a)}, gives_mask=True)
_define_operator(
    operator.eq, {INTS: lambda builder, a, b: builder.icmp_signed("==", a, b)}, gives_mask=True
)
