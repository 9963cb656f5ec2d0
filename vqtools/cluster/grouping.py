"""Puts rows in clusters afresh: sets the view, chooses k if need be, fits, and numbers by size."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.cluster import shapes
from vqtools.cluster.centring import Centred, farthest, fit_centroids
from vqtools.cluster.choosing_k import Choice, choose_k, fewest, sample_size
from vqtools.cluster.settings import Settings
from vqtools.cluster.silhouettes import Silhouettes
from vqtools.data.features import Mask
from vqtools.data.scaling import quantile
from vqtools.engine.fit import nearest_centroids
from vqtools.engine.rows import Doubles, Indices, Labels, Rows, unit_length
from vqtools.errors import InputError, require
from vqtools.model import Reference
from vqtools.model.clustering import sums_by_label, usual_centroids, without_absurd
from vqtools.model.segments import STRAIGHT, Metric, View, squared_to_own
from vqtools.runtime import progress


class Sample:
    """Rows in random order, on which a clustering is judged."""

    def __init__(self, points: NDArray[Any], is_usable: Mask | None, k: int, seed: int) -> None:
        among = None if is_usable is None else np.flatnonzero(is_usable)
        count = len(points if among is None else among)
        picks = np.random.default_rng(seed).choice(count, min(count, sample_size(k)), replace=False)
        self.picks: Indices = picks if among is None else among[picks]
        self.rows = Rows.of(points).read(self.picks)
        self._silhouettes: Silhouettes | None = None

    @property
    def silhouettes(self) -> Silhouettes:
        self._silhouettes = self._silhouettes or Silhouettes(self.rows)
        return self._silhouettes


@dataclass(frozen=True)
class Grouping:
    fit: Centred
    sample: Sample
    choice: Choice | None = None
    strays: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    trimmed: Mask | None = None
    is_fresh: bool = True  # Not from a saved model.


def learn_view(reference: Reference, metric: Metric, pca: int | None, latitude: str | None) -> View:
    features = reference.features
    if latitude:
        if len(features.columns) != 2 or any(column.categories for column in features.columns):
            raise InputError(f"{reference.dataset.name}: --geo takes two columns of degrees.")
        return replace(STRAIGHT, metric="geo", latitude=int(features.columns[1].name == latitude))
    if pca is None:
        return replace(STRAIGHT, metric=metric)
    require(
        1 <= pca <= len(features.center),
        f"pca is from 1 to {len(features.center)} here, not {pca}.",
    )
    rows = without_absurd(reference.sample)
    origin = rows.mean(axis=0)
    variances, axes = np.linalg.eigh((rows - origin).T @ (rows - origin))
    explained = variances[-pca:].sum() / (variances.sum() or 1)
    return View(metric, origin, axes.T[::-1][:pca].copy(), explained=float(min(explained, 1)))


def group(points: NDArray[Any], view: View, is_usable: Mask | None, settings: Settings) -> Grouping:
    if not settings.has_centroids:
        return _by_shape(points, view, settings)
    count, least = len(points), settings.fewest(len(points))
    k, (low, high) = settings.k, settings.k_range
    if (k or low) * max(least, 1) > count and (k or least):
        sized = f" of {least:,} rows or more" * (least > 1)
        raise InputError(f"{count:,} rows cannot make {k or low} clusters{sized}.")
    sample, choice, strays = Sample(points, is_usable, k or high, settings.seed), None, None
    if not k:
        strays = _strays(points, sample.rows, settings)
        if strays.any():
            is_usable = ~strays if is_usable is None else is_usable & ~strays
            sample = Sample(points, is_usable, high, settings.seed)
        high = max(min(high, count // max(least, 4)), low)
        choice = choose_k(
            sample.rows, low, high, least / count, count, sample.silhouettes, settings.seed
        )
        # The sample had no tiny cluster, and all rows together must not bring one back.
        floor = int(fewest(count, choice.k) / 2) * bool(choice.trials)
        k, settings = choice.k, replace(settings, min_size=max(least, floor))
    with progress.stage("Clustering"):
        fit = _by_size(fit_centroids(points, k, settings, view.is_spherical, is_usable))
    if not choice and len(fit.centroids) < k:
        choice = Choice(len(fit.centroids), "there are no more different rows", True, [])
    if settings.trim:
        trimmed = farthest(fit.squared, settings.trim)
        return Grouping(fit, Sample(points, ~trimmed, k, settings.seed), choice, trimmed=trimmed)
    if strays is None or settings.method == "medians":
        return Grouping(fit, sample, choice)
    far = np.flatnonzero(strays)
    return Grouping(fit, sample, choice, far[np.argsort(-fit.squared[far], kind="stable")])


def _strays(points: NDArray[Any], rows: Doubles, settings: Settings) -> Mask:
    """A few far rows would take the clusters for themselves, and decide k."""
    k = max(1, min(8, len(rows) // 24))
    centroids = usual_centroids(without_absurd(rows), k, settings.seed)
    usual = nearest_centroids(rows, centroids).squared_distances
    share = max(0.01, 2 / len(rows), settings.trim)
    limit = 9 * quantile(usual, 1 - share) if len(rows) > 20 else 0
    return nearest_centroids(points, centroids).squared_distances > (limit or np.inf)


def _by_shape(points: NDArray[Any], view: View, settings: Settings) -> Grouping:
    """Distances are to each cluster's mean, and for noise to the nearest."""
    shapes.check_size(len(points), settings)
    if (settings.k or 0) >= len(points):
        raise InputError(f"{len(points):,} rows cannot make {settings.k} spectral clusters.")
    rows = Rows.of(points).read(slice(None))
    with progress.stage("Clustering"):
        is_density = settings.method == "dbscan"
        labels, reason = (
            shapes.by_density(rows, view, settings)
            if is_density
            else shapes.by_spectrum(rows, settings)
        )
    is_member = labels >= 0
    own = np.unique(labels[is_member], return_inverse=True)[1].astype(np.int32)
    means = sums_by_label(rows[is_member], own) / np.bincount(own)[:, None]
    means = unit_length(means) if view.is_spherical else means
    labels, squared = (
        np.full(len(rows), -1, np.int32),
        nearest_centroids(rows, means).squared_distances,
    )
    labels[is_member], squared[is_member] = own, squared_to_own(rows[is_member], means, own)
    fit = _by_size(Centred(means, np.zeros(len(means)), labels, squared))
    choice = None if settings.k else Choice(len(means), reason, True, [])
    return Grouping(fit, Sample(points, is_member, 1, settings.seed), choice)


def _by_size(fit: Centred) -> Centred:
    """Largest first. Equal sizes go by place, so that the seed does not decide."""
    sizes = np.bincount(fit.labels + 1, minlength=len(fit.centroids) + 1)[1:]
    order = np.lexsort([*fit.centroids.T[:8][::-1], -sizes])[: np.count_nonzero(sizes)]
    numbers = np.full(len(sizes) + 1, -1, np.int32)
    numbers[order] = np.arange(len(order))
    labels: Labels = numbers[fit.labels]
    return fit._replace(centroids=fit.centroids[order], offsets=fit.offsets[order], labels=labels)
