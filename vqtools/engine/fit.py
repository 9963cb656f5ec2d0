"""The engine's public functions: they check options, pick a schedule, and label every row."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vqtools.engine.lloyd import Descent, begin, refill, textbook
from vqtools.engine.minibatch import absorb, minibatch
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Doubles, Indices, Labels, Metric, Rows
from vqtools.engine.schedule import Plan, sample_then_refine
from vqtools.engine.seeding import Seeder, plus_plus, random_rows
from vqtools.engine.step import Step
from vqtools.engine.two_level import two_level
from vqtools.errors import InputError, require, require_whole
from vqtools.runtime.jobs import scalable
from vqtools.runtime.parallel import use_threads
from vqtools.runtime.workspace import for_workers

Method = Literal["lloyd", "minibatch", "two-level"]

DEFAULT_TOL = 5e-5

_SEEDERS = {"k-means++": plus_plus, "random": random_rows}


@dataclass(frozen=True)
class KMeansResult:
    centroids: Doubles  # (k, columns)
    labels: Labels  # Each row's nearest centroid.
    squared_distances: Doubles  # From each row to that centroid.
    inertia: float  # Their weighted sum, over all rows.
    errors: Doubles  # The error at each iteration, then the inertia.
    converged: bool  # False if `max_iter` ended the fit.

    @property
    def sizes(self) -> Indices:
        """How many rows each cluster has."""
        return np.bincount(self.labels, minlength=len(self.centroids))


class Assignment(NamedTuple):
    labels: Labels
    squared_distances: Doubles


@scalable
def kmeans(
    x: ArrayLike,
    k: int,
    *,
    seed: int = 0,
    weights: ArrayLike | None = None,
    metric: Metric = "euclidean",
    method: Method = "lloyd",
    init: Literal["k-means++", "random"] | ArrayLike = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = DEFAULT_TOL,
    relocate: bool = True,
    batch_size: int | None = None,
    drop_empty: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    work_dir: str | os.PathLike[str] | None = None,
    client: Any = None,
) -> KMeansResult:
    """Cluster the rows of `x` (rows, columns) into `k` clusters.

    weights: one for each row; a weight of 2 counts like the row twice.
    metric: "cosine" scales rows and centroids to unit length, so a squared distance is
        2 - 2 cos.
    method: "two-level" is much quicker for thousands of clusters, at a slightly higher inertia.
    init: how to seed, or (k, columns) centroids from which to run textbook Lloyd on all rows.
    n_init: fit this many times and keep the lowest inertia.
    max_iter: the most iterations on all rows; work on samples shrinks with it. With 0,
        centroids come from a uniform sample, and all rows are read just once, to label them.
    tol: stop when moving the centroids saves less than this share of the error.
    relocate: move centroids out of a poor local optimum.
    batch_size: rows in a batch, for "minibatch".
    drop_empty: return fewer than `k` centroids if there are fewer distinct rows.
    memory, work_dir, client: a memory budget, a folder to resume from, and a Dask client.
    """
    for name, value, least in (("k", k, 1), ("n_init", n_init, 1), ("max_iter", max_iter, 0)):
        require_whole(name, value, least)
    require(tol >= 0, f"tol must be 0 or more, not {tol}.")
    require(
        method in ("lloyd", "minibatch", "two-level"),
        f"method is lloyd, minibatch or two-level, not {method!r}.",
    )
    if batch_size is not None:
        require_whole("batch_size", batch_size, 1)
        require(method == "minibatch", 'batch_size needs method="minibatch".')
    rows = Rows.of(for_workers(x), weights, metric)
    given = None if isinstance(init, str) else _as_centroids(init, rows, k)
    require(given is None or method != "two-level", "two-level cannot start from given centroids.")
    if k > len(rows) and not drop_empty:
        raise InputError(f"cannot make {k:,} clusters from {len(rows):,} rows. Ask for fewer.")
    k = int(k if given is not None else min(k, len(rows)))
    plan = Plan(k, _seeder(init), int(max_iter), tol, relocate, _generator(seed))

    def fit(step: Step) -> tuple[Doubles, Descent]:
        if method == "minibatch":
            return minibatch(step, plan, batch_size or max(2048, 16 * k), given)
        if given is not None:
            state = begin(step, given.copy())
            return state.centroids, textbook(step, state, plan.max_iter, tol)
        if method == "two-level":
            return two_level(step, k, plan.seeder, plan.max_iter, plan.rng), Descent([], True)
        return sample_then_refine(step, plan)

    with use_threads(threads):
        step = step_for(rows, k)
        fits = (_label(step, *fit(step)) for _ in range(n_init))
        best, empty = min(fits, key=lambda labelled: labelled[0].inertia)
    if not empty.any():
        return best
    if drop_empty:
        return _without(best, empty, step)
    warnings.warn(
        f"There are only {k - empty.sum():,} distinct rows, so the other clusters of the {k:,} "
        "are empty. Pass drop_empty=True to leave them out.",
        stacklevel=2,
    )
    return best


def nearest_centroids(
    x: ArrayLike, centroids: ArrayLike, *, metric: Metric = "euclidean", threads: int | None = None
) -> Assignment:
    """Each row's nearest centroid, and the squared distance to it."""
    rows = Rows.of(x, None, metric)
    fixed = _as_centroids(centroids, rows)
    with use_threads(threads):
        step = step_for(rows, len(fixed))
        step.adapt(fixed)
        return Assignment(*step.nearest(fixed))


