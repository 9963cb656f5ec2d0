"""Turns the axes so that subspaces follow the data's clusters, which short codes gain from.

This is the iterative form of OPQ. It starts from varimax and has momentum, and so does in twenty
rounds on small batches what takes a hundred from a random start.
"""

import numpy as np

from vqtools.compress.dealing import deal
from vqtools.compress.kernels.layout import CODES
from vqtools.compress.vectors import Floats
from vqtools.engine.lloyd import begin
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Doubles, Rows
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import empty

_BATCH, _VARIMAX_ROUNDS, _ROUNDS, _MOMENTUM = 8192, 12, 24, 0.9
_HOPELESS = 1.05  # Times the error with no turn, after a quarter of the rounds.


def refined(points: Floats, subspaces: int, rng: np.random.Generator) -> Doubles | None:
    """A rotation of `points`, whose columns are in subspaces' order, or None if none helps."""
    still = np.eye(points.shape[1], dtype=np.float32)
    turn = before = _varimax(points[:_BATCH], subspaces)
    books = _first_books(points, turn, subspaces)
    error = _trial_error(points, still, subspaces)
    for done in range(_ROUNDS):
        if done == _ROUNDS // 4 and _trial_error(points, turn, subspaces) > _HOPELESS * error:
            return None
        batch = points[rng.integers(len(points), size=_BATCH)]
        target = _product(batch, _lloyd_step(batch, turn, books))
        target += _MOMENTUM * target @ (turn.T @ (turn - before))
        turn, before = _nearest_rotation(target, turn), turn
    if _trial_error(points, turn, subspaces) >= error:
        return None
    return _aligned(points[:_BATCH], np.linalg.qr(turn.astype(np.float64))[0], subspaces)


def _varimax(points: Floats, subspaces: int) -> Floats:
    """Axes along which most rows are near zero and a few stand out."""
    turn = np.eye(points.shape[1], dtype=np.float32)
    for _ in range(_VARIMAX_ROUNDS):
        turned = multiplied(points, turn)
        squares = np.square(turned)
        variances = squares.mean(axis=0)
        turn = _nearest_rotation(_product(points, turned * (squares - variances)), turn)
    return turn[:, deal(variances.astype(np.float64) + 1e-12, subspaces)]


def _first_books(points: Floats, turn: Floats, subspaces: int) -> Doubles:
    turned = (points[:CODES] @ turn).astype(np.float64)
    return turned.reshape(CODES, subspaces, -1).swapaxes(0, 1).copy()


def _lloyd_step(points: Floats, turn: Floats, books: Doubles) -> Floats:
    """Move `books` in place. Return what the turned rows are coded as."""
    turned, depth = multiplied(points, turn), books.shape[2]

    def step_subspace(subspace: int) -> None:
        values = turned[:, subspace * depth : (subspace + 1) * depth]
        step = step_for(Rows.of(values), CODES)
        state = begin(step, books[subspace])
        step.assign(state, exact=False)
        step.update(state, 1.0)
        books[subspace] = state.centroids[:, :depth]
        values[:] = books[subspace].astype(np.float32).take(state.labels, axis=0)

    run(step_subspace, range(len(books)))
    return turned


def _trial_error(points: Floats, turn: Floats, subspaces: int) -> float:
    books, batch = _first_books(points, turn, subspaces), points[-_BATCH:]
    for _ in range(3):
        coded = _lloyd_step(batch, turn, books)
    return float(np.square(coded - multiplied(batch, turn)).sum())


def _aligned(points: Floats, turn: Doubles, subspaces: int) -> Doubles:
    """Inside a subspace, axes are free. Its own principal axes suit the weights best."""
    covariance = (points.T @ points).astype(np.float64)
    parts = np.split(turn, subspaces, axis=1)
    return np.hstack([part @ np.linalg.eigh(part.T @ covariance @ part)[1] for part in parts])


def _nearest_rotation(matrix: Floats, fallback: Floats) -> Floats:
    """Procrustes. Directions that `matrix` says nothing of stay as in `fallback`."""
    target = matrix.astype(np.float64) / (np.abs(matrix).max() or 1) + 1e-5 * fallback
    values, vectors = np.linalg.eigh(target.T @ target)
    return (target @ (vectors / np.sqrt(values.clip(1e-14))) @ vectors.T).astype(np.float32)


def multiplied(points: Floats, turn: Floats) -> Floats:
    """`points @ turn`, on all threads."""
    turned = empty((len(points), turn.shape[1]), np.float32)
    run(lambda s: np.matmul(points[slice(*s)], turn, out=turned[slice(*s)]), _parts(points))
    return turned


def _product(first: Floats, second: Floats) -> Floats:
    return np.sum(run(lambda s: first[slice(*s)].T @ second[slice(*s)], _parts(first)), axis=0)


def _parts(points: Floats) -> list[tuple[int, int]]:
    return spans(len(points), _BATCH // 4)
