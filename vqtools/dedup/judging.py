"""What helps to judge a limit: stricter ones, the pairs nearest to it, and random pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vqtools.data.dataset import Dataset
from vqtools.dedup.deciding import Fates
from vqtools.dedup.index import Index
from vqtools.dedup.limit import Limit
from vqtools.dedup.matching import EVERY, Wanted
from vqtools.dedup.searching import search_exactly
from vqtools.dedup.vectors import Numbers
from vqtools.engine.rows import Doubles
from vqtools.runtime.workspace import full

_RECOUNTED_ROWS, _LARGEST_FAMILY = 20_000, 2048  # Up to these, stricter limits are counted exactly.
_FAMILY_PAIRS = 2e7


class Stricter(NamedTuple):
    limit: float
    dropped: int
    is_exact: bool


class RandomPairs(NamedTuple):
    median: float
    closest_percent: float  # One pair in a hundred is closer than this.


def stricter_counts(index: Index, fates: Fates, distances: Doubles, limit: Limit) -> list[Stricter]:
    """`distances` are squared, from every row, copies too, to its match.

    Within one set they don't tell: two rows may be nearer to each other than to their match.
    """
    matcher, rows, limits = index.matcher, index.queries, limit.stricter()
    if not matcher.is_one_set:
        return [Stricter(each.value, int((distances <= each.reach).sum()), True) for each in limits]
    copies = int(np.count_nonzero(index.is_copy))
    families = np.where(fates.of[rows] < 0, rows, fates.of[rows])
    sizes = np.bincount(families)
    is_exact = len(rows) <= _RECOUNTED_ROWS and sizes.max(initial=0) <= _LARGEST_FAMILY
    if is_exact:
        rows = _matched(index, fates)
        weights = np.ones(len(rows))
    else:
        # Search inside each family alone, and of a large one just its first rows.
        most = _LARGEST_FAMILY
        while most > 16 and np.square(sizes.clip(max=most)).sum() / 2 > _FAMILY_PAIRS:
            most //= 2
        has_family = sizes[families] > 1
        rows, families = rows[has_family], families[has_family]
        order = families.argsort(kind="stable")
        rows, families = rows[order], families[order]
        turns = np.arange(len(rows)) - families.searchsorted(families)
        is_used = turns < most
        weights = np.maximum((sizes[families] - 1) / (most - 1), 1)[is_used]
        keys = full(len(matcher.base.keys), 0, np.int64, shared=True)
        keys[rows] = families.astype(np.int64) << 32 | turns
        side = replace(matcher.base, keys=keys)
        rows, matcher = rows[is_used], matcher._replace(queries=side, base=side)
    counts = []
    for each in limits:
        is_dropped = search_exactly(matcher._replace(reach=each.reach), rows, rows).of[rows] >= 0
        counts.append(
            Stricter(each.value, copies + round(weights[is_dropped].sum()), bool(is_exact))
        )
    return counts


def _matched(index: Index, fates: Fates) -> Numbers:
    """The rows that match any other. Kept rows never match one another."""
    rows, exactly = index.queries, index.matcher.exactly
    is_matched = fates.of >= 0
    kept, dropped = fates.kept(rows), rows[is_matched[rows]]
    if len(dropped):
        is_matched[exactly(kept, dropped, Wanted(1)).pairs[:, 0]] = True
        is_matched[exactly(dropped, kept, Wanted(EVERY)).pairs[:, 1]] = True
    return rows[is_matched[rows]]


def random_pairs(index: Index, limit: Limit) -> RandomPairs | None:
    """None if there are too few rows to say. For text, these are of the sketch."""
    first, second = index.samples[0], index.samples[-1]
    if len(index.samples) == 1:
        first, second = first[::2], first[1::2]
    if min(len(first), len(second)) < 10:
        return None
    middle = first[0]
    first, second = first[:300] - middle, second[:300] - middle
    squared = (
        np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T
    )
    return RandomPairs(*limit.measured(np.quantile(squared.clip(min=0), [0.5, 0.01])).tolist())


def text_column(dataset: Dataset) -> str | None:
    """The one that was embedded, or else the wordiest, if it has sentences."""
    if dataset.text_column or dataset.table is None:
        return dataset.text_column
    lengths = {}
    for name, cells in dataset.table.slice(0, 50).to_pydict().items():
        texts = [cell for cell in cells if isinstance(cell, str) and not cell.startswith("[")]
        if any(" " in text.strip() or not text.isascii() for text in texts):
            lengths[name] = sum(map(len, texts))
    return max(lengths, key=lengths.__getitem__, default=None)
