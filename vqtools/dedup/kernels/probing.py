"""Says which rows visit each cluster."""

import math

from vqtools.dedup.kernels.scoring import scores, take_four
from vqtools.native.arguments import Floats1, Floats2, Ints1, Ints2, Ints3, Longs1
from vqtools.native.build import kernel
from vqtools.native.simd import (
    TILE,
    bit_count,
    false_lanes,
    floats,
    largest_lane,
    load,
    lowest_bit,
    smaller,
    store,
)


@kernel
def _within(found: Floats1, limit: float) -> int:
    count = 0
    for first in range(0, len(found), TILE):
        count += bit_count(false_lanes(load(found, first) > floats(limit)))
    return count


@kernel
def _limit(found: Floats1, wanted: int, step: float) -> tuple[float, float]:
    """A score that about `wanted` lie within, and its gap from the least."""
    least = floats(math.inf)
    for first in range(0, len(found), TILE):
        least = smaller(load(found, first), least)
    low = nearest = -float(largest_lane(floats(0) - least))
    high, limit = math.inf, nearest + step
    while high - low > 1:
        count = _within(found, limit)
        low, high = (low, limit) if count > wanted else (limit, high)
        if wanted - wanted // 8 <= count <= wanted:
            break
        limit = (low + high) / 2 if high < math.inf else nearest + 1.5 * (low - nearest) + 2
    return low, low - nearest


@kernel
def probe(
    heads: Ints2, rows: Ints1, centroids: Ints3, four: Ints2, found: Floats2, probes: Ints2
) -> int:
    """Fill `probes` (row, probe) with about that many of the nearest centroids, and then -1.

    There must be at least that many. `found` is scratch: (4, a score for each lane of `centroids`).
    """
    wanted, step = probes.shape[1], 1000.0
    for first in range(0, len(rows), 4):
        take_four(heads, rows, first, four)
        for tile in range(len(centroids)):
            a, b, c, d = scores(four, centroids[tile])
            store(found[0], tile * TILE, a)
            store(found[1], tile * TILE, b)
            store(found[2], tile * TILE, c)
            store(found[3], tile * TILE, d)
        for part in range(min(4, len(rows) - first)):
            line, out, count = found[part], probes[first + part], 0
            limit, gap = _limit(line, wanted, step)
            step += (gap - step) / 16
            for start in range(0, len(line), TILE):
                near = false_lanes(load(line, start) > floats(limit))
                while near and count < wanted:
                    out[count], count = start + lowest_bit(near), count + 1
                    near &= near - 1
            for spare in range(count, wanted):
                out[spare] = -1
    return 0


@kernel
def invert(probes: Ints2, rows: Ints1, starts: Longs1, visitors: Ints1) -> int:
    """List each cluster's visitors in order. `starts` is zeros at first, two more than clusters."""
    for number in range(len(probes)):
        for cluster in probes[number]:
            starts[cluster + 2] += cluster >= 0
    for cluster in range(2, len(starts)):
        starts[cluster] += starts[cluster - 1]
    for number in range(len(probes)):
        for cluster in probes[number]:
            if cluster >= 0:
                visitors[starts[cluster + 1]] = rows[number]
                starts[cluster + 1] += 1
    return 0
