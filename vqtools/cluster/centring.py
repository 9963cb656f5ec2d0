"""Fits centroids: plain k-means, or trimmed, or medians, and of a least size if that is asked."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.cluster.settings import Settings
from vqtools.cluster.sizing import meet_least_size
from vqtools.data.features import Mask
from vqtools.data.scaling import quantile
from vqtools.engine.fit import kmeans, nearest_centroids
from vqtools.engine.rows import Doubles, Labels
from vqtools.engine.stack import some_rows
from vqtools.model.anchoring import fit_scorer
from vqtools.model.clustering import without_absurd

_MOST_ROUNDS = 30
_MOST_REWEIGHED = 100_000  # Rows. Trimming and medians take many fits, so they use a sample.


class Centred(NamedTuple):
    centroids: Doubles
    offsets: Doubles
    labels: Labels
    squared: Doubles
    errors: Doubles = np.zeros(0)  # At each iteration, of a plain fit.


def fit_centroids(
    points: NDArray[Any], k: int, settings: Settings, is_spherical: bool, is_fitted: Mask | None
) -> Centred:
    """Rows that are not `is_fitted` shape no centroid, but join the nearest."""
    if is_spherical and not (has_direction := np.asarray(points.any(axis=1))).all():
        is_fitted = has_direction if is_fitted is None else is_fitted & has_direction
    rows = points if is_fitted is None or not is_fitted.any() else some_rows(points, is_fitted)
    options: dict[str, Any] = {"seed": settings.seed, "drop_empty": True}
    options["metric"] = "cosine" if is_spherical and rows[0].any() else "euclidean"
    least, errors = settings.fewest(len(points)), np.zeros(0)
    if settings.trim or settings.method == "medians":
        centroids = _resistant(rows, k, settings, options)
    else:
        fit = kmeans(rows, k, n_init=_starts(rows), **options)
        for _ in range(5):  # A few far rows are better set aside than made up to the size.
            is_kept = (2 * fit.sizes >= least)[fit.labels]
            if is_kept.all() or is_kept.sum() < 0.9 * len(points):
                break
            rows = some_rows(rows, is_kept)
            fit = kmeans(rows, k, n_init=_starts(rows), **options)
        centroids, errors = fit.centroids, fit.errors
        if rows is points and fit.sizes.min() >= least:
            return Centred(
                centroids, np.zeros(len(centroids)), fit.labels, fit.squared_distances, errors
            )
    labels, squared = nearest_centroids(points, centroids)
    if np.bincount(labels, minlength=len(centroids)).min() >= least:
        return Centred(centroids, np.zeros(len(centroids)), labels, squared, errors)
    return Centred(*meet_least_size(points, rows, centroids, least, is_spherical), errors)


def farthest(distances: Doubles, share: float) -> Mask:
    """Rows at the same distance are treated alike, so a tie at the cut is kept."""
    return distances > quantile(distances, 1 - share)


def _starts(rows: NDArray[Any]) -> int:
    """Restarts cost nothing on a small table, which is where one fit is most often unlucky."""
    return 4 if rows.size < 200_000 else 1


def _resistant(rows: NDArray[Any], k: int, settings: Settings, options: dict[str, Any]) -> Doubles:
    """Trimmed k-means (Cuesta-Albertos et al. 1997), or k-medians by Weiszfeld's reweighting.

    Either would keep a centroid that started on an outlier, so the start is made without them.
    """
    rng = np.random.default_rng(settings.seed)
    rows = rows[rng.choice(len(rows), min(len(rows), _MOST_REWEIGHED), replace=False)]
    some = without_absurd(rows[:4096].astype(float))
    scores = fit_scorer(some, np.zeros(rows.shape[1]), settings.seed).score(rows)
    is_odd = farthest(scores, settings.trim or 0.1)
    if not settings.trim:
        is_odd &= scores > 2 * quantile(scores, 0.75)
    centroids = kmeans(rows[~is_odd], k, n_init=_starts(rows), **options).centroids
    last = np.inf
    for _ in range(_MOST_ROUNDS):
        distances = np.sqrt(nearest_centroids(rows, centroids).squared_distances)
        weights = 1.0 - farthest(distances, settings.trim)
        if settings.method == "medians":
            weights /= distances.clip(1e-6 * quantile(distances, 0.5) or 1e-12)
        if (cost := weights @ distances**2) >= last * (1 - 1e-6):
            break
        fit = kmeans(rows, len(centroids), weights=weights, init=centroids, max_iter=1, **options)
        centroids, last = fit.centroids, cost
    return centroids
