"""The cells that filling gaps and leaving out constants would otherwise hide."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqtools.data.dataset import Dataset
from vqtools.data.features import Cells, Features


@dataclass(frozen=True)
class Oddities:
    """Rows, counted by column."""

    missing: dict[str, int]
    new_gaps: dict[str, int]  # Those of `missing` in which the reference had none.
    changed: dict[str, int]  # The column was constant in the reference.
    unseen: dict[str, int]  # A category that the reference did not have.
    unseen_values: dict[str, list[str]]  # The commonest few.
    empty_rows: int


def oddities(features: Features, cells: Cells, dataset: Dataset) -> Oddities:
    missing, constant = cells.missing, {column.name for column in features.constants}
    novel = {name: int(np.count_nonzero(mask)) for name, mask in cells.novel.items()}
    unseen = {name: count for name, count in novel.items() if name not in constant}
    return Oddities(
        missing,
        {c.name: missing[c.name] for c in features.watched if c.complete and c.name in missing},
        {name: count for name, count in novel.items() if name in constant},
        unseen,
        {
            name: _commonest(dataset.typed(name, cells.novel[name].nonzero()[0][:10_000]))
            for name in unseen
        },
        0 if cells.empty is None else int(np.count_nonzero(cells.empty)),
    )


def faults(features: Features, cells: Cells) -> Any:
    """For each row, how many things it has that the reference never did. None if no row has any."""
    masks = [cells.gaps.get(column.name) for column in features.watched if column.complete]
    masks += [cells.novel.get(column.name) for column in features.constants]
    found = [mask for mask in (*masks, cells.empty) if mask is not None]
    return sum(found, np.int32(0)) if found else None


def _commonest(values: list[str]) -> list[str]:
    return [value for value, _ in Counter(values).most_common(3)]
