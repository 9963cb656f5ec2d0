"""The result of a search for duplicates."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset
from vqtools.dedup.inputs import Input
from vqtools.dedup.judging import RandomPairs, Stricter, text_column
from vqtools.dedup.limit import Limit
from vqtools.engine.lloyd import largest
from vqtools.engine.rows import Doubles, Indices

_BORDERLINE = 3


class Pair(NamedTuple):
    row: int
    duplicate_of: int
    value: float  # The similarity, or the distance.
    cells: tuple[Any, Any] | None  # The two texts, or the two labels.


class Group(NamedTuple):
    row: int
    dropped: int  # As duplicates of it.
    text: Any


@dataclass(frozen=True)
class Duplicates:
    duplicate_of: Indices  # The kept row that this one matches, or -1.
    recall: float  # The share of near-duplicates found, identical copies aside.
    recall_interval: tuple[float, float]  # 95% confidence.
    missed_at_most: int  # With the same confidence.
    search: str
    pairs_compared: int
    copies: int  # Dropped rows that are identical to an earlier row.
    zeros: int
    stricter: list[Stricter]
    random_pairs: RandomPairs | None
    label_conflict: NDArray[np.bool_] | None
    limit: Limit
    values: Doubles = field(repr=False)  # The similarity or distance, whichever the limit is.
    _inputs: list[Input] = field(repr=False)
    _label: str | None = field(repr=False)

    @property
    def keep(self) -> NDArray[np.bool_]:
        return self.duplicate_of < 0

    @property
    def rows(self) -> int:
        return len(self.duplicate_of)

    @property
    def kept(self) -> int:
        return int(self.keep.sum())

    @property
    def similarity(self) -> Doubles | None:
        """The cosine with `duplicate_of`, or NaN. None if the limit is a distance."""
        return self.values if self.limit.is_cosine else None

    @property
    def distance(self) -> Doubles | None:
        return None if self.limit.is_cosine else self.values

    @property
    def data(self) -> Dataset:
        return self._inputs[0].dataset

    @property
    def duplicate_of_id(self) -> list[Any] | None:
        ids = self.columns().get("duplicate_of_id")
        return None if ids is None else ids.to_pylist()

    @property
    def borderline(self) -> list[Pair]:
        return self.nearest_the_limit(_BORDERLINE)

    def nearest_the_limit(self, count: int) -> list[Pair]:
        """The pairs that only just match, with their texts if there are any."""
        dropped = np.flatnonzero(~self.keep)
        values = self.values[dropped] * (1 if self.limit.is_cosine else -1)
        firsts = np.unique(values, return_index=True)[1][:count]  # Copies would repeat.
        return self._pairs(dropped[firsts], [text_column(each.dataset) for each in self._inputs])

    def largest_groups(self, count: int) -> list[Group]:
        """The rows that most others match."""
        sizes, base = np.bincount(self.duplicate_of[~self.keep], minlength=1), self._inputs[-1]
        rows = largest(sizes, min(count, max(np.count_nonzero(sizes), 1)))
        rows, column = rows[sizes[rows] > 0], text_column(base.dataset)
        texts = base.cells(column, rows).to_pylist() if column else [None] * len(rows)
        return list(map(Group, rows.tolist(), sizes[rows].tolist(), texts))

    def conflicts(self, most: int | None = None) -> list[Pair]:
        """Duplicates whose labels disagree, with those labels."""
        if self.label_conflict is None:
            return []
        return self._pairs(
            np.flatnonzero(self.label_conflict)[:most], [self._label] * len(self._inputs)
        )

    def columns(self) -> dict[str, Any]:
        """As they are written, with null where a row is kept."""
        keep, base = self.keep, self._inputs[-1]
        found: dict[str, Any] = {"keep": keep}
        for name, values in (
            ("duplicate_of", self.duplicate_of),
            (self.limit.measure, self.values),
        ):
            found[name] = np.ma.array(values, mask=keep)
        for name, column in (
            ("duplicate_of_id", base.id_column),
            ("duplicate_of_label", self._label),
        ):
            if column:
                found[name] = base.cells(column, found["duplicate_of"])
        return found | (
            {} if self.label_conflict is None else {"label_conflict": self.label_conflict}
        )

    def _pairs(self, rows: Indices, columns: list[str | None]) -> list[Pair]:
        matches, cells = self.duplicate_of[rows], [None] * len(rows)
        if columns[0] and columns[-1]:
            mine, theirs = (
                self._inputs[0].cells(columns[0], rows),
                self._inputs[-1].cells(columns[-1], matches),
            )
            cells = list(zip(mine.to_pylist(), theirs.to_pylist(), strict=True))  # type: ignore[arg-type]
        facts = rows.tolist(), matches.tolist(), self.values[rows].tolist(), cells
        return [Pair(*each) for each in zip(*facts, strict=True)]
