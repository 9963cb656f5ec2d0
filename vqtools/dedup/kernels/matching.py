"""Finds matches: heads rule out most pairs, tails most of the rest, and the full rows decide.

Each call takes one block, and returns how many pairs it left in the scratch. `places` are its
queries' places in the tally.
"""

from numba import int32

from vqtools.dedup.kernels.layout import KEPT, UNDECIDED, Rule, Scratch, Side, Sparse, Tally
from vqtools.dedup.kernels.scoring import scores, take_four
from vqtools.engine.kernels.reading import first_lanes, read_row
from vqtools.native.arguments import Bytes1, Codes2, Doubles1, Floats1, Floats2, Ints1, Ints2, Ints3
from vqtools.native.build import kernel, reordered, shared
from vqtools.native.simd import (
    TILE,
    false_lanes,
    floats,
    ints,
    load,
    lowest_bit,
    prefetch,
    sqrt,
    store,
    widen_bytes,
)

_FOUND = 4  # In `Scratch.loaded`.


@reordered
def _dense_distance(a: Doubles1, a_factor: float, b: Doubles1, b_factor: float) -> float:
    total = 0.0
    for column in range(len(a)):
        difference = a[column] * a_factor - b[column] * b_factor
        total += difference * difference
    return total


@kernel
def _sparse_distance(a: Sparse, row: int, b: Sparse, other: int) -> float:
    at, stop, other_at, other_stop = (
        a.starts[row],
        a.starts[row + 1],
        b.starts[other],
        b.starts[other + 1],
    )
    total = 0.0
    while at < stop or other_at < other_stop:
        mine = a.features[at] if at < stop else 1 << 40
        theirs = b.features[other_at] if other_at < other_stop else 1 << 40
        x = float(a.values[at]) if mine <= theirs else 0.0
        y = float(b.values[other_at]) if theirs <= mine else 0.0
        total += (x - y) * (x - y)
        at, other_at = at + (mine <= theirs), other_at + (theirs <= mine)
    return total


@kernel
def _tail_distance(a: Codes2, row: int, b: Codes2, other: int) -> int:
    mine, theirs, total = a[row], b[other], int32(0)
    for at in range(len(mine)):
        difference = int32(int32(mine[at]) - int32(theirs[at]))
        total = int32(total + int32(difference * difference))
    return total


@shared
def _measure(
    queries: Side,
    base: Side,
    rule: Rule,
    tally: Tally,
    scratch: Scratch,
    place: int,
    query: int,
    row: int,
) -> None:
    if len(queries.sparse.starts):
        distance = _sparse_distance(queries.sparse, query, base.sparse, row)
    else:
        mine, theirs = scratch.rows[place & 3], scratch.rows[4]
        if scratch.loaded[place & 3] != query:
            read_row(queries.source, query, mine)
            scratch.loaded[place & 3] = query
        read_row(base.source, row, theirs)
        distance = _dense_distance(mine, queries.factors[query], theirs, base.factors[row])
    tally.counts[place] += distance <= rule.reach
    if distance <= tally.reaches[place, 0]:
        found = scratch.loaded[_FOUND]
        scratch.pairs[found, 0], scratch.pairs[found, 1] = query, row
        scratch.distances[found], scratch.loaded[_FOUND] = distance, found + 1
        if rule.best_only:
            in_codes = sqrt(distance) * rule.to_code + rule.slack
            tally.reaches[place, 0], tally.reaches[place, 1] = distance, in_codes * in_codes


@kernel
def _consider(queries, base, rule, tally, scratch, place, query, rows, near, heads, extra):  # type: ignore[no-untyped-def]
    """`near` has a bit for each of `rows` to try. Its head is `heads[lane] + extra` away."""
    key = queries.keys[query]
    while near and tally.counts[place] < rule.most:
        lane = lowest_bit(near)
        near ^= 1 << lane
        row = rows[lane]
        later = base.keys[row] - key
        if (key ^ base.keys[row]) >> 32 or rule.refused_from <= later <= rule.refused_to:
            continue
        tails = _tail_distance(queries.tails, query, base.tails, row)
        if heads[lane] + extra + tails * rule.tail_weight <= tally.reaches[place, 1]:
            _measure(queries, base, rule, tally, scratch, place, query, row)


@kernel
def _begin(scratch: Scratch) -> None:
    for slot in range(_FOUND):
        scratch.loaded[slot] = -1
    scratch.loaded[_FOUND] = 0