class MiniBatch:
    """k-means on a stream: call `partial_fit` with each batch, then read `centroids`."""

    def __init__(
        self,
        k: int,
        *,
        seed: int = 0,
        metric: Metric = "euclidean",
        init: Literal["k-means++", "random"] | ArrayLike = "k-means++",
        won: ArrayLike | None = None,
    ) -> None:
        """To continue an earlier fit, give its centroids as `init` and its sizes as `won`."""
        require_whole("k", k, 1)
        self.centroids: Doubles | None = None
        self.won = np.zeros(k) if won is None else np.array(won, np.float64)
        require(self.won.shape == (k,), f"won must hold {k} weights.")
        self._init, self._seed, self._metric = init, seed, metric

    def partial_fit(self, x: ArrayLike, weights: ArrayLike | None = None) -> "MiniBatch":
        """Fold in one batch. Unless `init` gave centroids, the first needs at least k rows."""
        rows, k, start = Rows.of(x, weights, self._metric), len(self.won), self.centroids
        if start is None and isinstance(self._init, str):
            options = {"seed": self._seed, "metric": self._metric, "init": self._init}
            start = kmeans(x, k, weights=weights, **options).centroids  # type: ignore[arg-type]
        centroids = _as_centroids(self._init if start is None else start, rows, k)
        won = self.won.copy()  # A refused batch changes nothing.
        absorb(step_for(rows, k), centroids, won)
        self.centroids, self.won = centroids, won
        return self


def _label(step: Step, centroids: Doubles, descent: Descent) -> tuple[KMeansResult, np.ndarray]:
    """Label every row exactly. Also says which clusters no row could fill."""
    centroids = centroids[:, : step.rows.columns].copy()
    step.adapt(centroids)
    for attempts_left in reversed(range(10)):
        labels, distances = step.nearest(centroids)
        empty = _empty_clusters(step.rows, labels, len(centroids))
        if not (attempts_left and empty.any() and refill(step, centroids, empty)):
            break
    inertia = float(step.rows.weighted(distances).sum())
    if not np.isfinite(inertia):
        step.rows.refuse()
    errors = np.array([*descent.errors, inertia])
    return KMeansResult(centroids, labels, distances, inertia, errors, descent.settled), empty


def _empty_clusters(rows: Rows, labels: Labels, k: int) -> np.ndarray:
    for places in (slice(None, None, 1 + len(rows) // (64 * k)), slice(None)):
        weights = None if rows.weights is None else rows.weights[places]
        empty = np.bincount(labels[places], weights, k) == 0
        if not empty.any():  # A few rows usually show every cluster.
            break
    return empty


def _without(result: KMeansResult, empty: np.ndarray, step: Step) -> KMeansResult:
    centroids = result.centroids[~empty]
    labels, distances = step.nearest(centroids)  # Rows of weight 0 may have lost their centroid.
    return replace(result, centroids=centroids, labels=labels, squared_distances=distances)


def _as_centroids(centroids: ArrayLike, rows: Rows, k: int | None = None) -> Doubles:
    try:
        checked = Rows.of(centroids, None, "cosine" if rows.cosine else "euclidean").read(
            slice(None)
        )
    except InputError as error:
        raise InputError(f"in the centroids, {error}") from None
    if checked.shape[1] != rows.columns:
        raise InputError(
            f"the data has {rows.columns} columns, but the centroids {checked.shape[1]}."
        )
    require(k is None or len(checked) == k, f"k is {k}, but init has {len(checked)} centroids.")
    return checked


def _seeder(init: object) -> Seeder:
    if not isinstance(init, str):
        return plus_plus
    require(init in _SEEDERS, f"init is k-means++, random or an array of centroids, not {init!r}.")
    return _SEEDERS[init]


def _generator(seed: int) -> np.random.Generator:
    require_whole("seed", seed, 0)
    return np.random.default_rng(seed)
