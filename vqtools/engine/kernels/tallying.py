"""Keeps each cluster's sums as rows and centroids move, in float64."""

from typing import Any

from vqtools.engine.kernels.layout import COUNT, ERROR, NO_DIRECTION, WEIGHT, Scratch, Source, State
from vqtools.engine.kernels.reading import first_lanes, read_block, read_row, squared_distance
from vqtools.native.arguments import Doubles1, Doubles2
from vqtools.native.build import kernel, shared
from vqtools.native.simd import TILE, dot, load, lowest_bit, quad, quad_sum, sqrt, store


@kernel
def _four(value: float) -> Any:
    return quad(value, value, value, value)


@kernel
def _tally(
    row: Doubles1, centroid: Doubles1, weight: float, distance: float, out: Doubles1
) -> None:
    weights, column = _four(weight), 0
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


@kernel
def _blend(centroid: Doubles1, tally: Doubles1, column: int, own: float, pull: float) -> Any:
    return dot(load(centroid, column) * _four(own), load(tally, column), _four(pull))


@kernel
def _blend_length(centroid: Doubles1, tally: Doubles1, own: float, pull: float) -> float:
    squares = _four(0.0)
    for column in range(0, len(centroid), 4):
        part = _blend(centroid, tally, column, own, pull)
        squares = dot(squares, part, part)
    return sqrt(quad_sum(squares))


@shared
def update(source: Source, state: State, stride: float, out: Doubles1) -> int:
    """Do `Step.update`, with its two results in `out`."""
    error = gain = 0.0
    for cluster in range(len(state.centroids)):
        centroid, tally = state.centroids[cluster], state.tally[cluster]
        weight = tally[WEIGHT]
        if tally[COUNT] == 0 or not weight > 0:
            for column in range(0, len(tally), 4):
                store(tally, column, _four(0.0))
            continue
        error += tally[ERROR]
        # The new centroid is `own` times the old one, plus `pull` times the sum of offsets.
        own, pull, mean_length = 1.0, stride / weight, 1.0
        if source.normalize:
            mean_length = _blend_length(centroid, tally, 1.0, 1 / weight)
            if mean_length < NO_DIRECTION:
                continue
            own, pull = 1 - stride + stride / mean_length, pull / mean_length
            length = _blend_length(centroid, tally, own, pull)
            own, pull = own / length, pull / length
        saved = travelled = _four(0.0)
        for column in range(0, len(centroid), 4):
            new = _blend(centroid, tally, column, own, pull)
            shift, residual = new - load(centroid, column), load(tally, column)
            left = dot(residual, shift, _four(-weight))
            saved, travelled = dot(saved, shift, residual + left), dot(travelled, shift, shift)
            store(centroid, column, new)
            store(tally, column, left)
        tally[ERROR] -= quad_sum(saved)
        gain += weight * mean_length * quad_sum(travelled)
    out[0], out[1] = error, gain / (stride * stride)
    return 0
