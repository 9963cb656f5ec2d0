"""`kmeans` as a scikit-learn estimator."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from vqtools.engine.fit import DEFAULT_TOL, Assignment, Method, MiniBatch, kmeans, nearest_centroids
from vqtools.engine.rows import Doubles, Labels, Metric, unit_length


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means clustering. The parameters are those of `vqtools.kmeans`.

    Fitting sets `cluster_centers_`, `labels_`, `inertia_`, `errors_` and `n_iter_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_init: int | str = 1,
        max_iter: int = 300,
        tol: float = DEFAULT_TOL,
        init: Any = "k-means++",
        random_state: Any = 0,
        metric: Metric = "euclidean",
        method: Method = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.init = init
        self.random_state = random_state
        self.metric = metric
        self.method = method

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        result = kmeans(
            self._checked(X, reset=True),
            self.n_clusters,
            seed=self._seed(),
            weights=sample_weight,
            metric=self.metric,
            method=self.method,
            init=self.init,
            n_init=1 if self.n_init == "auto" else self.n_init,  # type: ignore[arg-type]
            max_iter=self.max_iter,
            tol=self.tol,
        )
        self.cluster_centers_, self.labels_ = result.centroids, result.labels
        self.inertia_, self.errors_ = result.inertia, result.errors
        self.n_iter_ = max(len(result.errors) - 1, 1)
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        self._won: Doubles = np.bincount(result.labels, weights, self.n_clusters).astype(float)
        return self

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fold in one more batch. `labels_` and `inertia_` then describe that batch."""
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, sample_weight=sample_weight)
        rows = self._checked(X, reset=False)
        stream = MiniBatch(
            self.n_clusters, metric=self.metric, init=self.cluster_centers_, won=self._won
        )
        self.cluster_centers_ = np.asarray(stream.partial_fit(rows, sample_weight).centroids)
        self._won = stream.won
        self.labels_, squared = nearest_centroids(rows, self.cluster_centers_, metric=self.metric)
        self.inertia_ = _weighted_sum(squared, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """Each row's nearest centroid."""
        return self._nearest(X).labels

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The inertia of `X`, negated."""
        return -_weighted_sum(self._nearest(X).squared_distances, sample_weight)

    def transform(self, X: ArrayLike) -> Doubles:
        """The distance from each row to each centroid."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return cdist(unit_length(rows) if self.metric == "cosine" else rows, self.cluster_centers_)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _nearest(self, X: ArrayLike) -> Assignment:
        check_is_fitted(self)
        return nearest_centroids(
            self._checked(X, reset=False), self.cluster_centers_, metric=self.metric
        )

    def _checked(self, X: ArrayLike, reset: bool) -> NDArray[Any]:
        # The engine finds NaN as it reads, and names the row.
        return validate_data(self, X, reset=reset, ensure_all_finite=False)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _weighted_sum(values: Doubles, weights: ArrayLike | None) -> float:
    return float((values if weights is None else values * np.asarray(weights)).sum())
