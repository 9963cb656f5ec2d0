"""Nearest-centroid search: fast scores rule centroids out, and float64 decides among the rest.

Each kernel works on rows `start` to `stop`, on one thread. `start` is a multiple of the tile
size, and `centroids` are padded. Where `packed` is empty, rows are packed on the way.
"""

import math
from typing import Any

from vqtools.engine.kernels.layout import NORM, NOT_FINITE, SLOP, Scratch, Source, Tiles
from vqtools.engine.kernels.reading import first_lanes, read_block, read_row, squared_distance
from vqtools.engine.kernels.tiles import pack_block, score_tile
from vqtools.native.arguments import Doubles1, Doubles2, Floats1, Floats2, Ints1
from vqtools.native.build import kernel, shared
from vqtools.native.simd import (
    TILE,
    dot,
    false_lanes,
    floats,
    gather,
    ints,
    larger,
    load,
    lowest_bit,
    smaller,
    store,
    where,
)

_BEST, _GAP, _LIMIT, _WEIGHT = range(4)  # Rows of `Scratch.lanes`.


@kernel
def pack_rows(source: Source, start: int, stop: int, scratch: Scratch, out: Tiles) -> int:
    for first in range(start, stop, TILE):
        read_block(source, first, min(TILE, stop - first), scratch.block)
        pack_block(source, scratch, out, first // TILE, 0.0)
    return 0


@shared
def pack_centroids(
    source: Source, scratch: Scratch, out: Tiles, centroids: Doubles2, slack: float
) -> int:
    for first in range(0, len(centroids), TILE):
        for lane in range(min(TILE, len(centroids) - first)):
            centroid, row = centroids[first + lane], scratch.block[lane]
            for column in range(0, len(row), 4):
                store(row, column, load(centroid, column))
        pack_block(source, scratch, out, first // TILE, slack)
    return 0


@kernel
def _score(
    source: Source,
    first: int,
    count: int,
    packed: Tiles,
    scratch: Scratch,
    centroids: Tiles,
    k: int,
) -> Any:
    """Fill `scratch.scores` for one tile, and return the NORM and SLOP of its rows."""
    tiles, tile = packed, first // TILE
    if not len(packed.words):
        tiles, tile = scratch.tile, 0
        read_block(source, first, count, scratch.block)
        pack_block(source, scratch, tiles, tile, 0.0)
    score_tile(tiles, tile, centroids, scratch.scores, k)
    return load(tiles.facts[tile], NORM * TILE), load(tiles.facts[tile], SLOP * TILE)


@kernel
def _rank(scratch: Scratch, centroids: Tiles, k: int) -> Any:
    """Write each lane's best centroid. Return its score and SLOP, and the gap to the next."""
    best = second = floats(math.inf)
    label = ints(0)
    for centroid in range(k):
        score = load(scratch.scores, centroid * TILE)
        second = smaller(larger(best, score), second)  # In this order, NaN is passed over.
        label = where(score < best, ints(centroid), label)
        best = smaller(score, best)
    store(scratch.labels, 0, label)
    store(scratch.lanes, _GAP * TILE, second - best)
    # Centroid j's facts are in tile j // TILE, which starts 4 * TILE floats after the last.
    lane = label & ints(TILE - 1)
    slop = gather(centroids.facts, (label ^ lane) << ints(2) | ints(SLOP * TILE) | lane)
    return best, slop, second - best


@kernel
def _settle(scratch: Scratch, centroids: Doubles2, close: int, limit: Any) -> int:
    """Measure, in float64, each centroid that scores within `limit` for a `close` lane."""
    measured = 0
    for centroid in range(len(centroids)):
        rivals = close & false_lanes(load(scratch.scores, centroid * TILE) > limit)
        while rivals:
            lane = lowest_bit(rivals)
            rivals ^= 1 << lane
            if centroid != scratch.labels[lane]:
                measured += 1
                distance = squared_distance(scratch.block[lane], centroids[centroid])
                held = scratch.distances[lane]
                if distance < held or (distance == held and centroid < scratch.labels[lane]):
                    scratch.distances[lane], scratch.labels[lane] = distance, centroid
    return measured


@shared
def search(
    source: Source,
    start: int,
    stop: int,
    scratch: Scratch,
    packed: Tiles,
    centroid_tiles: Tiles,
    centroids: Doubles2,
    slack: float,
    labels: Ints1,
    gaps: Floats1,
    distances: Doubles1,
    roughness: float,
) -> int:
    """Do `Step.search` for a chunk. Return how many close calls were measured.

    A `slack` of 1 allows for the worst rounding, so labels are exact. A distance comes from its
    score, without reading the row, if that is right to within a share of `roughness`.
    """
    lanes, measured = scratch.lanes, 0
    to_score, to_distance = source.scale * source.scale, 1 / source.scale / source.scale
    for first in range(start, stop, TILE):
        count, k = min(TILE, stop - first), len(centroids)
        norm, slop = _score(source, first, count, packed, scratch, centroid_tiles, k)
        best, centroid_slop, gap = _rank(scratch, centroid_tiles, k)
        doubt = (slop + centroid_slop) * floats(slack)
        # Comparisons are written so that NaN, from overflow too, leaves a lane in doubt.
        close = false_lanes(gap > doubt + doubt) & first_lanes(count)
        wanted = close if len(labels) else 0
        if len(distances):
            store(lanes, _BEST * TILE, best + norm)
            vague = false_lanes(doubt < (best + norm) * floats(roughness)) & first_lanes(count)
            close &= wanted | vague
            wanted |= vague
        else:
            close &= wanted
        if wanted:
            unread = len(packed.words) > 0
            if unread and wanted == first_lanes(count):
                read_block(source, first, count, scratch.block)
                unread = False
            waiting = wanted
            while waiting:
                lane = lowest_bit(waiting)
                waiting ^= 1 << lane
                if unread:
                    read_row(source, first + lane, scratch.block[lane])
                distance = squared_distance(scratch.block[lane], centroids[scratch.labels[lane]])
                if not distance < math.inf:
                    return NOT_FINITE
                scratch.distances[lane], lanes[_LIMIT, lane] = distance, distance * to_score
        if close:
            limit = load(lanes, _LIMIT * TILE) - norm + slop * floats(slack)
            measured += _settle(scratch, centroids, close, limit)
        out = distances[first : first + count]
        for lane in range(len(out)):
            rough = lanes[_BEST, lane] * to_distance
            distance = scratch.distances[lane] if wanted >> lane & 1 else rough
            out[lane] = distance if distance < out[lane] else out[lane]
        _copy(scratch.labels, labels[first : first + count])
        _copy(lanes[_GAP], gaps[first : first + count])
    return measured


@kernel
def _copy(lanes: Any, out: Any) -> None:
    if len(out) == TILE:
        store(out, 0, load(lanes, 0))
    else:
        for lane in range(len(out)):
            out[lane] = lanes[lane]


@kernel
def gains(
    source: Source,
    start: int,
    stop: int,
    scratch: Scratch,
    packed: Tiles,
    candidates: Tiles,
    distances: Doubles1,
    out: Floats2,
) -> int:
    """Add to `out` (candidate, lane) the error that each candidate would save as a centroid."""
    lanes = scratch.lanes
    for first in range(start, stop, TILE):
        count = min(TILE, stop - first)
        norm, _ = _score(source, first, count, packed, scratch, candidates, len(out))
        store(lanes, _LIMIT * TILE, floats(-math.inf))
        store(lanes, _WEIGHT * TILE, floats(0))
        for lane in range(count):
            lanes[_LIMIT, lane] = distances[first + lane] * source.scale * source.scale
            lanes[_WEIGHT, lane] = source.weights[first + lane] if len(source.weights) else 1.0
        distance, weight = load(lanes, _LIMIT * TILE), load(lanes, _WEIGHT * TILE)
        limit = distance - norm
        for candidate in range(len(out)):
            at = candidate * TILE
            saved = larger(smaller(distance, limit - load(scratch.scores, at)), floats(0))
            store(out, at, dot(load(out, at), saved, weight))
    return 0
