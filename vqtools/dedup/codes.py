"""Short codes whose distances never overstate those between rows, beyond a known rounding error.

A row is projected on its principal axes. The first few make its head, with which all pairs are
compared. Its tail is looked at only for pairs whose heads are close.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.dedup.kernels import MODULE
from vqtools.dedup.kernels.layout import HALF_LENGTH, HEAD_PEAK, TAIL_PEAK
from vqtools.dedup.vectors import Vectors
from vqtools.engine.axes import principal_axes
from vqtools.engine.rows import Doubles
from vqtools.runtime.executor import spread
from vqtools.runtime.journal import remembered
from vqtools.runtime.parallel import spans
from vqtools.runtime.workspace import empty

_WIDTHS = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_FEWEST_STEPS, _MOST_STEPS = 16, 200  # Of a head, in the distance that makes a match.
_MOST_BYTES = 540 << 20  # Of codes, unless heads alone need more.


class Coder(NamedTuple):
    middle: Doubles
    matrix: NDArray[Any]  # From a centred row to its head and tail, in steps.
    head: int  # Bytes.
    head_scale: float  # Steps to a unit of distance.
    tail_scale: float


class Codes(NamedTuple):
    heads: NDArray[np.int8]
    norms: NDArray[np.float32]
    tails: NDArray[np.int8]
    head_error: float  # The most that rounding moved any, in its own steps.
    tail_error: float
    lengths: Doubles  # Of the rows.
    fingerprints: Doubles


def fit_coder(
    sample: Doubles,
    radius: float,
    rows: int,
    pairs: float,
    head_cost: Callable[[int], float],
    rng: np.random.Generator,
) -> Coder:
    """For `rows` in all, among which a search for `radius` stands in for comparing `pairs`.

    `head_cost` gives the nanoseconds that the search spends on heads of so many bytes.
    """
    middle = np.median(sample[:: 1 + len(sample) // 64], axis=0)
    centred = sample - middle
    lengths = np.linalg.norm(centred, axis=1)
    # Working in units of the usual length, with wild rows drawn in, keeps float32 in range.
    unit = float(np.quantile(lengths, 0.9)) or radius or 1.0
    centred = (centred / np.maximum(lengths / 3, unit)[:, None]).astype(np.float32)
    axes = principal_axes(centred, _WIDTHS[-1], rng)
    reach = min(max(radius / unit, 1e-9), 1e9)
    head, whole = _widths(
        centred[:1000] @ axes.astype(np.float32), reach, len(axes), rows, pairs, head_cost
    )
    axes = np.pad(axes, ((0, 0), (0, max(whole - axes.shape[1], 0))))
    # Turning the head spreads its range evenly over its bytes.
    head_axes = axes[:, :head] @ np.linalg.qr(rng.normal(size=(head, head)))[0]
    heads, tails = (np.abs(centred[:1000] @ part) for part in (head_axes, axes[:, head:whole]))
    scale = min(
        _scale(heads, 0.999, HEAD_PEAK),
        _scale(np.linalg.norm(heads, axis=1), 0.99, 1.3 * HALF_LENGTH),
    )
    scale = min(max(scale, _FEWEST_STEPS / reach), _MOST_STEPS / reach)
    tail_scale = min(max(_scale(tails, 0.999, TAIL_PEAK), scale), 8 * scale)
    matrix = np.hstack([head_axes * scale, axes[:, head:whole] * tail_scale]) / unit
    is_coarse = scale < 2**11 and 1e-20 < unit < 1e20
    matrix = matrix.astype(np.float32 if is_coarse else np.float64)
    return Coder(middle, matrix, head, scale / unit, tail_scale / unit)


def encode(vectors: Vectors, coder: Coder, number: int) -> Codes:
    """`number` tells the job's inputs apart."""
    heads, norms, tails, lengths, fingerprints, errors = remembered(
        ("codes", number, coder), lambda: _encode(vectors, coder)
    )
    return Codes(heads, norms, tails, errors[0] + 0.5, errors[1], lengths, fingerprints)


def _encode(vectors: Vectors, coder: Coder) -> list[NDArray[Any]]:
    matrix = coder.matrix
    kinds = [
        ((coder.head,), np.int8),
        ((), np.float32),
        ((matrix.shape[1] - coder.head,), np.int8),
        *[((), np.float64)] * 2,
    ]
    arrays = [empty((len(vectors), *shape), kind, shared=True) for shape, kind in kinds]
    # Beyond this, the product's own rounding could pass half a step.
    farthest = (2**14 if matrix.dtype == np.float32 else 2**43) / coder.head_scale

    def encode_span(span: tuple[int, int]) -> list[NDArray[Any]]:
        count, errors = span[1] - span[0], np.zeros(2)
        heads, norms, tails, lengths, marks = (np.empty((count, *s), kind) for s, kind in kinds)
        for start, stop in spans(count, vectors.block_rows):
            some, rows = slice(start, stop), span[0] + np.arange(start, stop)
            points, lengths[some], marks[some] = vectors.read(rows, coder.middle, farthest)
            points = (points.astype(matrix.dtype, copy=False) @ matrix).astype(np.float64)
            MODULE.load().encode(points, heads[some], norms[some], tails[some], errors)
        return [heads, norms, tails, lengths, marks, errors]

    def take(span: tuple[int, int], parts: list[NDArray[Any]]) -> Doubles:
        for array, part in zip(arrays, parts, strict=False):
            array[slice(*span)] = part
        return parts[-1]

    return [*arrays, np.sqrt(np.max(spread(encode_span, spans(len(vectors), 4096), take), axis=0))]


def _widths(
    points: NDArray[np.float32],
    reach: float,
    columns: int,
    rows: int,
    pairs: float,
    head_cost: Callable[[int], float],
) -> tuple[int, int]:
    """The bytes of a head, and of a whole code, that a model of the time favours."""
    widths = [
        width
        for before, width in zip((0, *_WIDTHS), _WIDTHS, strict=False)
        if before < points.shape[1]
    ]
    passing = dict(zip(widths, _shares_within(points, widths, 1.08 * reach), strict=True))

    def nanoseconds(choice: tuple[int, int]) -> float:
        head, whole = choice
        tails, measured = (pairs * (passing[width] - passing[widths[-1]]) for width in choice)
        coding = rows * whole * (10 + columns / 40)  # With a price on memory.
        return (
            head_cost(head)
            + tails * (12 + (whole - head) / 16)
            + measured * (120 + columns / 2)
            + coding
        )

    # A sample seldom shows the few pairs that a short tail lets through, and each costs much.
    wholes = [width for width in widths if min(128, widths[-1]) <= width <= _MOST_BYTES / rows]
    choices = [(head, max(head, whole)) for head in widths for whole in wholes or [0]]
    return min(choices, key=nanoseconds)


def _shares_within(points: NDArray[np.float32], widths: Sequence[int], reach: float) -> list[float]:
    """Of pairs between the two halves of `points`, by their first so many columns."""
    first, second = points[::2], points[1::2]
    squared, shares = np.zeros((len(first), len(second)), np.float32), []
    for start, stop in zip((0, *widths), widths, strict=False):
        a, b = first[:, start:stop], second[:, start:stop]
        squared += np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        shares.append(int(np.count_nonzero(squared <= reach**2)) / max(squared.size, 1))
    return shares


def _scale(sizes: NDArray[Any], share: float, limit: float) -> float:
    """That brings this share of `sizes` within the limit."""
    usual = float(np.quantile(sizes, share)) if sizes.size else 0.0
    return limit / usual if usual else math.inf
