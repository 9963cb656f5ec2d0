"""Centres and encodes rows, and measures pairs exactly."""

import math
from typing import Any

from vqtools.compress.kernels.layout import CODES, CURVE, OFFSET, SLOPE, Books
from vqtools.engine.kernels.layout import Source
from vqtools.engine.kernels.reading import read_row, squared_distance
from vqtools.engine.kernels.tiles import four_dots, four_facts, unchanged
from vqtools.native.arguments import Bytes2, Doubles1, Doubles2, Floats1, Floats2, Ints1, Longs1
from vqtools.native.build import kernel, reordered
from vqtools.native.simd import (
    TILE,
    broadcast,
    dot,
    floats,
    gather,
    ints,
    larger,
    load,
    smaller,
    sqrt,
    store,
    where,
)

__all__ = ["centre", "encode", "measure"]

_TINY = 1e-30


@reordered
def centre(
    source: Source, middle: Doubles1, scale: float, largest: float, row: Doubles1, out: Floats2
) -> int:
    """Write each picked row centred and scaled, then its squared length. 1 means it can't be."""
    for place in range(len(out)):
        read_row(source, place, row)
        target, squared = out[place], 0.0
        for column in range(len(row)):
            value = (row[column] - middle[column]) * scale
            target[column] = value
            squared += value * value
        target[len(row)] = squared
        if not squared <= largest * largest * min(scale * scale * len(row), 1.0):
            return 1
    return 0


@kernel
def encode(
    books: Books,
    columns: Floats2,
    lists: Ints1,
    bias: Floats1,
    room: Floats1,
    errors: Floats1,
    tile: Floats2,
    chosen: Ints1,
    codes: Bytes2,
) -> int:
    """Fill `codes` (row, subspace) for the rotated `columns` (dimension, row), padded to tiles.

    Each subvector takes the centroid nearest to it, after a step that undoes some of the bias so
    far. `bias` starts as the rows' squared lengths. `errors` gets the squared errors.
    """
    depth, count = len(tile), len(codes)
    _begin(books, columns, count, bias, room, errors)
    for subspace in range(len(books.norms)):
        base = subspace * depth
        for first in range(0, count, TILE):
            steepness = floats(0)
            for part in range(depth):
                value = load(columns[base + part], first)
                slope = _slope(books, base + part, value)
                steepness = dot(steepness, slope, slope)
            left, owed = load(room, first), load(bias, first)
            limit = floats(books.reach) / sqrt(steepness + floats(_TINY))
            step = owed * floats(-books.gain) / (larger(left, steepness) + floats(books.stiffness))
            step = larger(smaller(step, limit), floats(0) - limit)
            for part in range(depth):
                value = load(columns[base + part], first)
                residual = _residual(books, base + part, value, lists, first)
                store(tile, part * TILE, dot(residual, step, _slope(books, base + part, value)))
            code, squared = _nearest(books, subspace, tile), load(errors, first)
            owed = owed - broadcast(books.usual, subspace)
            for part in range(depth):
                value = load(columns[base + part], first)
                slope = _slope(books, base + part, value)
                steered = gather(books.centroids[base + part], code) - load(tile, part * TILE)
                error = dot(steered, step, slope)
                curved = error * broadcast(books.dimensions[CURVE], base + part)
                owed = dot(owed, error, slope + curved * floats(books.is_euclidean))
                squared = dot(squared, error, curved)
            store(room, first, left - steepness)
            store(bias, first, owed)
            store(errors, first, squared)
            store(chosen, 0, code)
            for lane in range(min(TILE, count - first)):
                codes[first + lane, subspace] = chosen[lane]
    return 0


@kernel
def _begin(
    books: Books, columns: Floats2, count: int, bias: Floats1, room: Floats1, errors: Floats1
) -> None:
    """What the dropped dimensions cost, and how much steering all subspaces can do."""
    for first in range(0, count, TILE):
        store(room, first, floats(0))
        store(errors, first, load(bias, first))
    for dimension in range(len(columns)):
        curve = floats(0) - broadcast(books.dimensions[CURVE], dimension)
        for first in range(0, count, TILE):
            value = load(columns[dimension], first)
            slope = _slope(books, dimension, value)
            store(room, first, dot(load(room, first), slope, slope))
            store(errors, first, dot(load(errors, first), value * curve, value))
    for first in range(0, count, TILE):
        dropped = larger(load(errors, first), floats(0)) * floats(books.drops)
        store(errors, first, dropped)
        store(bias, first, (dropped - floats(books.usual_dropped)) * floats(books.dropped_share))


@kernel
def _slope(books: Books, dimension: int, value: Any) -> Any:
    offset = broadcast(books.dimensions[OFFSET], dimension)
    return dot(offset, value, broadcast(books.dimensions[SLOPE], dimension))


@kernel
def _residual(books: Books, dimension: int, value: Any, lists: Ints1, first: int) -> Any:
    if len(lists):
        return value - gather(books.coarse[dimension], load(lists, first))
    return value


@kernel
def _nearest(books: Books, subspace: int, tile: Floats2) -> Any:
    """A near tie may go either way: it changes the error by no more than rounding does."""
    best, code = floats(math.inf), ints(0)
    for panel in range(CODES // TILE):
        doubled = books.doubled[subspace, panel]
        for lane in range(0, TILE, 4):
            first = panel * TILE + lane
            norms = four_facts(books.norms, subspace * CODES + first)
            scores = four_dots(tile, doubled, lane, norms, unchanged)
            for part in range(4):
                code = where(scores[part] < best, ints(first + part), code)
                best = smaller(scores[part], best)
    return code


@reordered
def _product(row: Doubles1, query: Doubles1) -> float:
    total = 0.0
    for column in range(len(row)):
        total += row[column] * query[column]
    return total


@kernel
def measure(
    source: Source, queries: Doubles2, owners: Longs1, is_product: int, row: Doubles1, out: Doubles1
) -> int:
    """From each picked row to the query that owns it: squared distance, or minus the product."""
    for pair in range(len(out)):
        read_row(source, pair, row)
        query = queries[owners[pair]]
        out[pair] = -_product(row, query) if is_product else squared_distance(row, query)
    return 0
