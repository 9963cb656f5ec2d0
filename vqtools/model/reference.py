"""The rows that a model is made from: their features, a sample, and the robust score."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Features, Shaping
from vqtools.data.scaling import unit_of_constant
from vqtools.engine.rows import Doubles, Indices, Rows
from vqtools.engine.stack import some_rows
from vqtools.errors import InputError, naming, require, require_whole
from vqtools.model.anchoring import fit_scorer
from vqtools.model.clustering import textbook_centroids, usual_centroids, without_absurd
from vqtools.model.fitted import Clustering
from vqtools.model.gaps import borrow_from_neighbours, fill_from_cells
from vqtools.model.kernels import MODULE
from vqtools.model.scoring import Scorer
from vqtools.runtime import progress
from vqtools.runtime.parallel import run

Method = Literal["robust", "plain"]

DEFAULT_CLUSTERS = 8

_ROWS_FOR_A_CLUSTER = 24  # Fewer would give a centroid that is mostly noise.
_MOST_FITTED = 4096


@dataclass(frozen=True)
class Fitting(Shaping):
    """All the choices that a model keeps."""

    k: int | None = None
    method: Method | None = None  # None is "robust".

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None:
            require_whole("k", self.k, 1)
        require(self.method in (None, "robust", "plain"), 'method is "robust" or "plain".')


class Reference:
    def __init__(self, dataset: Dataset, options: Reading, fitting: Fitting, seed: int) -> None:
        require(isinstance(seed, Integral) and seed >= 0, f"seed must be 0 or more, not {seed!r}.")
        self.dataset, self.fitting, self.seed = dataset, fitting, seed
        self.is_robust = fitting.method != "plain"
        self._scorer: Scorer | None = None
        if self.is_robust:
            MODULE.compile_if_needed()
        self.features, self.encoded = features, encoded = Features.learn(dataset, options, fitting)
        is_empty = encoded.cells.empty
        among = None if is_empty is None else np.flatnonzero(~is_empty)
        self.usable: Any = slice(None) if among is None else among
        count = len(dataset if among is None else among)
        if count < (fewest := 2 * (fitting.k or 1)):
            raise InputError(f"{dataset.name} has too few rows: at least {fewest:,} are needed.")
        self._k = fitting.k or max(1, min(DEFAULT_CLUSTERS, count // _ROWS_FOR_A_CLUSTER))
        size = min(count, max(_MOST_FITTED, 100 * self._k))
        picks = np.random.default_rng(seed).choice(count, size, replace=False)
        self.picks: Indices = picks if among is None else among[picks]
        with naming(dataset.name):
            self.sample = Rows.of(encoded.points).read(self.picks)
        if self.is_robust and (gaps := features.gaps_in(encoded.cells)):
            borrow_from_neighbours(self.sample, {n: mask[self.picks] for n, mask in gaps.items()})
            fill_from_cells(encoded.points, gaps, self.scorer())

    def scorer(self) -> Scorer:
        self._scorer = self._scorer or self.scorer_of(self.sample)
        return self._scorer

    def scorer_of(self, rows: Doubles) -> Scorer:
        # A scale that the user chose is kept to, and an embedding has its own.
        features = self.features
        is_refined = self.fitting.scale == "auto" and not features.is_embedding
        scorer = fit_scorer(without_absurd(rows), features.number_weights * is_refined, self.seed)
        if features.columns or features.scale in ("none", "l2"):
            return scorer
        # An array's column that is constant in a fold is scaled as if that were all the rows.
        values = rows[0] * features.spread + features.center
        values[np.abs(values) < 1e-6 * np.abs(features.center)] = 0  # Which rounding has hidden.
        units = np.where(
            np.ptp(rows, axis=0), scorer.units, unit_of_constant(values) / features.spread
        )
        return replace(scorer, units=units)

    def clustering(self) -> Clustering:
        """The one that `outliers` and `drift` use."""
        with naming(self.dataset.name), progress.stage("Clustering"):
            if not self.is_robust:
                points = some_rows(self.encoded.points, self.usable)
                return Clustering(
                    self.features, textbook_centroids(points, self._k, self.seed), None, None
                )
            jobs: list[Any] = [
                self.scorer,
                lambda: usual_centroids(without_absurd(self.sample), self._k, self.seed),
            ]
            scorer, centroids = run(lambda job: job(), jobs)
            return Clustering(self.features, centroids, scorer, None)
