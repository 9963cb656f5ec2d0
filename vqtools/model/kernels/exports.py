"""Scores rows against anchors, with a row in each lane.

Only the least distance is wanted, not its owner, so differences are taken directly: float32 is
then exact enough, and nothing need be settled in float64.
"""

import math
from typing import Any

from vqtools.engine.kernels.layout import Source
from vqtools.engine.kernels.reading import read_block
from vqtools.model.kernels.layout import Packed
from vqtools.native.arguments import Doubles1, Doubles2, Floats2, Floats3
from vqtools.native.build import kernel
from vqtools.native.simd import (
    TILE,
    broadcast,
    dot,
    floats,
    larger,
    load,
    load_columns,
    smaller,
    sqrt,
    store,
)

__all__ = ["score"]

_FARTHEST = 1e15  # Sums of squares of these still fit in a float32.


@kernel
def score(source: Source, packed: Packed, block: Doubles2, columns: Floats3, out: Doubles1) -> int:
    """Fill `out`. `block` and `columns` are scratch."""
    for first in range(0, len(out), TILE):
        count, tile = min(TILE, len(out) - first), columns[0]
        read_block(source, first, count, block)
        _transpose(block, packed, tile)
        if len(packed.mixing):
            _mix(tile, packed.mixing, columns[1])
            tile = columns[1]
        farthest, begin = floats(0), 0
        for number in range(len(packed.ends)):
            least = _least(tile, packed, begin, packed.ends[number])
            squared = least * broadcast(packed.gains, number)
            farthest = larger(_eased(squared, broadcast(packed.caps, number)), farthest)
            begin = packed.ends[number]
        store(tile, 0, sqrt(farthest))
        for lane in range(count):
            out[first + lane] = tile[0, lane] * packed.unit
    return 0


@kernel
def _transpose(block: Doubles2, packed: Packed, tile: Floats2) -> None:
    for column in range(0, len(tile), 4):
        four = load_columns(block, column, packed.origin, packed.scale)
        for part in range(4):
            value = four[part] * broadcast(packed.factors, column + part)
            cut = smaller(larger(value, floats(-_FARTHEST)), floats(_FARTHEST))
            store(tile, (column + part) * TILE, cut)


@kernel
def _mix(tile: Floats2, mixing: Floats3, mixed: Floats2) -> None:
    for number in range(len(mixing)):
        four = mixing[number]
        a = b = c = d = floats(0)
        for column in range(len(four)):
            row = load(tile, column * TILE)
            a = dot(a, row, broadcast(four, 4 * column))
            b = dot(b, row, broadcast(four, 4 * column + 1))
            c = dot(c, row, broadcast(four, 4 * column + 2))
            d = dot(d, row, broadcast(four, 4 * column + 3))
        store(mixed, 4 * number * TILE, a)
        store(mixed, (4 * number + 1) * TILE, b)
        store(mixed, (4 * number + 2) * TILE, c)
        store(mixed, (4 * number + 3) * TILE, d)


@kernel
def _least(tile: Floats2, packed: Packed, begin: int, end: int) -> Any:
    """The hot loop: four anchors at a time, with every sum held in registers."""
    least = floats(math.inf)
    for number in range(begin, end):
        four, offsets = packed.places[number], packed.offsets[4 * number :]
        a, b = broadcast(offsets, 0), broadcast(offsets, 1)
        c, d = broadcast(offsets, 2), broadcast(offsets, 3)
        for column in range(len(four)):
            row = load(tile, column * TILE)
            a = _add_square(a, row - broadcast(four, 4 * column))
            b = _add_square(b, row - broadcast(four, 4 * column + 1))
            c = _add_square(c, row - broadcast(four, 4 * column + 2))
            d = _add_square(d, row - broadcast(four, 4 * column + 3))
        least = smaller(smaller(smaller(a, b), smaller(c, d)), least)
    return least


@kernel
def _add_square(total: Any, difference: Any) -> Any:
    return dot(total, difference, difference)


@kernel
def _eased(value: Any, cap: Any) -> Any:
    """Nears `cap` but keeps its order, where a plain minimum would leave ties."""
    square = (value / cap) * (value / cap)
    return value / sqrt(sqrt(dot(floats(1), square, square)))
