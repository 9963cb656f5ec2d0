"""The seam between the algorithms and the arithmetic, with the arithmetic in plain NumPy.

`Step` cuts each pass into chunks and merges their results in a fixed order. A faster form
replaces the arithmetic only. Chunk bounds depend on the shape alone, so the number of threads
never changes a bit.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.kernels import loop
from vqtools.engine.kernels.layout import COUNT, ERROR, NO_DIRECTION, WEIGHT, State
from vqtools.engine.rows import Doubles, Labels, Rows, unit_length
from vqtools.runtime.parallel import checkpoint, run, spans
from vqtools.runtime.workspace import empty

Gaps = NDArray[np.float32]
Stripe = list[tuple[int, int]]  # Chunks that add to one tally.

NO_LABELS, NO_GAPS, NO_DISTANCES = np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0)

_TALLY_BYTES = 16 << 20
_ALIGNMENT = 64  # Chunks start on a whole tile, on every CPU.


class Step:
    """Passes over one set of rows."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def over(self, rows: Rows) -> Step:
        """The same arithmetic on other rows."""
        return Step(rows)

    def adapt(self, centroids: Doubles) -> None:
        """Choose the arithmetic that suits centroids like these."""

    def cost(self, k: int) -> float:
        """A model of the CPU cycles in one pass against k centroids. Schedules budget with it."""
        columns = self.rows.columns
        return len(self.rows) * (20 + columns / 2 + k * (0.6 + min(columns / 16, 1 + columns / 48)))

    def search(
        self,
        centroids: Doubles,
        *,
        labels: Labels = NO_LABELS,
        gaps: Gaps = NO_GAPS,
        distances: Doubles = NO_DISTANCES,
        exact: bool = True,
        lower: bool = False,
    ) -> None:
        """Fill whichever outputs are given.

        `labels`: the nearest centroid. Unless `exact`, a near tie may go either way.
        `gaps`: roughly how much farther the second nearest is, in units of the rows' scale.
        `distances`: the squared distance to the nearest, roughly unless `exact`. With `lower`,
        a row keeps the value it has if that is less.
        """
        prepared = self._prepare(centroids, exact)

        def search_chunk(span: tuple[int, int]) -> None:
            if len(distances) and not lower:
                distances[slice(*span)] = np.inf
            self._search_chunk(*span, prepared, labels, gaps, distances)

        run(search_chunk, self._spans(len(centroids)))

    def nearest(self, centroids: Doubles) -> tuple[Labels, Doubles]:
        """Each row's nearest centroid, and the squared distance to it."""
        labels, distances = empty(len(self.rows), np.int32), empty(len(self.rows))
        self.search(centroids, labels=labels, distances=distances)
        return labels, distances

    def gains(self, candidates: Doubles, distances: Doubles) -> Doubles:
        """Roughly the error that each candidate would save, given the rows' squared distances."""
        prepared = self._prepare(candidates, exact=False)
        chunks = self._spans(len(candidates))
        first, *rest = run(lambda span: self._gains_chunk(*span, prepared, distances), chunks)
        return sum(rest, first)

    def assign(self, state: State, exact: bool) -> None:
        """Move each row to the centroid that `search` finds, and keep the tally."""
        self.search(state.centroids, labels=state.proposals, gaps=state.gaps, exact=exact)
        self.move(state)

    def move(self, state: State) -> None:
        """Give each row its proposed label, if that centroid is nearer than its own."""
        chunks, tally = self._spans(0), state.tally
        extra = min(len(chunks) - 1, _TALLY_BYTES // tally.nbytes, 15)
        tallies = [tally, *np.zeros((extra, *tally.shape))]

        self._move_stripes(state, [chunks[n :: len(tallies)] for n in range(len(tallies))], tallies)
        for changes in tallies[1:]:
            tally += changes

    def update(self, state: State, stride: float) -> tuple[float, float]:
        """Move each centroid `stride` times the way to its mean; any from 0 to 2 lowers the error.

        Returns the error before, and how much a stride of 1 saves.
        """
        tally = state.tally
        tally[(tally[:, COUNT] == 0) | (tally[:, WEIGHT] <= 0)] = 0  # Clear rounding's crumbs.
        error, residuals, weights = tally[:, ERROR].sum(), tally[:, :WEIGHT], tally[:, [WEIGHT]]
        old, mean_lengths = state.centroids, np.ones_like(weights)
        offsets = residuals / np.where(weights > 0, weights, np.inf)
        new = old + stride * offsets
        if self.rows.cosine:  # The mean lies inside the sphere, so overshoot its direction.
            mean_lengths = np.linalg.norm(old + offsets, axis=1, keepdims=True)
            new = unit_length(old + stride * (unit_length(old + offsets) - old))
            new = np.where(mean_lengths < NO_DIRECTION, old, new)
        shifts = new - old
        state.centroids[:] = new
        tally[:, ERROR] -= (shifts * (2 * residuals - weights * shifts)).sum(axis=1)
        residuals -= weights * shifts
        return error, (weights * mean_lengths * shifts**2).sum() / stride**2

    def iterate(self, state: State, exact: bool, tol: float, stride: float, errors: Doubles) -> int:
        """Run `loop.iterate`."""
        assign = partial(self.assign, exact=exact)
        return loop.iterate(assign, self.update, state, tol, stride, errors)

    def _move_stripes(self, state: State, stripes: list[Stripe], tallies: list[Doubles]) -> None:
        def move_stripe(number: int) -> None:
            for start, stop in stripes[number]:
                checkpoint()
                self._move_chunk(start, stop, state, tallies[number])

        run(move_stripe, range(len(stripes)))

    def _spans(self, k: int) -> list[tuple[int, int]]:
        count = len(self.rows)
        chunks = self._chunk_count(k)
        return spans(count, -(-count // (chunks * _ALIGNMENT)) * _ALIGNMENT)

    def _chunk_count(self, k: int) -> int:
        return 1 + len(self.rows) * max(k, 1) * self.rows.columns // 2**19

    def _prepare(self, centroids: Doubles, exact: bool) -> Any:
        return centroids[:, : self.rows.columns]

    def _squared_distances(self, start: int, stop: int, centroids: Doubles) -> Doubles:
        differences = self.rows.read(slice(start, stop))[:, None, :] - centroids
        return np.einsum("ijk,ijk->ij", differences, differences)

    def _search_chunk(
        self, start: int, stop: int, centroids: Any, labels: Labels, gaps: Gaps, distances: Doubles
    ) -> Any:
        squared = self._squared_distances(start, stop, centroids)
        best = squared.argmin(axis=1)
        least = squared[np.arange(len(best)), best]
        if len(labels):
            labels[start:stop] = best
        if len(gaps):
            squared[np.arange(len(best)), best] = np.inf
            gaps[start:stop] = np.minimum((squared.min(axis=1) - least) * self.rows.scale**2, 1e38)
        if len(distances):
            distances[start:stop] = np.minimum(distances[start:stop], least)

    def _gains_chunk(self, start: int, stop: int, candidates: Any, distances: Doubles) -> Doubles:
        saved = distances[start:stop] - self._squared_distances(start, stop, candidates).T
        return self.rows.weighted(saved.clip(min=0), slice(start, stop)).sum(axis=1)

    def _move_chunk(self, start: int, stop: int, state: State, tally: Doubles) -> None:
        places = start + np.flatnonzero(state.proposals[start:stop] != state.labels[start:stop])
        block, weights = self.rows.read(places), self.rows.weighted(np.ones(len(places)), places)

        def entries(clusters: Labels) -> tuple[Doubles, Doubles]:
            entry, columns = np.zeros((len(places), tally.shape[1])), self.rows.columns
            entry[:, :columns] = offsets = block - state.centroids[clusters, :columns]
            entry[:, ERROR] = squared = np.einsum("ij,ij->i", offsets, offsets)
            entry *= weights[:, None]
            entry[:, WEIGHT], entry[:, COUNT] = weights, weights > 0
            return entry, squared

        old, new = state.labels[places], state.proposals[places]
        (leaving, before), (joining, after) = entries(old), entries(new)
        moves = (old < 0) | (after < before)
        np.subtract.at(tally, old[moves & (old >= 0)], leaving[moves & (old >= 0)])
        np.add.at(tally, new[moves], joining[moves])
        state.labels[places[moves]] = new[moves]
