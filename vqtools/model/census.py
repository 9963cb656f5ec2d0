"""Counts rows by cluster, score and column value. The counts are all that drift keeps of them."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.features import Encoded, Features
from vqtools.data.scaling import quantile, sample_of
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.engine.stack import is_in_files
from vqtools.runtime import progress
from vqtools.runtime.executor import spread
from vqtools.runtime.parallel import spans
from vqtools.runtime.workspace import for_workers

BANDS = (0.5, 0.9, 0.99, 0.998)
LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
MOST_COUNTED = 20  # Categories of one column. The rest are counted together.

_MOST_PAIRED = 64


@dataclass(frozen=True)
class Yardstick:
    """The marks, taken from the reference, against which any rows are counted."""

    bands: Doubles  # Of the score.
    edges: Doubles  # (number, edge): below the least value, at each of LEVELS, above the greatest.
    is_paired: bool

    @staticmethod
    def of(
        features: Features, values: NDArray[Any], gaps: dict[int, Any], scores: Doubles
    ) -> Yardstick:
        numbers, sample = np.flatnonzero(features.number_weights).tolist(), sample_of(values)
        edges = [
            _edges(values[~gaps[n], n][:: 1 + len(values) // 32768] if n in gaps else sample[:, n])
            for n in numbers
        ]
        is_paired = len(numbers) <= _MOST_PAIRED and not features.is_embedding
        return Yardstick(bands_of(scores), np.reshape(edges, (-1, len(LEVELS) + 2)), is_paired)


def bands_of(scores: Doubles) -> Doubles:
    return np.array([quantile(scores, share) for share in BANDS]) * (1 + 1e-6)


def _edges(values: Doubles) -> Doubles:
    """Each lies between two values, so that rounding moves no row across it."""
    ordered = np.sort(values)
    steps = np.flatnonzero(np.diff(ordered)) + 1
    if not len(steps):
        margin = 1e-6 * abs(ordered[0]) or 1e-30
        return np.array([ordered[0] - margin, *[ordered[-1] + margin] * (len(LEVELS) + 1)])
    ranks = np.multiply(LEVELS, len(ordered))
    places = steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, ranks)]
    low = ordered[0] - (ordered[steps[0]] - ordered[0]) / 2
    high = ordered[-1] + (ordered[-1] - ordered[steps[-1] - 1]) / 2
    return np.array([low, *(ordered[places - 1] + ordered[places]) / 2, high])


@dataclass(frozen=True)
class Census:
    """Each field has a row for each batch of rows."""

    rows: Indices
    clusters: Indices
    beyond: Indices  # Each band of the score.
    above: Indices  # (batch, number, edge), leaving gaps out, as the sums do.
    sums: Doubles
    agree: Indices  # For each pair of numbers: rows on the same side of both middles.
    categories: Indices  # Column after column, each with a last count for all its others.
    gaps: Indices  # For each watched column, as is the next.
    novel: Indices
    empty: Indices

    def batch(self, number: int) -> Census:
        return Census(*(getattr(self, f.name)[number : number + 1] for f in fields(self)))


@dataclass(frozen=True)
class Counter:
    features: Features
    yardstick: Yardstick
    k: int

    def count(
        self, encoded: Encoded, cluster: Labels, score: Doubles, batches: Indices | None, count: int
    ) -> Census:
        """`batches` has each row's, below `count`. None puts all rows in one."""
        size = max(256, 2**19 // encoded.values.shape[1])
        sizes = [len(score)] if batches is None else np.bincount(batches, minlength=count).tolist()
        order = None
        if batches is not None and (np.diff(batches) < 0).any():
            order = np.argsort(batches, kind="stable")
        chunks = [
            (batch, first + start, first + stop)
            for batch, first in enumerate(np.cumsum([0, *sizes[:-1]]).tolist())
            for start, stop in spans(sizes[batch], size)
        ]

        cluster, score, order = map(for_workers, (cluster, score, order))

        def count_chunk(chunk: tuple[int, int, int]) -> list[Any]:
            rows = slice(*chunk[1:]) if order is None else order[slice(*chunk[1:])]
            return self._count(encoded, rows, cluster[rows], score[rows])

        with progress.stage("Counting"):
            parts = spread(count_chunk, chunks, far=is_in_files(encoded.values))
        totals = [np.zeros((count, *np.shape(a)), np.asarray(a).dtype) for a in parts[0]]
        for (batch, _, _), part in zip(chunks, parts, strict=True):
            for total, counts in zip(totals, part, strict=True):
                total[batch] += counts
        return Census(*totals)

    def _count(self, encoded: Encoded, rows: Any, cluster: Labels, score: Doubles) -> list[Any]:
        cells, features = encoded.cells.take(rows), self.features
        numbers = np.flatnonzero(features.number_weights)[: len(self.yardstick.edges)]
        block = encoded.values[rows].T
        block = np.array(block if len(numbers) == len(block) else block[numbers], float, order="C")
        gaps = {int(numbers.searchsorted(n)): mask for n, mask in features.gaps_in(cells).items()}
        gaps = gaps if len(numbers) else {}
        for number, is_gap in gaps.items():
            block[number, is_gap] = 0
        sums = block.sum(axis=1)
        for number, is_gap in gaps.items():
            block[number, is_gap] = np.nan
        bits = [_packed(block > edge[:, None]) for edge in self.yardstick.edges.T]
        middle = bits[len(bits) // 2][: len(block) * self.yardstick.is_paired]
        first, second = np.triu_indices(len(middle), 1)
        categories = [
            np.bincount(cells.codes[column.name].clip(max=last), minlength=last + 1)
            for column in features.columns
            if (last := min(len(column.categories), MOST_COUNTED))
        ]

        def by_column(masks: dict[str, Any]) -> Indices:
            counts = [np.count_nonzero(masks.get(column.name, 0)) for column in features.watched]
            return np.array(counts, np.int64)

        return [
            len(score),
            np.bincount(cluster, minlength=self.k),
            np.array([np.count_nonzero(score > band) for band in self.yardstick.bands]),
            np.stack(list(map(_ones, bits)), axis=1),
            sums,
            len(score) - _ones(middle[first] ^ middle[second]),
            np.concatenate([np.zeros(0, np.int64), *categories]),
            by_column(cells.gaps),
            by_column(cells.novel),
            np.count_nonzero(False if cells.empty is None else cells.empty),
        ]


def _packed(mask: NDArray[np.bool_]) -> NDArray[np.uint64]:
    words = np.zeros((len(mask), -(-mask.shape[1] // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-mask.shape[1] // 8)] = np.packbits(mask, axis=1)
    return words


def _ones(words: NDArray[np.uint64]) -> Indices:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int64)
