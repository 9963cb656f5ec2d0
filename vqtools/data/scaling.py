"""Finds each column's centre and spread, and puts rows on that scale."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.rows import LARGEST_VALUE, Doubles, Rows, unit_length
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import empty

Scale = Literal["auto", "standard", "robust", "minmax", "l2", "none"]

_SAMPLE_VALUES, _FEWEST_SAMPLED = 1 << 19, 4096
_FARTHEST = 1e15  # Standard deviations. Farther values are cut, so their squares fit in float32.


def sample_of(values: NDArray[Any]) -> Doubles:
    """All rows, or enough to scale by. Evenly spaced ones could fall in step with a cycle."""
    count, wanted = len(values), max(_SAMPLE_VALUES // values.shape[1], _FEWEST_SAMPLED)
    if count <= 2 * wanted:
        return Rows.of(values).read(slice(None))
    return Rows.of(values).read(np.sort(np.random.default_rng(0).choice(count, wanted, False)))


def tame_cells(sample: Doubles) -> NDArray[np.bool_]:
    """Which values are not absurd, as one in the wrong unit is.

    Each column is judged by how far 97% of it lies from its median. Where that is zero or nearly,
    the values that do differ set the standard.
    """
    some = np.sort(sample[:: 1 + len(sample) // 2048].T.copy())
    count, middle = some.shape[1], some[:, some.shape[1] // 2]
    offsets = np.sort(np.abs(some - middle[:, None]))
    same = (offsets == 0).sum(axis=1)
    ranks = np.maximum(min(int(0.97 * count), count - 2), (same + count - 1) // 2)
    reach = 30 * offsets[np.arange(len(some)), ranks]
    return np.abs(sample - middle) <= np.where(reach > 0, reach, np.inf)


def mean_and_deviation(sample: Doubles) -> tuple[Doubles, Doubles]:
    """Of the tame values: an absurd one would flatten its column, and hide all else in it."""
    is_tame = tame_cells(sample)
    counts, first = is_tame.sum(axis=0), sample[is_tame.argmax(axis=0), range(sample.shape[1])]
    offsets = (sample - first) * is_tame  # Exactly zero in a constant column.
    shift = offsets.sum(axis=0) / counts
    variance = np.einsum("ij,ij->j", offsets, offsets) / counts - shift**2
    return first + shift, np.sqrt(variance.clip(0))


def are_alike(spreads: Doubles) -> bool:
    """Embeddings have a few dead and a few loud dimensions, so most is enough."""
    low, middle, high = np.sort(spreads)[[round(q * (len(spreads) - 1)) for q in (0.1, 0.5, 0.9)]]
    return bool(high <= 3 * low and spreads.max() <= 20 * middle)


def center_and_spread(
    sample: Doubles, scale: Scale, is_array: bool
) -> tuple[Scale, Doubles, Doubles]:
    """Also says which scale "auto" came to."""
    center, spread = mean_and_deviation(sample)
    if scale == "auto":
        scale = "none" if is_array and are_alike(spread) else "standard"
    if scale in ("none", "l2"):
        return scale, np.zeros_like(center), np.ones_like(spread)
    if scale == "minmax":
        center, spread = sample.min(axis=0), np.ptp(sample, axis=0)
    elif scale == "robust":
        low, center, high = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high > low, high - low, spread)
    return scale, center, np.where(spread > 0, spread, unit_of_constant(center))


def unit_of_constant(values: Doubles) -> Doubles:
    """A constant column has no unit of its own. Any real change in it should stand out."""
    return np.where(values == 0, 1, np.abs(values)) / 100


def standardize(
    values: NDArray[Any], center: Doubles, spread: Doubles, to_unit_length: bool
) -> NDArray[np.float32]:
    """`(values - center) / spread`. A value that is not finite is refused by its row."""
    rows, size = Rows.of(values), min(1 + 2**16 // len(center), len(values))
    order: Literal["C", "F"] = "F" if values.strides[0] < values.strides[1] else "C"
    points = empty(values.shape, np.float32, order, shared=True)
    # float32 values gain nothing from wider arithmetic, if the scale is well inside its range.
    is_narrow = values.dtype == np.float32 and 1e-20 < spread.min() <= spread.max() < 1e20
    # Written out for a whole chunk, so that NumPy's inner loops are long.
    shift, factor = (np.empty_like(points[:size], "f4" if is_narrow else "f8") for _ in range(2))
    with np.errstate(over="ignore"):
        shift[:], factor[:] = center, 1 / spread
    nearest = min(_FARTHEST, LARGEST_VALUE / 2 / spread.max())

    def scale_chunk(span: tuple[int, int]) -> None:
        chunk, count = slice(*span), span[1] - span[0]
        out = points[chunk]
        with np.errstate(all="ignore"):
            np.multiply(values[chunk] - shift[:count], factor[:count], out=out, casting="same_kind")
            if to_unit_length:
                out[:] = unit_length((rows.read(chunk) - center) / spread)
            elif not -nearest < out.min() <= out.max() < nearest:
                far = ((rows.read(chunk) - center) / spread).clip(-_FARTHEST, _FARTHEST)
                np.copyto(out, far, where=~(np.abs(out) < nearest))

    run(scale_chunk, spans(len(values), size))
    return points


def quantile(values: NDArray[Any], share: float) -> float:
    """The nearest rank. On a few thousand values, `np.quantile` is mostly overhead."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