@kernel
def screen(
    queries: Side, base: Side, rule: Rule, tally: Tally, scratch: Scratch,
    places: Ints1, query_rows: Ints1, base_rows: Ints1, tiles: Ints3, four: Ints2,
) -> int:  # fmt: skip
    """Compare the heads here. `tiles` are those of `base_rows`."""
    _begin(scratch)
    for first in range(0, len(query_rows), 4):
        take_four(queries.heads, query_rows, first, four)
        count = min(4, len(query_rows) - first)
        a = floats(rule.head_reach - queries.norms[query_rows[first]])
        b = floats(rule.head_reach - queries.norms[query_rows[first + min(1, count - 1)]])
        c = floats(rule.head_reach - queries.norms[query_rows[first + min(2, count - 1)]])
        d = floats(rule.head_reach - queries.norms[query_rows[first + count - 1]])
        for tile in range((len(base_rows) + TILE - 1) // TILE):
            found = scores(four, tiles[tile])
            # A sign bit shows where a score is below its limit.
            signs = (
                ints(found[0] - a) | ints(found[1] - b) | ints(found[2] - c) | ints(found[3] - d)
            )
            if not false_lanes(ints(-1) < signs):
                continue
            store(scratch.lanes, 0, found[0])
            store(scratch.lanes, TILE, found[1])
            store(scratch.lanes, 2 * TILE, found[2])
            store(scratch.lanes, 3 * TILE, found[3])
            for part in range(count):
                query, heads = query_rows[first + part], scratch.lanes[part * TILE :]
                norm = queries.norms[query]
                near = false_lanes(load(heads, 0) > floats(rule.head_reach - norm))
                place, rows = places[first + part], base_rows[tile * TILE :]
                _consider(
                    queries, base, rule, tally, scratch, place, query, rows, near, heads, norm
                )
    return scratch.loaded[_FOUND]


@kernel
def _widen(heads: Ints2, rows: Ints1, out: Floats2) -> None:
    for number in range(len(rows)):
        prefetch(heads[rows[min(number + 8, len(rows) - 1)]])
        head, line = heads[rows[number]], out[number]
        for word in range(0, len(head), 4):
            widen_bytes(head, word, line)


@kernel
def as_floats(
    queries: Side, query_rows: Ints1, mine: Floats2, base: Side, base_rows: Ints1, theirs: Floats2
) -> int:
    """The heads of a block."""
    _widen(queries.heads, query_rows, mine)
    _widen(base.heads, base_rows, theirs)
    return 0


@kernel
def sift(
    queries: Side, base: Side, rule: Rule, tally: Tally, scratch: Scratch,
    places: Ints1, query_rows: Ints1, base_rows: Ints1, head_distances: Floats1,
) -> int:  # fmt: skip
    """Go on from distances between heads, row by row, with a tile to spare at the end."""
    _begin(scratch)
    count, limit = len(base_rows), floats(rule.head_reach)
    for number in range(len(query_rows)):
        for first in range(0, count, TILE):
            near = false_lanes(load(head_distances, number * count + first) > limit)
            if near:
                near &= first_lanes(min(TILE, count - first))
                place, query, rows = places[number], query_rows[number], base_rows[first:]
                heads = head_distances[number * count + first :]
                _consider(queries, base, rule, tally, scratch, place, query, rows, near, heads, 0.0)
    return scratch.loaded[_FOUND]


@kernel
def decide(
    pairs: Ints2, distances: Doubles1, is_rough: Bytes1, fates: Ints1, nearest: Doubles1
) -> int:
    """Drop each query that matches a kept row. `pairs` are in the order of their queries' turns.

    A query `is_rough` if it may have matches that are not listed. It becomes so if one of its
    matches is undecided. A rough query that no kept row matches is undecided itself.
    """
    for at in range(len(pairs)):
        query, row = pairs[at, 0], pairs[at, 1]
        is_rough[query] |= fates[row] == UNDECIDED
        if fates[row] == KEPT:
            is_tie = distances[at] == nearest[query] and row < fates[query]
            if fates[query] < 0 or distances[at] < nearest[query] or is_tie:
                fates[query], nearest[query] = row, distances[at]
        elif fates[query] == KEPT and is_rough[query]:
            fates[query] = UNDECIDED
    return 0
