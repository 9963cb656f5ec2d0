"""Squared distances between heads, in whole numbers, a tile of base rows at a time."""

import math
from typing import Any

from vqtools.native.arguments import Floats1, Ints1, Ints2, Ints3
from vqtools.native.build import kernel
from vqtools.native.simd import (
    ROW_OFFSET,
    TILE,
    broadcast,
    dot,
    dot_value,
    floats,
    gather,
    ints,
    lane_numbers,
    load,
    store,
    where,
)


@kernel
def pack(heads: Ints2, norms: Floats1, rows: Ints1, tiles: Ints3) -> int:
    """Give each row a lane of `tiles` (tile, depth + 2, lane).

    The two extra words are where its sums start, and its norm.
    """
    depth = heads.shape[1]
    for first in range(0, len(rows), TILE):
        tile, count = tiles[first // TILE], min(TILE, len(rows) - first)
        for lane in range(TILE):
            row = rows[first + min(lane, count - 1)]
            head = heads[row]
            for word in range(depth):
                tile[word, lane] = head[word]
            tile[depth + 1, lane] = row
        own = gather(norms, load(tile, (depth + 1) * TILE))
        store(tile, (depth + 1) * TILE, where(lane_numbers() < ints(count), own, floats(math.inf)))
        start = ints(0)
        for word in range(depth):  # Cancels the offset that queries carry.
            flipped = load(tile, word * TILE) ^ ints(-1)
            negated = (flipped & ints(0x7F7F7F7F)) + ints(0x01010101) ^ flipped & ints(-0x7F7F7F80)
            start = dot(start, ints(ROW_OFFSET), negated)
        store(tile, depth * TILE, start)
    return 0


@kernel
def take_four(heads: Ints2, rows: Ints1, first: int, four: Ints2) -> None:
    """Fill `four` (depth, 4) with some queries. The last is repeated if they run out."""
    for part in range(4):
        head = heads[rows[min(first + part, len(rows) - 1)]]
        for word in range(len(head)):
            four[word, part] = head[word] ^ ROW_OFFSET


@kernel
def scores(four: Ints2, tile: Ints2) -> Any:
    """For each of four queries, its squared distance from each lane, less its own norm."""
    depth = len(four)
    a = b = c = d = load(tile, depth * TILE)
    for word in range(depth):
        lanes = load(tile, word * TILE)
        a = dot(a, broadcast(four, 4 * word), lanes)
        b = dot(b, broadcast(four, 4 * word + 1), lanes)
        c = dot(c, broadcast(four, 4 * word + 2), lanes)
        d = dot(d, broadcast(four, 4 * word + 3), lanes)
    norms, twice = floats(load(tile, (depth + 1) * TILE)), floats(-2)
    return (
        dot(norms, dot_value(a), twice),
        dot(norms, dot_value(b), twice),
        dot(norms, dot_value(c), twice),
        dot(norms, dot_value(d), twice),
    )
