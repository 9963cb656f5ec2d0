"""Lloyd's algorithm, as every schedule runs it.

Sums are kept between iterations, and only the rows that change cluster are added again. They
are sums of (row - centroid), so data far from the origin loses no precision.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.bookmark import Bookmark
from vqtools.engine.kernels.layout import COUNT, ERROR, State, pad
from vqtools.engine.kernels.loop import COLLAPSE
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.engine.step import Step
from vqtools.runtime.workspace import empty, full

_BLOCKS = 8
_BORDER_ITERATIONS = 4


class Descent(NamedTuple):
    errors: list[float]  # At each iteration, before the centroids moved.
    settled: bool  # False if it ran out of iterations.


def begin(step: Step, centroids: Doubles) -> State:
    """A clustering in which no row has a cluster yet. It may move `centroids` in place."""
    step.adapt(centroids)
    own = pad(centroids)
    tally = np.zeros((len(own), own.shape[1] + 4))
    return state_of(own, tally, full(len(step.rows), -1, np.int32))


def state_of(centroids: Doubles, tally: Doubles, labels: Labels) -> State:
    return State(
        centroids, tally, labels, empty(len(labels), np.int32), empty(len(labels), np.float32)
    )


def error_of(state: State) -> float:
    """The weighted sum of squared distances from rows to their centroids."""
    return max(sum(state.tally[:, ERROR].tolist()), 0.0)


def textbook(step: Step, state: State, max_iter: int, tol: float) -> Descent:
    """Exact labels, then exact means, until moving the centroids saves under `tol` of the error."""
    errors: list[float] = []
    settled, upkeep = False, _Upkeep(step, state, errors)
    while not settled and len(errors) < max_iter:
        settled = _iterate(step, state, 1, tol, errors, exact=True)
        settled &= not upkeep.repair()
    return Descent(errors, settled)


def lloyd(step: Step, state: State, max_iter: int, tol: float) -> Descent:
    """Like `textbook`, with three short cuts, none of which can raise the error.

    Centroids overshoot their means. With many clusters, they move after each block of rows.
    And a long pass is followed by a few iterations on just the rows near a border.
    """
    k, errors = len(state.centroids), list[float]()
    upkeep = _Upkeep(step, state, errors)
    long_pass = is_long_pass(step, k)
    bookmark = Bookmark(step, state, errors, (max_iter, tol))
    settled = bookmark.restore(upkeep.marks)
    in_blocks = k >= 128 and step.rows.columns >= 16 and step.cost(k) > 2e7
    while not settled and len(errors) < max_iter:
        if in_blocks:
            settled = _iterate_in_blocks(step, state, tol, errors)
        else:
            count = 1 if long_pass else min(max_iter - len(errors), 50)
            stride = 1.8 if long_pass and errors else 1.0
            settled = _iterate(step, state, count, tol, errors, stride=stride)
        if upkeep.repair():
            settled = False
        elif long_pass and not settled and 2 <= len(errors) < max_iter:
            count = min(_BORDER_ITERATIONS, max_iter - len(errors))
            _iterate_borders(step, state, 0.06 if in_blocks else 0.2, count, tol, errors)
        bookmark.move(upkeep.marks, settled, is_last=settled or len(errors) >= max_iter)
    step.update(state, 1.0)
    upkeep.resum()
    return Descent(errors, settled)


def is_long_pass(step: Step, k: int) -> bool:
    """Whether picking out the rows near a border repays its cost."""
    return step.cost(k) > 2e6


def _iterate_in_blocks(step: Step, state: State, tol: float, errors: list[float]) -> bool:
    """One pass, in which later rows already meet better centroids. It does the work of two."""
    before = error_of(state) if state.labels[0] >= 0 else np.inf
    # In the first pass, a centroid knows only the rows seen so far, so a block must have several.
    is_first = before == np.inf
    blocks = 1 if is_first and len(state.labels) < 8 * _BLOCKS * len(state.centroids) else _BLOCKS
    for first in range(blocks):
        places = np.arange(first, len(state.labels), blocks)
        part, block = _part(step, state, places)
        part.assign(block, exact=False)
        part.update(block, 1.0 if is_first else 1.5)
        state.labels[places], state.gaps[places] = block.labels, block.gaps
    errors.append(error_of(state))
    return before - errors[-1] <= 3 * tol * errors[-1]


def _part(step: Step, state: State, places: Indices) -> tuple[Step, State]:
    """Some rows, to iterate on alone. The others stay in the tally, which is shared."""
    shared = state_of(state.centroids, state.tally, state.labels[places])
    return step.over(step.rows.subset(places)), shared


def _iterate(
    step: Step,
    state: State,
    count: int,
    tol: float,
    errors: list[float],
    stride: float = 1.0,
    exact: bool = False,
) -> bool:
    """Run up to `count` iterations and add their errors. Say whether the centroids settled."""
    latest = np.empty(count)
    ran = step.iterate(state, exact, max(tol, 1e-20), stride, latest)
    errors += [max(error, 0.0) for error in latest[: abs(ran)].tolist()]
    return ran < 0


def _iterate_borders(
    step: Step, state: State, share: float, count: int, tol: float, errors: list[float]
) -> None:
    """Iterate on about this share of the rows: those with a second centroid closest behind."""
    probe = state.gaps[:: len(state.gaps) // 1000 + 1]
    rank = int(len(probe) * share)
    is_near = state.gaps < np.partition(probe, rank)[rank]
    is_near[0] = True  # Never empty, even if every gap is the same.
    places = np.flatnonzero(is_near)
    part, border = _part(step, state, places)
    _iterate(part, border, count, tol / 3, errors, stride=1.3)
    state.labels[places] = border.labels


class _Upkeep:
    """Mends what iterating can break."""

    def __init__(self, step: Step, state: State, errors: list[float]) -> None:
        self._step, self._state, self._errors = step, state, errors
        self.marks = [error_of(state), 0]  # The peak error, and how many errors that covers.

    def repair(self) -> bool:
        """Sum afresh if need be, and refill empty clusters. Say whether anything changed."""
        was_stale, counts = self.resum(), self._state.tally[:, COUNT]
        has_empty = np.count_nonzero(counts) < len(counts)
        return (has_empty and refill(self._step, self._state.centroids, counts == 0)) or was_stale

    def resum(self) -> bool:
        """When a very far row leaves a cluster, its rounding stays behind in the sums."""
        state, errors = self._state, self._errors
        peak, seen = self.marks
        self.marks[:] = max([peak, *errors[int(seen) :]]), len(errors)
        if error_of(state) >= COLLAPSE * self.marks[0]:
            return False
        state.proposals[:], state.labels[:], state.tally[:] = state.labels, -1, 0
        self._step.move(state)
        self.marks[0] = error_of(state)
        errors[:] = [max(error, self.marks[0]) for error in errors]
        return True


def refill(step: Step, centroids: Doubles, is_empty: NDArray[np.bool_]) -> bool:
    """Put the empty centroids on the farthest distinct rows. Say whether any moved."""
    rows, waiting = step.rows, np.flatnonzero(is_empty)
    distances = empty(len(rows))
    step.search(centroids, distances=distances)
    if rows.weights is not None:
        distances[rows.weights == 0] = 0
    while len(waiting) and distances.max() > rows.resolution:
        farthest = largest(distances, len(waiting))
        found = np.unique(rows.read(farthest[distances[farthest] > rows.resolution]), axis=0)
        centroids[waiting[: len(found)], : rows.columns], waiting = found, waiting[len(found) :]
        if len(waiting):
            step.search(found, distances=distances, lower=True)
            distances[farthest] = 0
    return len(waiting) < is_empty.sum()


def largest(values: NDArray[Any], count: Any) -> Indices:
    """The places of the `count` largest values, largest first, the earliest among equals."""
    count = min(count, len(values))
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]
