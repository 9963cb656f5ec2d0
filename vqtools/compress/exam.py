"""Held-out queries, their true neighbours among all rows, and recall against those."""

import math
from typing import NamedTuple

import numpy as np

from vqtools.compress.vectors import Floats, Vectors
from vqtools.engine.rows import Doubles, Indices
from vqtools.runtime.parallel import run, spans

TOP = 10
_NEAR = 16  # Neighbours in the sample, from which the encoder learns what queries are like.


class Pairs(NamedTuple):
    owners: Indices  # Queries.
    rows: Indices
    distances: Doubles

    def only(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.owners[chosen], self.rows[chosen], self.distances[chosen])


class Recall(NamedTuple):
    value: float
    error: float  # Standard.


class Exam:
    """The queries are rows that training never sees. Each is left out of its own answer."""

    def __init__(self, vectors: Vectors, numbers: Indices, middle: Doubles, unit: float) -> None:
        self.numbers, self.queries, self._vectors = numbers, vectors.read(numbers), vectors
        self.centred = ((self.queries - middle) / unit).astype(np.float32)
        # A centred block times `_matrix` is distance / `_scale` - `_base`, for each query.
        if vectors.metric == "ip":
            matrix = np.pad(-self.queries / unit, ((0, 0), (0, 1)))
            self._base = -self.queries @ middle / unit**2
        else:
            matrix = np.column_stack([-2 * self.centred, np.ones(len(numbers))])
            self._base = np.square((self.queries - middle) / unit).sum(axis=1)
        self._matrix, self._scale = matrix.astype(np.float32), unit**2
        self._lengths = np.linalg.norm(matrix[:, :-1], axis=1)

    def study(self, numbers: Indices, sample: Floats) -> Indices:
        """Find each query's nearest places in a centred sample, which bound the true answer."""

        def nearest(span: tuple[int, int]) -> Indices:
            scores = self._matrix[slice(*span)] @ sample.T
            # The best of each of many slices gives a limit that few scores pass.
            slices = scores[:, : len(sample) // 128 * 128].reshape(len(scores), 128, -1)
            limits = np.partition(slices.min(axis=2), _NEAR, axis=1)[:, _NEAR]
            passing = (
                np.flatnonzero(row <= limit) for row, limit in zip(scores, limits, strict=True)
            )
            return np.array(
                [
                    some[row[some].argpartition(_NEAR)[:_NEAR]]
                    for row, some in zip(scores, passing, strict=True)
                ]
            )

        near = np.concatenate(run(nearest, spans(len(self.numbers), 64)))
        self._known = self._measured(np.arange(len(near)).repeat(_NEAR), numbers[near.ravel()])
        self._limits = np.sort(self._known.distances.reshape(near.shape), axis=1)[:, TOP - 1]
        return near

    def screen(self, block: Floats, start: int) -> Pairs:
        """The pairs in a centred block of rows that are nearer than those limits."""
        limits, longest = self._limits / self._scale - self._base, float(block[:, -1].max())
        is_product = self._vectors.metric == "ip"
        rounding = (
            2e-7
            * math.sqrt(block.shape[1])
            * (self._lengths * longest**0.5 + longest * (not is_product))
        )
        is_open = is_product | (self._limits > 0)  # Nothing is nearer than a copy.
        limits = np.where(is_open, limits + rounding, -np.inf).astype(np.float32)
        passing = np.flatnonzero(self._matrix @ block.T < limits[:, None])
        pairs = self._measured(passing // len(block), start + passing % len(block))
        is_near = pairs.distances < self._limits[pairs.owners]
        is_near &= pairs.rows != self.numbers[pairs.owners]
        return pairs.only(is_near)

    def settle(self, found: list[Pairs]) -> None:
        """Keep each query's true neighbours, given what `screen` found in all rows."""
        is_new = self._known.distances >= self._limits[self._known.owners]
        found = [*found, self._known.only(is_new)]
        owners, rows, distances = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((distances, owners))
        firsts = owners[order].searchsorted(np.arange(len(self.numbers)))
        nearest = order[firsts[:, None] + np.arange(TOP)]
        self.neighbours, self._tenth = rows[nearest], distances[nearest[:, -1]]

    def mark(self, answers: Indices) -> Recall:
        """Of `TOP + 1` answers to each query. A tie with the tenth true neighbour is a hit."""
        order = (answers == self.numbers[:, None]).argsort(axis=1, kind="stable")
        answers = np.take_along_axis(answers, order[:, :TOP], axis=1)
        distances = self._measured(np.arange(len(answers)).repeat(TOP), answers.ravel()).distances
        shares = (distances.reshape(answers.shape) <= self._tenth[:, None]).mean(axis=1)
        return Recall(float(shares.mean()), float(shares.std() / math.sqrt(len(shares))))

    def _measured(self, owners: Indices, rows: Indices) -> Pairs:
        if not len(rows):
            return Pairs(owners, rows, np.empty(0))
        return Pairs(owners, rows, self._vectors.distances(self.queries, owners, rows))
