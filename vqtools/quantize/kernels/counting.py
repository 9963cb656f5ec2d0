"""Passes over all pixels that count: colours, the steps between neighbours, and errors."""

from typing import Any

from numba import uint64

from vqtools.native.arguments import Bytes1, Doubles2, Floats1, Ints1, Ints2, Longs1
from vqtools.native.build import kernel, shared
from vqtools.native.simd import (
    TILE,
    byte_gaps,
    byte_quad,
    convert,
    dot,
    false_lanes,
    first_lane,
    floats,
    ints,
    load,
    quad,
    quad_sum,
    smaller,
    store,
    where,
)
from vqtools.native.target import MOST_LANES
from vqtools.quantize.kernels.layout import (
    BLACK,
    BLOCK_BITS,
    CALM_SHIFT,
    COUNT,
    LEVEL,
    SAME_SHIFT,
    STEPS_SHIFT,
    USED,
    VISIBLE_LEVEL,
    WEIGHT,
    WHITE,
    WORD,
    Table,
)

_LOW = 0xFFFFFFFF
_GENTLE = 12  # Levels, summed over the channels and both neighbours.
_KEYS, _WEIGHTS, _NOTES = 2, 3, 4  # Rows of a survey's scratch, after two lines of pixels.


@kernel
def _keys(words: Any, level: int) -> Any:
    """What tells cells apart. White and black keep their own, and alpha never mixes with opaque."""
    keys, alpha = words, words >> ints(24)
    if level > VISIBLE_LEVEL:
        # Red and blue lose a bit first. Red ends in 0 and blue in 1, unlike white and black.
        red, green, blue = (level + 2) // 3, level // 3, (level + 1) // 3
        dropped = ((1 << red) - 1) | ((1 << green) - 1) << 8 | ((1 << blue) - 1) << 16
        soft = where(alpha == ints(255), ints(0), ints(((1 << green) - 1) << 24))
        keys = words & ((ints(dropped) | soft) ^ ints(-1)) | ints(1 << 16)
        keys = where((words == ints(WHITE)) | (words == ints(BLACK)), words, keys)
    return where(alpha == ints(0), ints(0), keys) if level >= VISIBLE_LEVEL else keys


@kernel
def _place(slots: Longs1, key: int) -> Any:
    """Where a key is, or would go."""
    last = uint64(len(slots) - 1)
    place = uint64(key * 0x61C8864680B583EB) >> uint64(40) & last
    while slots[place] >> 32 != key and slots[place]:
        place = (place + uint64(1)) & last
    return place


@kernel
def _row(table: Table, key: int, word: int) -> int:
    """A key's cell, which is new if need be. There must be a free row."""
    place = _place(table.slots, key)
    if not table.slots[place]:
        store(table.cells, 8 * table.state[USED], quad(0, 0, 0, 0))
        store(table.cells, 8 * table.state[USED] + WEIGHT, quad(0, 0, word, 0))
        table.state[USED] += 1
        table.slots[place] = key << 32 | table.state[USED]
    return (table.slots[place] & _LOW) - 1


@kernel
def _add(cells: Doubles2, row: int, sums: Any, weight: float, count: float) -> None:
    store(cells, 8 * row, load(cells, 8 * row) + sums)
    store(cells, 8 * row + WEIGHT, load(cells, 8 * row + WEIGHT) + quad(weight, count, 0, 0))


@shared
def _add_cell(table: Table, cells: Doubles2, row: int) -> None:
    sums, weight, count = load(cells, 8 * row), cells[row, WEIGHT], cells[row, COUNT]
    word = int(cells[row, WORD])
    key = first_lane(_keys(ints(word), table.state[LEVEL]))
    _add(table.cells, _row(table, key, word), sums, weight, count)


@shared
def coarsen(table: Table, level: int) -> int:
    """Go on to `level`, and further until there are free rows for a tile of pixels."""
    while table.state[LEVEL] < level or table.state[USED] + MOST_LANES > len(table.cells):
        used = table.state[USED]
        table.state[USED], table.state[LEVEL] = 0, max(level, table.state[LEVEL] + 1)
        for place in range(len(table.slots)):
            table.slots[place] = 0
        for row in range(used):
            _add_cell(table, table.cells, row)
    return 0


@kernel
def add_cells(table: Table, cells: Doubles2) -> int:
    """Add another table's cells, which are no coarser."""
    for row in range(len(cells)):
        _add_cell(table, cells, row)
        coarsen(table, 0)
    return 0


