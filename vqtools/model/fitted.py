"""Fits a model to reference rows, and assigns rows to its clusters."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Encoded, Features, Scale
from vqtools.data.loading import load
from vqtools.engine.fit import kmeans, nearest_centroids
from vqtools.engine.rows import Doubles, Indices, Labels, Rows
from vqtools.errors import InputError, naming, require
from vqtools.runtime import progress

DEFAULT_CLUSTERS = 8

_ROWS_FOR_A_CLUSTER = 12  # Fewer would give a centroid that is mostly noise.
_MOST_FITTED = 20_000
_MOST_KEPT_DISTANCES = 20_001


class Assigned(NamedTuple):
    cluster: Labels
    distance: Doubles


@dataclass(frozen=True)
class Model:
    features: Features
    centroids: Doubles  # Largest cluster first.
    # Calibration, from reference rows that were held out of the fit. Rows that shaped the
    # centroids lie too close to them to say what new rows will do.
    sizes: Indices
    distances: Doubles  # Sorted. Evenly spaced ranks, if there were very many.

    def assign(self, data: Any, **reading: Any) -> Assigned:
        """Each row's nearest cluster, and its distance from that centroid."""
        dataset = load(data, self.features.reading(Reading(**reading)))
        return self.place(self.features.apply(dataset), dataset)

    def place(self, encoded: Encoded, dataset: Dataset) -> Assigned:
        """`assign`, for rows that are already encoded."""
        with naming(dataset.name), progress.stage("Assigning"):
            labels, squared = nearest_centroids(encoded.points, self.centroids)
        return Assigned(labels, np.sqrt(squared, out=squared))

    def save(self, path: str | os.PathLike[str]) -> None:
        from vqtools.model.file import save_model

        save_model(self, path)


def fit_model(
    dataset: Dataset, options: Reading, scale: Scale, k: int | None, seed: int
) -> tuple[Model, Encoded, Assigned]:
    """Fit on up to half the rows and calibrate on the rest. Also returns the rows, placed."""
    require(k is None or k >= 1, f"k must be 1 or more, not {k}.")
    count = len(dataset)
    if count < 2 * (k or 2):
        raise InputError(
            f"{dataset.name}: {count:,} rows are too few; at least {2 * (k or 2):,} are needed."
        )
    features, encoded = Features.learn(dataset, options, scale)
    fitted = np.random.default_rng(seed).choice(
        count, min(count // 2, max(_MOST_FITTED, 100 * (k or 0))), replace=False
    )
    fitted.sort()
    k = k or max(1, min(DEFAULT_CLUSTERS, len(fitted) // _ROWS_FOR_A_CLUSTER))
    with naming(dataset.name), progress.stage("Clustering"):
        Rows.of(encoded.points).read(fitted)  # Names a bad row by its place in the whole.
        centroids = _usual_centroids(encoded.points[fitted], k, seed)
    none = np.zeros(0)
    placed = Model(features, centroids, none.astype(np.int64), none).place(encoded, dataset)
    distances = np.sort(np.delete(placed.distance, fitted))
    ranks = np.linspace(0, len(distances) - 1, min(len(distances), _MOST_KEPT_DISTANCES))
    sizes = np.bincount(np.delete(placed.cluster, fitted), minlength=len(centroids))
    return Model(features, centroids, sizes, distances[ranks.round().astype(int)]), encoded, placed


def _usual_centroids(points: NDArray[Any], k: int, seed: int) -> Doubles:
    """Centroids of the bulk of the rows.

    k-means gives stray rows centroids of their own, which would make them look perfectly normal.
    So tiny clusters are set aside, and the rest are fitted again.
    """
    fewest = max(0.16 * len(points) / k, min(3, len(points) / k))
    for is_last in (False, False, True):
        fit = kmeans(points, k, seed=seed, init="random", relocate=False, drop_empty=True)
        sizes = fit.sizes
        is_usual = sizes >= min(fewest, sizes.max())
        if is_last or is_usual.all():
            break
        points = points[is_usual[fit.labels]]
    return fit.centroids[np.argsort(-sizes, kind="stable")[: is_usual.sum()]]
