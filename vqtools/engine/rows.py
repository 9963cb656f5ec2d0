"""The rows being clustered: a view of the caller's array, which is never copied or changed."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vqtools.engine.stack import Stack, some_rows
from vqtools.errors import InputError, require
from vqtools.runtime.parallel import spans

Metric = Literal["euclidean", "cosine"]
Doubles = NDArray[np.float64]
Labels = NDArray[np.int32]
Indices = NDArray[np.int64]

LARGEST_VALUE = 1e140  # Sums of squares of these still fit in a float64.
_PROBE_ROWS = 33


@dataclass(frozen=True)
class Rows:
    array: NDArray[Any] | Stack
    weights: Doubles | None  # One for each of these rows. None means 1.
    cosine: bool  # Rows are scaled to unit length as they are read.
    # Fast arithmetic sees (row - origin) * scale: float32 loses the distance when the mean
    # dwarfs the spread, and has little range.
    origin: Doubles
    scale: float
    picks: Indices | None = None  # Which rows of `array`. None means all.

    @staticmethod
    def of(x: ArrayLike, weights: ArrayLike | None = None, metric: Metric = "euclidean") -> Rows:
        """Check the shape, type and weights. Values are checked as they are first read."""
        require(
            metric in ("euclidean", "cosine"), f"metric is euclidean or cosine, not {metric!r}."
        )
        array = as_matrix(x)
        count, columns = array.shape
        picks = None
        if isinstance(array, Stack) and array.picks is not None:
            array, picks = Stack(array.parts), array.picks
        rows = Rows(
            array, _checked_weights(weights, count), metric == "cosine", np.zeros(0), 1.0, picks
        )
        probe = rows.read(slice(0, count, -(-count // _PROBE_ROWS)))
        middle = np.sort(probe, axis=0)[len(probe) // 2]
        spreads = np.sort(np.abs(probe - middle).max(axis=1))
        spread = spreads[len(spreads) // 2] or spreads[-1]
        origin = np.concatenate([middle, np.zeros(-columns % 4)])
        return replace(rows, origin=origin, scale=2.0 ** min(-math.frexp(spread)[1], 500))

    def __len__(self) -> int:
        return len(self.array if self.picks is None else self.picks)

    @property
    def columns(self) -> int:
        return self.array.shape[1]

    @property
    def resolution(self) -> float:
        """Rows this close are the same. Scaling to unit length leaves a little rounding."""
        return 1e-26 if self.cosine else 0.0

    def subset(self, places: Indices, weights: Doubles | None = None) -> Rows:
        """Some of these rows, with new weights or their own."""
        if weights is None and self.weights is not None:
            weights = self.weights[places]
        picks = places if self.picks is None else self.picks[places]
        return replace(self, picks=picks, weights=weights)

    def between(self, start: int, stop: int) -> Rows:
        """A run of these rows. In errors, its rows may be numbered from its own start."""
        weights = None if self.weights is None else self.weights[start:stop]
        if self.picks is None:
            return replace(self, array=some_rows(self.array, slice(start, stop)), weights=weights)
        return replace(self, picks=self.picks[start:stop], weights=weights)

    def weighted(self, values: NDArray[Any], places: slice | Indices = slice(None)) -> NDArray[Any]:
        """`values`, one for each row in `places`, times those rows' weights."""
        return values if self.weights is None else values * self.weights[places]

    def read(self, places: slice | Indices, checked: bool = True) -> Doubles:
        """A float64 copy of a few rows."""
        chosen = self.array[places if self.picks is None else self.picks[places]]
        block = np.array(chosen, np.float64, order="C")
        if checked and not self._usable(block).all():
            self.refuse()
        return unit_length(block) if self.cosine else block

    def check(self) -> None:
        """Raise an error that names the first unusable row, if there is one."""
        for start, stop in spans(len(self.array), max(1, 2**20 // self.columns)):
            block = self.array[start:stop].astype(np.float64)
            for row in np.flatnonzero(~self._usable(block))[:1]:
                raise InputError(_fault(start + row, block[row]))

    def refuse(self) -> NoReturn:
        """Explain why a distance was not finite."""
        self.check()
        raise InputError("the distances are too large to compute. Scale the data down.")

    def _usable(self, block: Doubles) -> NDArray[np.bool_]:
        peaks = np.abs(block).max(axis=1)
        return (peaks <= LARGEST_VALUE) & (peaks >= (1 / LARGEST_VALUE if self.cosine else 0))


def as_matrix(x: ArrayLike) -> NDArray[Any]:
    """`x` as a 2-D array of real numbers, with no copy if it already is one."""
    if isinstance(x, Stack):
        return x  # type: ignore[return-value]
    if hasattr(x, "toarray"):
        raise InputError("sparse matrices are not supported. Convert with .toarray().")
    if hasattr(x, "mask") and isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        x = np.ma.filled(x.astype(np.float64), np.nan)
    try:
        array = np.asarray(x)
        is_real = array.dtype.kind in "fiubO"
        if is_real and (array.dtype == object or not array.dtype.isnative or array.itemsize > 8):
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data is not a table of numbers ({error}).") from None
    if not is_real:
        raise InputError(f"the data holds {array.dtype} values, not real numbers.")
    if array.ndim != 2:
        hint = " For one column, use x.reshape(-1, 1)." if array.ndim == 1 else ""
        raise InputError(f"the data has shape {array.shape}, not (rows, columns).{hint}")
    if 0 in array.shape:
        raise InputError(f"the data is empty: its shape is {array.shape}.")
    return array


def unit_length(vectors: Doubles) -> Doubles:
    """Each row scaled to length 1. Rows of zeros stay as they are."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.where(lengths > 0, lengths, 1)[:, None]


def _fault(row: int, values: Doubles) -> str:
    for column in np.flatnonzero(~(np.abs(values) <= LARGEST_VALUE))[:1]:
        value = values[column]
        cause = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
        limit = f", past the limit of {LARGEST_VALUE:g}" if np.isfinite(value) else ""
        return f"row {row}, column {column} is {cause}{limit}. Fix or remove that row."
    return f"row {row} is all zeros, so it has no cosine with any other. Fix or remove it."


def _checked_weights(weights: ArrayLike | None, count: int) -> Doubles | None:
    if weights is None:
        return None
    checked = np.ascontiguousarray(weights, np.float64)
    if checked.shape != (count,):
        raise InputError(f"there are {count:,} rows, but the weights have shape {checked.shape}.")
    for row in np.flatnonzero(~((checked >= 0) & (checked < np.inf)))[:1]:
        raise InputError(f"row {row} has weight {checked[row]}. Weights are finite, and 0 or more.")
    if not checked.any():
        raise InputError("every weight is zero. At least one must be above zero.")
    return checked
