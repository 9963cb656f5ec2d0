"""Reads rows of any element type and layout as float64, so that one build serves every input."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vqtools.engine.kernels.layout import (
    ADDRESS,
    COLUMN_STRIDE,
    ELEMENT,
    ELEMENTS,
    FIRST_ROW,
    ROW_STRIDE,
    Source,
)
from vqtools.native.arguments import Doubles1, Doubles2
from vqtools.native.build import kernel, reordered, shared
from vqtools.native.simd import dot, load, quad, quad_sum, sqrt

_I64, _DOUBLE = ir.IntType(64), ir.DoubleType()


def _widen_half(builder: Any, half: Any) -> Any:
    """float16 by bit shifts, since not every CPU has an instruction for it."""
    bits = builder.zext(half, _I64)
    magnitude = builder.and_(bits, _I64(0x7FFF))
    sign = builder.shl(builder.xor(bits, magnitude), _I64(48))
    shifted = builder.bitcast(builder.or_(sign, builder.shl(magnitude, _I64(42))), _DOUBLE)
    finite = builder.icmp_signed("<", magnitude, _I64(0x7C00))
    return builder.select(finite, builder.fmul(shifted, _DOUBLE(2.0**1008)), _DOUBLE(math.nan))


def _load_double(builder: Any, pointer: Any, element: str) -> Any:
    stored = {"f8": _DOUBLE, "f4": ir.FloatType()}.get(element, ir.IntType(8 * int(element[1])))
    value = builder.load(builder.bitcast(pointer, stored.as_pointer()), align=1)
    if element == "f2":
        return _widen_half(builder, value)
    convert = {"f": builder.fpext, "i": builder.sitofp}.get(element[0], builder.uitofp)
    return convert(value, _DOUBLE)


@intrinsic
def _convert(
    _: Any, element: Any, address: Any, stride: Any, count: Any, out: Any, step: Any
) -> Any:
    """Convert `count` elements, `stride` bytes apart, into every `step`th place of `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element, address, stride, count, array, step = values
        first = builder.inttoptr(address, ir.IntType(8).as_pointer())
        target = context.make_array(out)(context, builder, array).data

        def loop(name: str, stride: Any, step: Any) -> None:
            with cgutils.for_range(builder, count) as each:
                pointer = builder.gep(first, [builder.mul(each.index, stride)])
                place = builder.gep(target, [builder.mul(each.index, step)])
                builder.store(_load_double(builder, pointer, name), place)

        done = builder.append_basic_block()
        switch = builder.switch(element, done)
        for number, name in enumerate(ELEMENTS):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(_I64(number), builder.block)
            size = _I64(int(name[1]))
            dense = builder.and_(
                builder.icmp_signed("==", stride, size), builder.icmp_signed("==", step, _I64(1))
            )
            with builder.if_else(dense) as (contiguous, scattered):
                with contiguous:  # Constant strides let the loop vectorize.
                    loop(name, size, _I64(1))
                with scattered:
                    loop(name, stride, step)
            builder.branch(done)
        builder.position_at_end(done)

    whole = types.int64
    return types.void(whole, whole, whole, whole, out, whole), emit


@shared
def _read_values(
    element: int, address: int, stride: int, count: int, out: Doubles1, step: int
) -> None:
    _convert(element, address, stride, count, out, step)


@reordered
def _normalize(row: Doubles1) -> None:
    """A row of zeros becomes NaN, and is refused like one."""
    squared = 0.0
    for column in range(len(row)):
        squared += row[column] * row[column]
    factor = 1.0 / sqrt(squared) if squared < math.inf else math.nan
    for column in range(len(row)):
        row[column] *= factor


@kernel
def _segment(source: Source, row: int) -> int:
    low, high = 0, len(source.segments)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if source.segments[middle, FIRST_ROW] <= row else (low, middle)
    return low


@kernel
def read_row(source: Source, row: int, out: Doubles1) -> None:
    row = source.picks[row] if len(source.picks) else row
    own = source.segments[_segment(source, row)]
    address = own[ADDRESS] + own[ROW_STRIDE] * (row - own[FIRST_ROW])
    _read_values(own[ELEMENT], address, own[COLUMN_STRIDE], source.columns, out, 1)
    if source.normalize:
        _normalize(out[: source.columns])


@shared
def read_block(source: Source, first: int, count: int, block: Doubles2) -> None:
    number = _segment(source, first)
    own = source.segments[number]
    by_column = source.columns < 8 or abs(own[ROW_STRIDE]) < abs(own[COLUMN_STRIDE])
    is_plain = not len(source.picks) and not source.normalize
    if by_column and is_plain and _segment(source, first + count - 1) == number:
        start = own[ADDRESS] + (first - own[FIRST_ROW]) * own[ROW_STRIDE]
        for column in range(source.columns):
            address, out = start + column * own[COLUMN_STRIDE], block[0][column:]
            _read_values(own[ELEMENT], address, own[ROW_STRIDE], count, out, block.shape[1])
    else:
        for lane in range(count):
            read_row(source, first + lane, block[lane])


@kernel
def _add_square(total: Any, row: Doubles1, centroid: Doubles1, column: int) -> Any:
    difference = load(row, column) - load(centroid, column)
    return dot(total, difference, difference)


@kernel
def squared_distance(row: Doubles1, centroid: Doubles1) -> float:
    """Both are padded with zeros to a multiple of 4."""
    total = other = quad(0, 0, 0, 0)
    column = len(row) & 4
    if column:
        total = _add_square(total, row, centroid, 0)
    while column < len(row):
        total = _add_square(total, row, centroid, column)
        other = _add_square(other, row, centroid, column + 4)
        column += 8
    return quad_sum(total + other)


@kernel
def first_lanes(count: int) -> int:
    """An integer with one bit set for each row that a tile really holds."""
    return ~(-2 << (count - 1))
