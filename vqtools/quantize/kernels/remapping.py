"""Gives each pixel a palette entry, with Floyd-Steinberg error diffusion where it is wanted.

A pixel needs the errors to its left and above, so a line cannot be done at once. Each lane takes
one line of a band instead, two pixels behind the line above.
"""

import math
from typing import Any

from vqtools.native.arguments import Bytes2, Floats2, Ints2
from vqtools.native.build import kernel
from vqtools.native.simd import (
    TILE,
    broadcast,
    dot,
    false_lanes,
    floats,
    gather,
    ints,
    lane_numbers,
    larger,
    largest_lane,
    load,
    shift_in,
    smaller,
    sqrt,
    store,
    where,
)
from vqtools.quantize.kernels.layout import (
    BLOCK_BITS,
    CARRIED,
    CHOSEN,
    ERROR,
    GRAINY,
    POINT,
    TARGET,
    UP,
    UP_LEFT,
    Conversion,
    Diffusion,
    Entries,
    Lanes,
)
from vqtools.quantize.kernels.points import points_of

# A score is a squared distance whose last 8 bits name an entry, so one integer minimum finds both.
_NO_SCORE = 0x7F000000


@kernel
def _distance(target: Any, a: Any, b: Any, c: Any) -> Any:
    first, second, third = target[0] - a, target[1] - b, target[2] - c
    return dot(dot(first * first, second, second), third, third)


@kernel
def _to_entry(target: Any, axes: Floats2, entry: int) -> Any:
    count = axes.shape[1]
    a, b = broadcast(axes, entry), broadcast(axes, count + entry)
    return _distance(target, a, b, broadcast(axes, 2 * count + entry))


@kernel
def _score(distance: Any, entry: int) -> Any:
    return ints(distance) & ints(-256) | ints(entry)


@kernel
def _start(entries: Entries, value: float, extra: int) -> int:
    return entries.starts[min(max(int(value * 256 + 128) + extra, 0), 256)]


@kernel
def _best_of(target: Any, axes: Floats2, start: int, stop: int, best: Any) -> Any:
    for entry in range(start, stop):
        best = smaller(_score(_to_entry(target, axes, entry), entry), best)
    return best


@kernel
def _nearest_opaque(target: Any, entries: Entries) -> Any:
    """Try the entries as light as some lane, and then those that could still be nearer."""
    low, high = entries.first_opaque, entries.axes.shape[1]
    start = max(_start(entries, -largest_lane(floats(0) - target[0]), 0) - 2, low)
    stop = min(_start(entries, largest_lane(target[0]), 1) + 2, high)
    best = _best_of(target, entries.axes, start, stop, ints(_NO_SCORE))
    reach = smaller(sqrt(floats(best | ints(255))), floats(2))
    lowest = _start(entries, -largest_lane(reach - target[0]), 0)
    highest = _start(entries, largest_lane(reach + target[0]), 1)
    best = _best_of(target, entries.axes, lowest, start, best)
    return _best_of(target, entries.axes, stop, highest, best)


@kernel
def _nearest_of_all(target: Any, alpha: Any, entries: Entries, opaque_best: Any) -> Any:
    axes = entries.axes
    gap = alpha - broadcast(axes, axes.size - 1)
    best = ints(dot(floats(opaque_best), gap, gap)) & ints(-256) | opaque_best & ints(255)
    for entry in range(entries.first_opaque):
        gap = alpha - broadcast(axes, 3 * axes.shape[1] + entry)
        best = smaller(_score(dot(_to_entry(target, axes, entry), gap, gap), entry), best)
    return best


@kernel
def _aim(lanes: Lanes, diffusion: Diffusion, x: int, dithered: Any) -> None:
    """Gather the neighbours' errors, and move each point by its share of them."""
    for axis in range(4):
        rows = lanes.axes[axis]
        left, up = load(rows, ERROR * TILE), load(rows, UP * TILE)
        up_right = shift_in(lanes.above[x + 1, axis], left)
        carried = dot(load(rows, UP_LEFT * TILE) * floats(1 / 16), up, floats(5 / 16))
        carried = dot(dot(carried, up_right, floats(3 / 16)), left, floats(7 / 16))
        carried = where(dithered, carried, floats(0))
        store(rows, UP_LEFT * TILE, up)
        store(rows, UP * TILE, up_right)
        store(rows, CARRIED * TILE, carried)
        target = dot(load(rows, POINT * TILE), carried, broadcast(diffusion.gains, axis))
        store(rows, TARGET * TILE, target)


