"""How far two labellings of the same rows agree. scikit-learn has these, but loads slowly."""

from typing import Any

import numpy as np

from vqtools.engine.rows import Indices


def crosstab(first: Any, second: Any, shape: tuple[int, int] | None = None) -> Indices:
    """Labels are 0 or more."""
    height, width = shape or (int(first.max()) + 1, int(second.max()) + 1)
    cells = first.astype(np.int64) * width + second
    return np.bincount(cells, minlength=height * width).reshape(height, width)


def adjusted_rand(table: Indices) -> float:
    """1 for the same groups, and about 0 for unrelated ones (Hubert and Arabie 1985)."""
    both, first, second, every = (
        float((counts * (counts - 1.0)).sum())
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    by_chance, most = first * second / (every or 1), (first + second) / 2
    return (both - by_chance) / (most - by_chance) if most > by_chance else 1.0


def normalized_mutual_information(table: Indices) -> float:
    both, first, second = (
        float(-(shares := counts[counts > 0] / table.sum()) @ np.log(shares))
        for counts in (table, table.sum(axis=1), table.sum(axis=0))
    )
    return min(max(2 - 2 * both / (first + second), 0), 1) if first + second > 0 else 1.0
