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
    store,
    where,
)

__all__ = ["centre", "encode", "measure"]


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
    errors: Floats1,
    tile: Floats2,
    chosen: Ints1,
    codes: Bytes2,
) -> int:
    """Fill `codes` (row, subspace) for the rotated `columns` (dimension, row), padded to tiles.

    `errors` starts as the rows' squared lengths, and ends as their squared errors.
    """
    depth, count = len(tile), len(codes)
    _begin(books, columns, count, bias, errors)
    for subspace in range(len(books.norms)):
        base = subspace * depth
        for first in range(0, count, TILE):
            for part in range(depth):
                value = load(columns[base + part], first)
                if len(lists):
                    value = value - gather(books.coarse[base + part], load(lists, first))
                store(tile, part * TILE, value)
            code = _nearest(books, subspace, tile)
            biased, squared = load(bias, first), load(errors, first)
            for part in range(depth):
                dimension, terms = base + part, books.dimensions
                error = gather(books.centroids[dimension], code) - load(tile, part * TILE)
                curved = error * broadcast(terms[CURVE], dimension)
                slope = dot(broadcast(terms[OFFSET], dimension), curved, floats(books.is_euclidean))
                slope = dot(
                    slope, load(columns[dimension], first), broadcast(terms[SLOPE], dimension)
                )
                biased, squared = dot(biased, error, slope), dot(squared, error, curved)
            store(bias, first, biased)
            store(errors, first, squared)
            store(chosen, 0, code)
            for lane in range(min(TILE, count - first)):
                codes[first + lane, subspace] = chosen[lane]
    return 0


@kernel
def _begin(books: Books, columns: Floats2, count: int, bias: Floats1, errors: Floats1) -> None:
    """What the dropped dimensions cost."""
    for dimension in range(len(columns)):
        curve = floats(0) - broadcast(books.dimensions[CURVE], dimension)
        for first in range(0, count, TILE):
            value = load(columns[dimension], first)
            store(errors, first, dot(load(errors, first), value * curve, value))
    for first in range(0, count, TILE):
        dropped = larger(load(errors, first), floats(0)) * floats(books.drops)
        store(errors, first, dropped)
        store(bias, first, dropped * floats(books.dropped_share))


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
