"""A first palette by splitting (Orchard and Bouman, 1991).

In four dimensions it is a better start than k-means++, at a fraction of the cost.
"""

from typing import Any

from vqtools.native.arguments import Doubles1, Doubles2, Longs1
from vqtools.native.build import kernel, shared
from vqtools.native.simd import dot, load, quad, quad_sum, sqrt, store

# A row of `parts`, after its mean: the way in which it varies most, and how much it does so.
_AXIS, _SPREAD = 4, 8


@kernel
def _all(value: float) -> Any:
    return quad(value, value, value, value)


@shared
def _describe(rows: Doubles2, part: Doubles1) -> None:
    sums, weight = _all(0.0), 0.0
    for row in range(len(rows)):
        sums, weight = dot(sums, load(rows, 5 * row), _all(rows[row, 4])), weight + rows[row, 4]
    mean = sums * _all(1 / weight)
    store(part, 0, mean)
    a = b = c = d = _all(0.0)
    for row in range(len(rows)):
        offset = (load(rows, 5 * row) - mean) * _all(rows[row, 4])
        a = dot(a, offset, _all(rows[row, 0] - part[0]))
        b = dot(b, offset, _all(rows[row, 1] - part[1]))
        c = dot(c, offset, _all(rows[row, 2] - part[2]))
        d = dot(d, offset, _all(rows[row, 3] - part[3]))
    # Power iteration, from a direction that no colour axis is square to.
    axis, spread = quad(0.71, 0.43, 0.31, 0.47), 0.0
    for _ in range(8):
        axis = quad(quad_sum(a * axis), quad_sum(b * axis), quad_sum(c * axis), quad_sum(d * axis))
        spread = sqrt(quad_sum(axis * axis))
        axis = axis * _all(1 / max(spread, 1e-300))
    store(part, _AXIS, axis)
    part[_SPREAD] = spread if len(rows) > 1 else 0.0


@kernel
def _partition(rows: Doubles2, part: Doubles1) -> int:
    """Put first the rows on one side of the mean, and count them."""
    mean, axis, count = load(part, 0), load(part, _AXIS), 0
    for row in range(len(rows)):
        point, weight = load(rows, 5 * row), rows[row, 4]
        store(rows, 5 * row, load(rows, 5 * count))
        store(rows, 5 * count, point)
        rows[row, 4], rows[count, 4] = rows[count, 4], weight
        count += quad_sum((point - mean) * axis) < 0
    return count


@kernel
def split(rows: Doubles2, parts: Doubles2, starts: Longs1, stops: Longs1) -> int:
    """Cut the most spread-out part in two, until `parts` is full. Return how many there are.

    Each of `rows` is a point and its weight; they are shuffled. `parts` has 9 columns, and the
    first four are the means. `starts` and `stops` are scratch, one for each part.
    """
    starts[0], stops[0], count = 0, len(rows), 1
    _describe(rows, parts[0])
    while count < len(parts):
        widest = 0
        for part in range(count):
            widest = part if parts[part, _SPREAD] > parts[widest, _SPREAD] else widest
        if not parts[widest, _SPREAD] > 0:
            break
        start, stop = starts[widest], stops[widest]
        middle = start + _partition(rows[start:stop], parts[widest])
        if start < middle < stop:
            stops[widest], starts[count], stops[count] = middle, middle, stop
            _describe(rows[start:middle], parts[widest])
            _describe(rows[middle:stop], parts[count])
            count += 1
        else:
            parts[widest, _SPREAD] = 0
    return count
