"""Keeps each cluster's sums as rows and centroids move, in float64."""

from vqtools.engine.kernels.layout import COUNT, ERROR, WEIGHT, Scratch, Source, State
from vqtools.engine.kernels.reading import first_lanes, read_block, read_row, squared_distance
from vqtools.native.arguments import Doubles1, Doubles2
from vqtools.native.build import kernel, shared
from vqtools.native.simd import TILE, dot, load, lowest_bit, quad, quad_sum, sqrt, store


@kernel
def _tally(
    row: Doubles1, centroid: Doubles1, weight: float, distance: float, out: Doubles1
) -> None:
    weights, column = quad(weight, weight, weight, weight), 0
    while column < len(row):
        store(
            out, column, dot(load(out, column), weights, load(row, column) - load(centroid, column))
        )
        column += 4
    count = 1.0 if weight > 0 else -1.0 if weight < 0 else 0.0
    store(out, column, load(out, column) + quad(weight, count, weight * distance, 0))


@shared
def move(
    source: Source, start: int, stop: int, scratch: Scratch, state: State, tally: Doubles2
) -> int:
    """Give rows their proposed labels where those are nearer, and add the changes to `tally`."""
    centroids, labels, proposals = state.centroids, state.labels, state.proposals
    for first in range(start, stop, TILE):
        count = min(TILE, stop - first)
        changed = 0
        for lane in range(count):
            changed |= int(proposals[first + lane] != labels[first + lane]) << lane
        whole_block = changed == first_lanes(count)
        if whole_block:
            read_block(source, first, count, scratch.block)
        while changed:
            lane = lowest_bit(changed)
            changed ^= 1 << lane
            at, row = first + lane, scratch.block[lane if whole_block else 0]
            if not whole_block:
                read_row(source, at, row)
            old, new = labels[at], proposals[at]
            weight = source.weights[at] if len(source.weights) else 1.0
            after = squared_distance(row, centroids[new])
            if old >= 0:
                before = squared_distance(row, centroids[old])
                if before <= after:
                    continue
                _tally(row, centroids[old], -weight, before, tally[old])
            _tally(row, centroids[new], weight, after, tally[new])
            labels[at] = new
    return 0


@shared
def update(source: Source, state: State, stride: float, out: Doubles1) -> int:
    """Do `Step.update`, with its two results in `out`."""
    error, gain, zero = 0.0, 0.0, quad(0, 0, 0, 0)
    for cluster in range(len(state.centroids)):
        centroid, tally = state.centroids[cluster], state.tally[cluster]
        weight = tally[WEIGHT]
        if tally[COUNT] == 0 or not weight > 0:
            for column in range(0, len(tally), 4):
                store(tally, column, zero)
            continue
        reach, shrink = (
            quad(stride / weight, stride / weight, stride / weight, stride / weight),
            1.0,
        )
        if source.normalize:
            squares = zero
            for column in range(0, len(centroid), 4):
                target = dot(load(centroid, column), load(tally, column), reach)
                squares = dot(squares, target, target)
            shrink = 1 / sqrt(quad_sum(squares))
        error += tally[ERROR]
        if not shrink < 1e100:
            continue
        saved = travelled = zero
        for column in range(0, len(centroid), 4):
            old, residual = load(centroid, column), load(tally, column)
            new = dot(old, residual, reach) * quad(shrink, shrink, shrink, shrink)
            left = dot(residual, old - new, quad(weight, weight, weight, weight))
            saved = dot(saved, new - old, residual + left)
            travelled = dot(travelled, new - old, new - old)
            store(centroid, column, new)
            store(tally, column, left)
        tally[ERROR] -= quad_sum(saved)
        gain += weight * quad_sum(travelled)
    out[0], out[1] = error, gain / (stride * stride)
    return 0