@kernel
def _byte_pairs(gaps: Any) -> Any:
    return (gaps & ints(0xFF00FF)) + (gaps >> ints(8) & ints(0xFF00FF))


@kernel
def survey(
    words: Ints2,
    start: int,
    stop: int,
    weighing: Floats1,
    table: Table,
    scratch: Ints2,
    blocks: Ints2,
) -> int:
    """Add some lines to `table`, and describe them in `blocks`.

    A pixel weighs `a + b / (c + step^2)`, rounded down, where `weighing` is a, b and c.
    `scratch` has 5 rows, a tile longer than a line. It and `blocks` are zeros at first.
    """
    width, keys, weights, notes = words.shape[1], scratch[_KEYS], scratch[_WEIGHTS], scratch[_NOTES]
    for y in range(start - 1, stop):
        source, line, above = words[max(y, 0)], scratch[y & 1], scratch[~y & 1]
        line[0], shifted = source[0], line[1:]
        for x in range(width):
            shifted[x] = source[x]
        if y < start:
            continue
        for x in range(0, width, TILE):
            here, count = load(line, x + 1), min(TILE, width - x)
            pairs = _byte_pairs(byte_gaps(here, load(line, x)))
            pairs = pairs + _byte_pairs(byte_gaps(here, load(above, x + 1)))
            steps = smaller((pairs & ints(0xFFFF)) + (pairs >> ints(16)), ints(255))
            same = where(steps == ints(0), ints(1 << SAME_SHIFT), ints(0))
            calm = where(steps < ints(_GENTLE + 1), ints(1 << CALM_SHIFT), ints(0))
            store(notes, x, load(notes, x) + same + calm + (steps << ints(STEPS_SHIFT)))
            damping = dot(floats(weighing[2]), convert(steps), convert(steps))
            store(weights, 0, convert(floats(weighing[0]) + floats(weighing[1]) / damping))
            store(keys, 0, _keys(here, table.state[LEVEL]))
            # A flat stretch takes one visit to the table.
            visits, repeats = (count, 1) if false_lanes(steps == ints(0)) else (1, count)
            for lane in range(visits):
                keys[lane] = _row(table, keys[lane], shifted[uint64(x + lane)])
            for lane in range(visits):
                word, weight = shifted[uint64(x + lane)], weights[lane] * repeats
                sums = byte_quad(word) * quad(weight, weight, weight, weight)
                _add(table.cells, keys[lane], sums, weight, repeats)
            if table.state[USED] + MOST_LANES > len(table.cells):
                coarsen(table, 0)
        if (y + 1) >> BLOCK_BITS > y >> BLOCK_BITS or y + 1 == stop:
            for x in range(width):
                blocks[y >> BLOCK_BITS, x >> BLOCK_BITS] += notes[x]
                notes[x] = 0
    return 0


@kernel
def look_up(words: Ints1, table: Table, numbers: Bytes1, indices: Bytes1) -> int:
    """Write the number of each word's cell. Every word has one."""
    number = 0
    for at in range(len(words)):
        if at == 0 or words[at] != words[at - 1]:
            key = first_lane(_keys(ints(words[at]), table.state[LEVEL]))
            number = numbers[(table.slots[_place(table.slots, key)] & _LOW) - 1]
        indices[at] = number
    return 0


@kernel
def measure(words: Ints1, indices: Bytes1, palette: Ints1, counts: Longs1) -> int:
    """Count each entry's pixels. Return the squared error on black plus that on white.

    The error is in levels times 255, so at most 2^20 words fit in a call.
    """
    total, opaque = 0, quad(0, 0, 0, 0)
    for at in range(len(words)):
        old, new = words[at], palette[indices[at]]
        counts[indices[at]] += 1
        old_alpha, new_alpha = old >> 24 & 255, new >> 24 & 255
        if old_alpha & new_alpha == 255:
            change = byte_quad(old) - byte_quad(new)
            opaque = dot(opaque, change, change)
            continue
        for shift in (0, 8, 16):
            on_black = (old >> shift & 255) * old_alpha - (new >> shift & 255) * new_alpha
            on_white = on_black - 255 * (old_alpha - new_alpha)
            total += on_black * on_black + on_white * on_white
    return total + 2 * 255 * 255 * int(quad_sum(opaque))