@kernel
def _choose(lanes: Lanes, entries: Entries, words: Any, dithered: Any, thrift: Any) -> Any:
    a, b, c, d = lanes.axes[0], lanes.axes[1], lanes.axes[2], lanes.axes[3]
    at, alpha = TARGET * TILE, words >> ints(24)
    target = (load(a, at), load(b, at), load(c, at))
    best = _nearest_opaque(target, entries)
    before, is_opaque = load(lanes.entries, 0), alpha == ints(255)
    was = CHOSEN * TILE
    staying, gap = _distance(target, load(a, was), load(b, was), load(c, was)), load(d, at)
    gap = gap - load(d, was)
    staying = dot(staying, gap, gap)
    if false_lanes(is_opaque):
        best = where(is_opaque, best, _nearest_of_all(target, load(d, at), entries, best))
    may_stay = dithered & ((ints(entries.first_opaque - 1) < before) | (alpha < ints(255)))
    chosen = where(may_stay & (staying < floats(best) + thrift), before, best & ints(255))
    return where(alpha == ints(0), ints(0), chosen)


@kernel
def _pass_on(
    lanes: Lanes, entries: Entries, diffusion: Diffusion, dithered: Any, grain: Any
) -> None:
    chosen = load(lanes.entries, 0)
    for axis in range(4):
        rows, limit = lanes.axes[axis], diffusion.limits[axis]
        shown = gather(entries.axes[axis], chosen)
        error = load(rows, POINT * TILE) - shown + load(rows, CARRIED * TILE)
        error = error * dot(
            broadcast(diffusion.leaks, axis), grain, broadcast(diffusion.grain_leaks, axis)
        )
        error = larger(smaller(error, floats(limit)), floats(-limit))
        store(rows, CHOSEN * TILE, shown)
        store(rows, ERROR * TILE, where(dithered, error, floats(0)))


@kernel
def remap(
    words: Ints2,
    roughness: Floats2,
    conversion: Conversion,
    entries: Entries,
    diffusion: Diffusion,
    lanes: Lanes,
    indices: Bytes2,
) -> int:
    """Fill `indices`. A pixel whose block has a negative `roughness` takes its nearest entry."""
    height, width = words.shape
    shift, zero = ints(BLOCK_BITS), ints(0)
    for top in range(0, height, TILE):
        count = min(TILE, height - top)
        ys = smaller(lane_numbers(), ints(count - 1)) + ints(top)
        line_starts, block_starts = ys * ints(width), (ys >> shift) * ints(roughness.shape[1])
        lag = lane_numbers() + lane_numbers()
        latest, quiet_steps = zero, 0
        for x in range(-1, width + 2 * count + 1):
            wanted = ints(x) - lag
            xs = smaller(larger(wanted, zero), ints(width - 1))
            pixels = gather(words, line_starts + xs)
            rough = gather(roughness, block_starts + (xs >> shift))
            rough = where((xs == wanted) & (lane_numbers() < ints(count)), rough, floats(-1))
            rough = where(pixels >> ints(24) == zero, floats(-1), rough)
            for solid in range(len(entries.solids)):
                rough = where(pixels == broadcast(entries.solids, solid), floats(-1), rough)
            dithered = rough > floats(-0.5)
            quiet_steps = 0 if false_lanes(rough < floats(-0.5)) else quiet_steps + 1
            # With nothing to dither here or just before, a pixel's entry depends on it alone.
            if quiet_steps < 4 or false_lanes(pixels == latest):
                points = points_of(pixels, conversion)
                store(lanes.axes[0], POINT * TILE, points[0])
                store(lanes.axes[1], POINT * TILE, points[1])
                store(lanes.axes[2], POINT * TILE, points[2])
                store(lanes.axes[3], POINT * TILE, points[3])
                _aim(lanes, diffusion, min(x, width - 1), dithered)
                grain = rough * rough / dot(floats(GRAINY * GRAINY), rough, rough)
                thrift = dot(floats(diffusion.thrift), rough, floats(diffusion.rough_thrift))
                thrift = dot(thrift, grain, floats(diffusion.grain_thrift))
                thrift = where(zero < xs, thrift, floats(-math.inf))
                store(lanes.entries, 0, _choose(lanes, entries, pixels, dithered, thrift))
                _pass_on(lanes, entries, diffusion, dithered, grain)
            latest = pixels
            first, stop = max((x - width + 2) >> 1, 0), min((x + 2) >> 1, count)
            for lane in range(first, stop):
                indices[top + lane, x - 2 * lane] = entries.numbers[lanes.entries[lane]]
            if stop == TILE and first < stop:
                for axis in range(4):
                    lanes.above[x - 2 * (TILE - 1), axis] = lanes.axes[axis, ERROR, TILE - 1]
    return 0
