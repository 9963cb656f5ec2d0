"""DBSCAN and spectral clustering, from scikit-learn, for rings and chains."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.cluster.settings import Settings
from vqtools.data.scaling import quantile
from vqtools.engine.rows import Labels
from vqtools.errors import InputError
from vqtools.model.segments import EARTH_RADIUS, View
from vqtools.runtime.parallel import thread_count

MOST_ROWS = {"dbscan": 100_000, "spectral": 20_000}

_MOST_NEIGHBOUR_PAIRS = 2e8  # DBSCAN holds them all, at eight bytes each.


def check_size(count: int, settings: Settings) -> None:
    if count > MOST_ROWS[settings.method]:
        raise InputError(
            f"{settings.method} takes up to {MOST_ROWS[settings.method]:,} rows, not {count:,}. "
            "Use a sample, or k-means."
        )
    if count <= settings.neighbors:
        raise InputError(
            f"{settings.method} needs more rows than its {settings.neighbors} neighbors."
        )


def by_density(points: NDArray[Any], view: View, settings: Settings) -> tuple[Labels, str]:
    """Labels, with -1 for noise, and what decided their number."""
    from sklearn.cluster import DBSCAN
    from sklearn.neighbors import NearestNeighbors

    points = points - np.median(points, axis=0)
    index = NearestNeighbors(n_jobs=thread_count()).fit(points)
    some = points[np.random.default_rng(settings.seed).permutation(len(points))[:2000]]
    if settings.eps is None:
        reaches = index.kneighbors(some, settings.neighbors)[0][:, -1]
        radius = 1.5 * quantile(reaches, 0.9) or 1e-9
    elif view.metric == "geo":
        radius = 2 * np.sin(min(settings.eps / EARTH_RADIUS, np.pi) / 2)
    else:
        radius = (2 * settings.eps) ** 0.5 if view.metric == "cosine" else settings.eps
    eps = f"eps {view.distances(np.array(radius**2)):.3g}"
    near = index.radius_neighbors(some[:100], radius, return_distance=False)
    if np.mean([len(rows) for rows in near]) * len(points) > _MOST_NEIGHBOUR_PAIRS:
        raise InputError(
            f"at {eps}, over 200 million pairs of rows are near. Give a smaller --eps."
        )
    labels = DBSCAN(radius, min_samples=settings.neighbors, n_jobs=thread_count()).fit_predict(
        points
    )
    sizes = np.bincount(labels + 1)
    labels[sizes[labels + 1] < settings.fewest(len(points))] = -1
    if labels.max() < 0:
        raise InputError(f"at {eps}, every row is noise. Give a larger --eps.")
    return labels, f"that many regions are dense at {eps}"


def by_spectrum(points: NDArray[Any], settings: Settings) -> tuple[Labels, str]:
    """Each row is joined to its nearest neighbours, and the graph is cut where it is thinnest."""
    from scipy.sparse import csgraph, diags
    from scipy.sparse.linalg import eigsh
    from sklearn.cluster import SpectralClustering
    from sklearn.neighbors import kneighbors_graph

    graph = kneighbors_graph(
        points - np.median(points, axis=0), settings.neighbors, n_jobs=thread_count()
    )
    graph = (graph + graph.T) / 2
    (low, high), (count, labels) = settings.k_range, csgraph.connected_components(graph)
    if count == settings.k or (not settings.k and low <= count <= high):
        return labels, "the graph of neighbours falls into that many parts"
    k, high = settings.k, min(high, len(points) - 3)
    if not k:
        scale = diags(np.asarray(graph.sum(axis=0)).ravel() ** -0.5)
        start = np.random.default_rng(settings.seed).random(len(points))
        tops = eigsh(scale @ graph @ scale, high + 1, which="LA", v0=start, tol=1e-7)[0]
        values = np.sort(1 - tops).clip(1e-6)
        k = low + int(np.argmax(values[low:] / values[low - 1 : -1])) if low <= high else low
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        spectral = SpectralClustering(k, affinity="precomputed", random_state=settings.seed % 2**32)
        return spectral.fit_predict(graph), "the graph's eigenvalues jump most after it"
