"""Packs rows into tiles, as float32 or as bytes, and scores a tile against centroids.

A score is |c|^2 - 2 x.c, which is the squared distance less |x|^2. Its rounding error is at
most SLOP(x) + SLOP(c). Centroids have their SLOP taken off in advance, so that
`score + NORM(x) - SLOP(x)` never exceeds the true squared distance.
"""

from typing import Any

from vqtools.engine.kernels.layout import NORM, SLOP, START, UNIT, Scratch, Source, Tiles
from vqtools.native.arguments import Floats2
from vqtools.native.build import kernel, shared
from vqtools.native.simd import (
    ROW_OFFSET,
    TILE,
    broadcast,
    dot,
    dot_value,
    floats,
    ints,
    larger,
    load,
    load_columns,
    sqrt,
    store,
)

_ROUNDER = 1.5 * 2**23  # Adding it rounds a float32, and leaves the integer in the low bits.
_UNDERFLOW = 1e-30


@shared
def pack_block(source: Source, scratch: Scratch, tiles: Tiles, tile: int, slack: float) -> None:
    """Pack `scratch.block`. With a `slack` it holds centroids, less that share of their SLOP."""
    words, facts = tiles.words[tile], tiles.facts[tile]
    factor = floats(-2 if slack else 1)
    low = high = floats(0)
    for column in range(0, source.columns, 4):
        four = load_columns(scratch.block, column, source.origin, source.scale)
        low = dot(dot(low, four[0], four[0]), four[1], four[1])
        high = dot(dot(high, four[2], four[2]), four[3], four[3])
        for part in range(4):
            if tiles.quantized:
                store(scratch.columns, (column + part) * TILE, four[part])
            elif column + part < source.columns:
                store(words, (column + part) * TILE, four[part] * factor)
    norm = low + high
    # Scaled up first, so that SLOP overflows well before a score can, and float64 then decides.
    slop = norm * floats(2.0**14) * floats((source.columns + 8) * 2.0**-37) + floats(_UNDERFLOW)
    if tiles.quantized:
        unit, start, lost = _quantize(scratch.columns, larger(low, high), words, slack > 0)
        store(facts, UNIT * TILE, unit * factor)
        store(facts, START * TILE, start)
        # Rounding x by e moves a score by at most 2|e||c|, which is at most |e|^2/t + t|c|^2 for
        # any t. That splits into a part for each side, and is tightest where t is |e|/|c|.
        t = max(sqrt(source.columns / 12) / 256, 0.008)
        length = sqrt(norm) + sqrt(lost)
        slop = slop + lost * floats(1 / t) + length * length * floats(t)
    store(facts, NORM * TILE, norm - slop * floats(slack) if slack else norm)
    store(facts, SLOP * TILE, slop)


@kernel
def _quantize(columns: Floats2, half_norm: Any, words: Any, as_centroids: bool) -> Any:
    """Write bytes. Return the unit, the start of integer sums, and the squared rounding error."""
    peak = floats(0)
    for column in range(len(columns)):
        peak = larger(floats(ints(load(columns, column * TILE)) & ints(0x7FFFFFFF)), peak)
    # Two limits keep 16-bit sums exact: 2 * 255 * 64 and 181 * 181 are both below 2^15. The
    # second applies to the length of each half of the columns, after rounding.
    longest = 181 - 0.5 * sqrt(len(columns) / 2)
    unit = larger(peak / floats(64 if as_centroids else 127), sqrt(half_norm) / floats(longest))
    unit = larger(unit, floats(sqrt(_UNDERFLOW)))
    inverse, lost, start = floats(1) / unit, floats(0), ints(0)
    for depth in range(len(words)):
        word = negated = ints(0)
        for byte in range(4):
            value = load(columns, (4 * depth + byte) * TILE) * inverse
            rounded = value + floats(_ROUNDER)
            whole = rounded - floats(_ROUNDER)
            lost = dot(lost, value - whole, value - whole)
            word = word | ((ints(rounded) & ints(255)) << ints(8 * byte))
            if as_centroids:
                negated = negated | ((ints(floats(_ROUNDER) - whole) & ints(255)) << ints(8 * byte))
        if as_centroids:
            start = dot(start, ints(ROW_OFFSET), negated)  # Cancels the offset of the rows.
        store(words, depth * TILE, word if as_centroids else word ^ ints(ROW_OFFSET))
    return unit, start, lost * unit * unit


@kernel
def unchanged(value: Any) -> Any:
    return value


@kernel
def four_dots(rows: Any, centroids: Any, lane: int, starts: Any, read: Any) -> Any:
    """The hot loop: a tile against four centroids, with every sum held in registers."""
    a, b, c, d = starts
    for depth in range(len(rows)):
        row, at = read(load(rows, depth * TILE)), depth * TILE + lane
        a = dot(a, row, read(broadcast(centroids, at)))
        b = dot(b, row, read(broadcast(centroids, at + 1)))
        c = dot(c, row, read(broadcast(centroids, at + 2)))
        d = dot(d, row, read(broadcast(centroids, at + 3)))
    return a, b, c, d


@kernel
def _as_floats(value: Any) -> Any:
    return floats(value)


@kernel
def four_facts(facts: Floats2, at: int) -> Any:
    return (
        broadcast(facts, at),
        broadcast(facts, at + 1),
        broadcast(facts, at + 2),
        broadcast(facts, at + 3),
    )


@kernel
def _score_floats(rows: Any, words: Any, facts: Floats2, count: int, scores: Floats2) -> None:
    for lane in range(0, count, 4):
        a, b, c, d = four_dots(rows, words, lane, four_facts(facts, NORM * TILE + lane), _as_floats)
        store(scores, lane * TILE, a)
        store(scores, (lane + 1) * TILE, b)
        store(scores, (lane + 2) * TILE, c)
        store(scores, (lane + 3) * TILE, d)


@kernel
def _score_bytes(
    rows: Any, row_facts: Floats2, words: Any, facts: Floats2, count: int, scores: Floats2
) -> None:
    for lane in range(0, count, 4):
        a, b, c, d = four_facts(facts, START * TILE + lane)
        sums = four_dots(rows, words, lane, (ints(a), ints(b), ints(c), ints(d)), unchanged)
        for part in range(4):
            product = dot_value(sums[part]) * load(row_facts, UNIT * TILE)
            norm = broadcast(facts, NORM * TILE + lane + part)
            unit = broadcast(facts, UNIT * TILE + lane + part)
            store(scores, (lane + part) * TILE, dot(norm, product, unit))


@shared
def score_tile(tiles: Tiles, tile: int, centroids: Tiles, scores: Floats2, k: int) -> None:
    """Fill `scores` for `k` centroids, rounded up to a multiple of four."""
    rows, row_facts = tiles.words[tile], tiles.facts[tile]
    for panel in range((k + TILE - 1) // TILE):
        words, facts = centroids.words[panel], centroids.facts[panel]
        count, out = min(TILE, k - panel * TILE), scores[panel * TILE :]
        if tiles.quantized:
            _score_bytes(rows, row_facts, words, facts, count, out)
        else:
            _score_floats(rows, words, facts, count, out)
