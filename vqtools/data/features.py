"""The feature step: learned once from a reference, it gives any data the same coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.text import TextStep, embed
from vqtools.engine.rows import Doubles, Rows, unit_length
from vqtools.errors import InputError, naming, require
from vqtools.runtime.parallel import run, spans

Scale = Literal["auto", "standard", "robust", "minmax", "l2", "none"]

CATEGORY_WEIGHT = 0.5**0.5  # Two categories then lie one standard deviation apart.

_SAMPLE_VALUES = 1 << 22
_FARTHEST = 1e15  # Standard deviations. Farther values are cut, so their squares fit in float32.


@dataclass(frozen=True)
class Column:
    """A number, or a category with a feature for each value and a last one for any other."""

    name: str
    fill: float = 0.0  # Stands in for a missing number.
    categories: Sequence[str] = ()

    @property
    def width(self) -> int:
        return len(self.categories) + 1

    def contrast(self, found: NDArray[Any], usual: Doubles) -> str:
        """This column's features in a row, beside those of its centroid, in words."""
        if self.categories:
            names = [*(name or "missing" for name in self.categories), "a new value"]
            return f"{self.name} is {names[found.argmax()]} (usually {names[usual.argmax()]})"
        value = float(str(found[0] * 1))  # As its own type prints it: float32 0.1 stays 0.1.
        decimals = 1 - math.floor(math.log10(abs(value - usual[0]) or 1))
        return f"{self.name} is {value:.15g} (usually {round(usual[0], decimals) + 0:.15g})"


class Encoded(NamedTuple):
    values: NDArray[Any]  # In the user's units.
    points: NDArray[Any]  # Scaled: where distances are measured.
    missing: dict[str, int]


@dataclass(frozen=True)
class Features:
    columns: list[Column]  # Empty for vectors, whose columns have no names.
    left_out: dict[str, str]
    scale: str
    center: Doubles
    spread: Doubles
    vector_column: str | None
    text: TextStep | None = None

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Each column's first feature."""
        widths = [column.width for column in self.columns] or [1] * len(self.center)
        return np.cumsum([0, *widths[:-1]])

    @staticmethod
    def learn(dataset: Dataset, options: Reading, scale: Scale) -> tuple[Features, Encoded]:
        require(scale in get_args(Scale), f"scale is one of {', '.join(get_args(Scale))}.")
        text = None
        if options.text:
            text, (dataset,) = embed([dataset], options)
        if dataset.array is None:
            from vqtools.data.columns import encode, learn_columns

            columns, left_out, numbers = learn_columns(dataset, options)
            values, missing = encode(dataset, columns, numbers)
        else:
            columns, left_out, values, missing = [], {}, dataset.array, {}
        with naming(dataset.name):
            sample = Rows.of(values).read(slice(None, None, 1 + values.size // _SAMPLE_VALUES))
        if scale == "auto":
            is_embedding = bool(dataset.vector_column or text) or (
                not columns and _are_alike(sample.std(axis=0))
            )
            scale = "none" if is_embedding else "standard"
        center, spread = _center_and_spread(sample, scale)
        if columns:
            is_category = np.repeat(
                [bool(c.categories) for c in columns], [c.width for c in columns]
            )
            center[is_category], spread[is_category] = 0, 1
        features = Features(columns, left_out, scale, center, spread, dataset.vector_column, text)
        return features, Encoded(values, features._scaled(values, dataset.name), missing)

    def apply(self, dataset: Dataset) -> Encoded:
        dataset = self.text.apply(dataset) if self.text else dataset
        values, missing, count = dataset.array, dict[str, int](), len(self.center)
        if self.columns and dataset.table is not None:
            from vqtools.data.columns import encode

            values, missing = encode(dataset, self.columns)
        elif self.columns or values is None:
            kinds = (
                ("a table", "vectors")
                if values is None
                else ("an array", "a table with named columns")
            )
            raise InputError(f"{dataset.name} is {kinds[0]}, but the reference is {kinds[1]}.")
        if values.shape[1] != count:
            raise InputError(
                f"{dataset.name} has {values.shape[1]} columns, but the reference has {count}."
            )
        return Encoded(values, self._scaled(values, dataset.name), missing)

    def reading(self, options: Reading) -> Reading:
        """How to read new data, which need not have the columns that were ignored."""
        if self.text:
            return replace(options, ignore=(), vector=None, text=self.text.column)
        return replace(options, ignore=(), vector=options.vector or self.vector_column)

    def _scaled(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        if self.scale == "none":
            return values
        points = np.empty(values.shape, np.float32)

        def scale_chunk(span: tuple[int, int]) -> None:
            block = rows.read(slice(*span))
            block = (
                unit_length(block) if self.scale == "l2" else (block - self.center) / self.spread
            )
            points[slice(*span)] = block.clip(-_FARTHEST, _FARTHEST, out=block)

        with naming(name):
            rows = Rows.of(values)
            run(scale_chunk, spans(len(values), 1 + 2**16 // values.shape[1]))
        return points


def _are_alike(spreads: Doubles) -> bool:
    """Embeddings have a few dead and a few loud dimensions, so most is enough."""
    low, middle, high = np.quantile(spreads, [0.1, 0.5, 0.9], method="nearest")
    return bool(high <= 3 * low and spreads.max() <= 20 * middle)


def _center_and_spread(sample: Doubles, scale: str) -> tuple[Doubles, Doubles]:
    if scale in ("none", "l2"):
        return np.zeros(sample.shape[1]), np.ones(sample.shape[1])
    # One absurd value must not flatten its column, and so hide every other difference in it.
    low, high = np.quantile(sample[:: 1 + len(sample) // 5000], [0.05, 0.95], axis=0)
    reach = np.where(high > low, 20 * (high - low), np.inf)
    tamed = sample.clip(low - reach, high + reach)
    center, spread = tamed.mean(axis=0), tamed.std(axis=0)
    if scale == "minmax":
        center, spread = sample.min(axis=0), np.ptp(sample, axis=0)
    elif scale == "robust":
        low, center, high = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high > low, high - low, spread)
    # A constant column has no unit of its own. Any real change in it should stand out.
    constant = np.ptp(sample, axis=0) == 0
    center[constant] = sample[0, constant]
    spread[constant] = np.where(center == 0, 1, np.abs(center))[constant] / 100
    return center, spread
