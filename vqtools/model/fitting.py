"""Fits a clustering to reference rows, and calibrates it on rows that it did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

import numpy as np

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Encoded, Features, Shaping
from vqtools.data.scaling import quantile
from vqtools.engine.fit import nearest_centroids
from vqtools.engine.rows import Doubles, Indices, Labels, Rows
from vqtools.errors import InputError, naming, require
from vqtools.model.anchoring import fit_scorer
from vqtools.model.census import Counter, Yardstick
from vqtools.model.clustering import (
    labels_if_unseen,
    textbook_centroids,
    usual_centroids,
    without_absurd,
)
from vqtools.model.fitted import Clustering, Model
from vqtools.model.gaps import borrow_from_neighbours
from vqtools.model.kernels import MODULE
from vqtools.model.timeline import FEWEST_STRETCHES, Timeline, times_of
from vqtools.runtime import progress
from vqtools.runtime.parallel import run

Method = Literal["robust", "plain"]

DEFAULT_CLUSTERS = 8

_ROWS_FOR_A_CLUSTER = 24  # Fewer would give a centroid that is mostly noise.
_MOST_FITTED = 4096
_MOST_KEPT_SCORES = 20_001


@dataclass(frozen=True)
class Fitting(Shaping):
    """All the choices that a model keeps."""

    k: int | None = None
    method: Method | None = None  # None is "robust".

    def __post_init__(self) -> None:
        super().__post_init__()
        is_count = self.k is None or (isinstance(self.k, Integral) and self.k >= 1)
        require(is_count, f"k must be a whole number, 1 or more, not {self.k!r}.")
        require(self.method in (None, "robust", "plain"), 'method is "robust" or "plain".')


class Fit:
    """A clustering of a reference. Its calibration is worked out only if `model` is asked for."""

    def __init__(self, dataset: Dataset, options: Reading, fitting: Fitting, seed: int) -> None:
        require(isinstance(seed, Integral) and seed >= 0, f"seed must be 0 or more, not {seed!r}.")
        self.dataset, self._fitting, self._seed = dataset, fitting, seed
        if fitting.method != "plain":
            MODULE.compile_if_needed()
        features, encoded = Features.learn(dataset, options, fitting)
        is_empty = encoded.cells.empty
        self._usable = slice(None) if is_empty is None else np.flatnonzero(~is_empty)
        count = len(dataset) - (0 if is_empty is None else int(is_empty.sum()))
        if count < (fewest := 2 * (fitting.k or 1)):
            raise InputError(f"{dataset.name} has too few rows: at least {fewest:,} are needed.")
        self._k = fitting.k or max(1, min(DEFAULT_CLUSTERS, count // _ROWS_FOR_A_CLUSTER))
        size = min(count, max(_MOST_FITTED, 100 * self._k))
        picks = np.random.default_rng(seed).choice(count, size, replace=False)
        self._picks: Indices = picks if is_empty is None else np.flatnonzero(~is_empty)[picks]
        with naming(dataset.name), progress.stage("Clustering"):
            self._sample = Rows.of(encoded.points).read(self._picks)
            self.clustering = self._cluster(features, encoded)
        self.encoded = self.clustering.filled(encoded)

    def _cluster(self, features: Features, encoded: Encoded) -> Clustering:
        if self._fitting.method == "plain":
            points = encoded.points if encoded.cells.empty is None else encoded.points[self._usable]
            return Clustering(features, textbook_centroids(points, self._k, self._seed), None)
        # A scale that the user chose is kept to, and an embedding has its own.
        is_refined = self._fitting.scale == "auto" and not features.is_embedding
        self._weights = features.number_weights * is_refined
        borrow_from_neighbours(self._sample, features.gaps_in(encoded.cells.take(self._picks)))
        rows = without_absurd(self._sample)
        jobs: list[Any] = [
            lambda: fit_scorer(rows, self._weights, self._seed),
            lambda: usual_centroids(rows, self._k, self._seed),
        ]
        scorer, centroids = run(lambda job: job(), jobs)
        return Clustering(features, centroids, scorer)

    @cached_property
    def scored(self) -> tuple[Labels, Doubles]:
        return self.clustering.score(self.encoded, self.dataset)

    @cached_property
    def model(self) -> Model:
        features, centroids = self.clustering.features, self.clustering.centroids
        timeline, stretches = None, None
        if self._fitting.time:
            timed = times_of(self.dataset, self._fitting.time)
            timeline, stretches = Timeline.of(self._fitting.time, timed)
        with progress.stage("Calibrating"):
            cluster, score = self._clusters_if_unseen(), self._scores_if_unseen(stretches)
        ordered = np.sort(score[self._usable])
        ranks = np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_KEPT_SCORES))
        kept = ordered[ranks.round().astype(int)]
        cells = self.encoded.cells
        yardstick = Yardstick.of(features, self.encoded.values, features.gaps_in(cells), kept)
        # A category that occurs once would have been new to the other rows.
        once = {name: (np.bincount(codes) == 1)[codes] for name, codes in cells.codes.items()}
        encoded = replace(self.encoded, cells=replace(cells, novel=once))
        count = 1 if stretches is None else int(stretches.max()) + 1
        counter = Counter(features, yardstick, len(centroids))
        census = counter.count(encoded, cluster, score, stretches, count)
        return Model(features, centroids, self.clustering.scorer, kept, yardstick, census, timeline)

    def _clusters_if_unseen(self) -> Labels:
        cluster, centroids = self.scored[0].copy(), self.clustering.centroids
        fitted = self._picks if self.clustering.scorer else self._usable
        sizes = np.bincount(cluster[fitted], minlength=len(centroids))
        rows = self.encoded.points[self._picks].astype(float)
        cluster[self._picks] = labels_if_unseen(rows, centroids, sizes)
        return cluster

    def _scores_if_unseen(self, stretches: Indices | None) -> Doubles:
        """Each fitted row is scored by a fit to the other folds."""
        seen, points, picks = self.scored[1], self.encoded.points, self._picks
        count = min(10 if len(picks) < 1000 else 4, len(picks))
        folds = np.full(len(seen), -1)
        if stretches is not None and stretches.max() >= FEWEST_STRETCHES:
            # A row's neighbours in time would give it away, so they are held out with it.
            folds[self._usable] = (stretches // (1 + stretches.max() // 16) % count)[self._usable]
        elif self.clustering.scorer:
            folds[picks] = np.arange(len(picks)) % count
        else:
            shuffled = np.random.default_rng(self._seed).permutation(len(seen)) % count
            folds[self._usable] = shuffled[self._usable]
        unseen = seen.copy()

        def score_fold(fold: int) -> None:
            held, rest = np.flatnonzero(folds == fold), picks[folds[picks] != fold]
            if len(held) and len(rest):
                score = self._refit(folds, fold)
                # Fits differ a little in scale. The rows that both saw show by how much.
                own, final = (quantile(s, 0.75) for s in (score(points[rest]), seen[rest]))
                unseen[held] = score(points[held]) * (final / own if own and final else 1)

        run(score_fold, range(count))
        return unseen

    def _refit(self, folds: Indices, fold: int) -> Callable[[Any], Doubles]:
        """The score, fitted again without one fold."""
        if self.clustering.scorer:
            rows = without_absurd(self._sample[folds[self._picks] != fold])
            return fit_scorer(rows, self._weights, self._seed).score
        rest, first = self.encoded.points[(folds != fold) & (folds >= 0)], self.clustering.centroids
        # With many rows, a fresh start would differ by its local optimum and not by its rows.
        start: Any = first if len(rest) > 500 * len(first) else "k-means++"
        centroids = textbook_centroids(rest, len(first), self._seed, start)
        return lambda points: np.sqrt(nearest_centroids(points, centroids).squared_distances)
