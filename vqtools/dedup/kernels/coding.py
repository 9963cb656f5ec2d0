"""From rows to codes. No step here can lengthen the distance between two rows, but rounding."""

from typing import Any

from vqtools.dedup.kernels.layout import HALF_LENGTH, HEAD_PEAK, TAIL_PEAK
from vqtools.engine.kernels.layout import Source
from vqtools.engine.kernels.reading import read_row
from vqtools.native.arguments import Codes2, Doubles1, Doubles2, Floats1
from vqtools.native.build import kernel, reordered
from vqtools.native.simd import sqrt

_ROUNDER = 1.5 * 2**52  # Adding it rounds a float64.


@reordered
def _product(a: Doubles1, b: Doubles1) -> float:
    total = 0.0
    for column in range(len(a)):
        total += a[column] * b[column]
    return total


@kernel
def centre(
    source: Source,
    to_unit: int,
    middle: Doubles1,
    farthest: float,
    mixer: Doubles1,
    out: Doubles2,
    lengths: Doubles1,
    fingerprints: Doubles1,
) -> int:
    """Write each row less `middle`, and drawn in to `farthest`; and its length and fingerprint."""
    for number in range(len(out)):
        row = out[number]
        read_row(source, number, row)
        lengths[number], fingerprints[number] = sqrt(_product(row, row)), _product(row, mixer)
        factor = 1 / lengths[number] if to_unit and lengths[number] else 1.0
        for column in range(len(row)):
            row[column] = row[column] * factor - middle[column]
        length = sqrt(_product(row, row))
        if length > farthest:
            for column in range(len(row)):
                row[column] *= farthest / length
    return 0


@kernel
def _fold(values: Doubles1, peak: float) -> None:
    """Reflect at ±peak. Unlike clipping, that keeps far rows apart, however fine the steps."""
    for at in range(len(values)):
        turns = (values[at] * (0.25 / peak) + _ROUNDER) - _ROUNDER
        value = values[at] - turns * (4 * peak)
        values[at] = 2 * min(max(value, -peak), peak) - value


@kernel
def _round(values: Doubles1, out: Any) -> float:
    """Returns the squared error, which `values` then holds the parts of."""
    for at in range(len(values)):
        whole = (values[at] + _ROUNDER) - _ROUNDER
        out[at], values[at] = whole, values[at] - whole
    return _product(values, values)


@kernel
def _shorten(head: Doubles1) -> None:
    """Leave room for rounding twice, since centroids are rounded means."""
    longest = HALF_LENGTH - sqrt(len(head) / 2)
    for half in (0, 2):
        squared = 0.0
        for at in range(half, len(head), 4):
            squared += head[at] * head[at] + head[at + 1] * head[at + 1]
        if squared > longest * longest:
            for at in range(half, len(head), 4):
                head[at] *= longest / sqrt(squared)
                head[at + 1] *= longest / sqrt(squared)


@kernel
def encode(points: Doubles2, heads: Codes2, norms: Floats1, tails: Codes2, errors: Doubles1) -> int:
    """`points` are in steps, and are used up. `errors` gets the largest, of heads and of tails."""
    for number in range(len(points)):
        head, tail = points[number, : heads.shape[1]], points[number, heads.shape[1] :]
        _fold(head, HEAD_PEAK)
        _fold(tail, TAIL_PEAK)
        _shorten(head)
        errors[0] = max(errors[0], _round(head, heads[number]))
        errors[1] = max(errors[1], _round(tail, tails[number]))
        norm, code = 0, heads[number]
        for at in range(len(code)):
            norm += code[at] * code[at]
        norms[number] = norm
    return 0
