"""The feature step: learned once from a reference, it gives any data the same coordinates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from vqtools.data.column import Column
from vqtools.data.dataset import Dataset, Reading
from vqtools.data.scaling import Scale, center_and_spread, sample_of, standardize
from vqtools.data.text import TextStep, embed
from vqtools.engine.rows import Doubles, Labels
from vqtools.engine.stack import some_rows
from vqtools.errors import InputError, naming, require

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Shaping:
    """The choices that settle what columns count for. Each is a keyword and a command option."""

    scale: Scale = "auto"
    weight: Mapping[str, float] = field(default_factory=dict)
    log: Sequence[str] = ()
    id: str | None = None  # Names rows, and is not measured.
    time: str | None = None  # Orders rows, and is not measured.

    def __post_init__(self) -> None:
        require(self.scale in get_args(Scale), f"scale is one of {', '.join(get_args(Scale))}.")
        require(isinstance(self.weight, Mapping), 'weight is a dict, such as {"amount": 2}.')
        for name, weight in self.weight.items():
            require(
                isinstance(weight, Real) and 1e-6 <= float(weight) <= 1e6,
                f'The weight of "{name}" must be from 0.000001 to 1000000, not {weight}. To leave '
                "a column out, ignore it.",
            )
        object.__setattr__(self, "log", (self.log,) if isinstance(self.log, str) else self.log)


@dataclass(frozen=True)
class Cells:
    """What the features don't show of a table's cells, by column name."""

    gaps: dict[str, Mask] = field(default_factory=dict)  # For columns that have any.
    novel: dict[str, Mask] = field(default_factory=dict)  # A new category, or a changed constant.
    codes: dict[str, Labels] = field(default_factory=dict)  # Each row's place among categories.
    empty: Mask | None = None  # Rows with no value at all, if there are any.

    def take(self, rows: slice | NDArray[Any]) -> Cells:
        parts = (self.gaps, self.novel, self.codes)
        gaps, novel, codes = ({name: a[rows] for name, a in part.items()} for part in parts)
        return Cells(gaps, novel, codes, None if self.empty is None else self.empty[rows])  # type: ignore[arg-type]

    @staticmethod
    def joined(parts: list[Cells], sizes: list[int]) -> Cells:
        """Of batches, one after another, and with no codes."""

        def join(masks: list[Any]) -> Mask:
            pairs = zip(masks, sizes, strict=True)
            return np.concatenate(
                [np.zeros(n, bool) if mask is None else mask for mask, n in pairs]
            )

        gaps, novel = (
            {name: join([each.get(name) for each in kind]) for name in dict.fromkeys(chain(*kind))}
            for kind in ([part.gaps for part in parts], [part.novel for part in parts])
        )
        empties = [part.empty for part in parts]
        return Cells(
            gaps, novel, {}, join(empties) if any(e is not None for e in empties) else None
        )

    @property
    def missing(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(gaps)) for name, gaps in self.gaps.items()}


@dataclass(frozen=True)
class Encoded:
    values: NDArray[Any]  # In the user's units, or their logarithms.
    points: NDArray[Any]  # Scaled: where distances are measured.
    cells: Cells

    def take(self, rows: slice | NDArray[Any]) -> Encoded:
        values = some_rows(self.values, rows)
        points = values if self.points is self.values else some_rows(self.points, rows)
        return Encoded(values, points, self.cells.take(rows))


@dataclass(frozen=True)
class Features:
    columns: list[Column]  # Empty for vectors, whose columns have no names.
    left_out: dict[str, str]
    scale: str
    center: Doubles
    spread: Doubles
    vector_column: str | None
    text: TextStep | None = None
    constants: list[Column] = field(default_factory=list)  # Not measured, but watched for change.

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Each column's first feature."""
        widths = [column.width for column in self.columns] or [1] * len(self.center)
        return np.cumsum([0, *widths[:-1]])

    @cached_property
    def named(self) -> list[Column]:
        """The columns, with names made up for those of vectors."""
        return self.columns or [Column(f"column {n}") for n in range(len(self.center))]

    @cached_property
    def watched(self) -> list[Column]:
        """The columns that new data must have."""
        return list({column.name: column for column in self.columns + self.constants}.values())

    @cached_property
    def number_weights(self) -> Doubles:
        """For each feature, its weight if it is a number, and 0 if it is part of a category."""
        weights = [0.0 if column.categories else column.weight for column in self.named]
        return np.repeat(weights, [column.width for column in self.named])

    def gaps_in(self, cells: Cells) -> dict[int, Mask]:
        """The gaps in each feature that is a number."""
        pairs = zip(self.starts.tolist(), self.columns, strict=False)
        return {
            n: cells.gaps[c.name] for n, c in pairs if c.name in cells.gaps and not c.categories
        }

    @property
    def is_embedding(self) -> bool:
        """Whether its columns mean nothing one by one."""
        is_wide = not self.columns and self.scale == "none" and len(self.center) >= 48
        return bool(self.vector_column or self.text or is_wide)

    @staticmethod
    def learn(dataset: Dataset, options: Reading, shaping: Shaping) -> tuple[Features, Encoded]:
        text = None
        if options.text:
            text, (dataset,) = embed([dataset], options)
        if dataset.array is None:
            from vqtools.data.choosing import choose_columns
            from vqtools.data.encoding import encode

            columns, constants, left_out, read = choose_columns(dataset, options, shaping)
            values, cells = encode(dataset, columns, constants, read)
        else:
            require(
                not shaping.weight and not shaping.log,
                f"{dataset.name} holds vectors: it has no column names for weight or log.",
            )
            columns, constants, left_out, values, cells = [], [], {}, dataset.array, Cells()
        is_embedded = shaping.scale == "auto" and (dataset.vector_column or text)
        with naming(dataset.name):
            scale, center, spread = center_and_spread(
                sample_of(values), "none" if is_embedded else shaping.scale, not columns
            )
        start = 0
        for column in columns:
            span, start = slice(start, start + column.width), start + column.width
            if column.categories:
                center[span], spread[span] = 0, 1
            spread[span] /= column.weight
        features = Features(
            columns, left_out, scale, center, spread, dataset.vector_column, text, constants
        )
        return features, Encoded(values, features._scaled(values, dataset.name), cells)

    def apply(self, dataset: Dataset) -> Encoded:
        dataset = self.text.apply(dataset) if self.text else dataset
        values, cells, count = dataset.array, Cells(), len(self.center)
        if self.columns and dataset.table is not None:
            from vqtools.data.encoding import encode

            values, cells = encode(dataset, self.columns, self.constants)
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
        return Encoded(values, self._scaled(values, dataset.name), cells)

    def is_typed(self, dataset: Dataset) -> bool:
        """Whether a row can be encoded alone. How to read text depends on the whole column."""
        if not self.columns or dataset.table is None:
            return not self.text and dataset.array is not None
        from vqtools.data.numbers import is_numeric
        from vqtools.data.tables import own_name

        cells = (dataset.table[own_name(dataset, c.name)] for c in self.watched if not c.categories)
        return all(map(is_numeric, cells)) and not any(
            c.counts or c.date_order for c in self.columns
        )

    def reading(self, options: Reading) -> Reading:
        """How to read new data, which need not have the columns that were ignored."""
        if self.text:
            return replace(options, ignore=(), vector=None, text=self.text.column)
        return replace(options, ignore=(), vector=options.vector or self.vector_column)

    def _scaled(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        if self.scale == "none" and all(math.isclose(c.weight, 1) for c in self.columns):
            return values
        with naming(name):
            return standardize(values, self.center, self.spread, self.scale == "l2")
