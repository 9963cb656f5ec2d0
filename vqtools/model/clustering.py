"""The clusterings that a model is made from, and how rows that they never saw would fall."""

from typing import Any

import numpy as np

from vqtools.data.scaling import tame_cells
from vqtools.engine.fit import kmeans
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.runtime.parallel import run, spans

FEWEST_MEMBERS = 3  # A centroid of fewer would give their rows away.

_GAP = 3.0


def without_absurd(sample: Doubles) -> Doubles:
    """Each absurd row would use up a centroid."""
    is_tame = tame_cells(sample).all(axis=1)
    return sample[is_tame] if 0.5 < is_tame.mean() < 1 else sample


def rough_clustering(rows: Doubles, k: int, seed: int) -> tuple[Doubles, Labels]:
    fit = kmeans(rows, max(k, 1), seed=seed, max_iter=4, relocate=False, drop_empty=True)
    return fit.centroids, fit.labels


def usual_centroids(rows: Doubles, k: int, seed: int) -> Doubles:
    """Centroids of the bulk of the rows, largest cluster first.

    k-means gives stray rows centroids of their own, which would make them the usual thing there.
    So tiny clusters are set aside, and the rest are fitted again.
    """
    fewest = max(0.08 * len(rows) / k, FEWEST_MEMBERS)
    for is_last in (False, False, True):
        init: Any = "random" if is_last else "k-means++"  # Which seeks strays out.
        fit = kmeans(rows, k, seed=seed, init=init, tol=1e-3, relocate=not is_last, drop_empty=True)
        sizes = fit.sizes
        is_usual = sizes >= min(fewest, sizes.max())
        if is_last or is_usual.all() or sizes[is_usual].sum() < 0.8 * len(rows):
            break
        rows = rows[is_usual[fit.labels]]
    return fit.centroids[np.argsort(-sizes, kind="stable")[: is_usual.sum()]]


def textbook_centroids(points: Any, k: int, seed: int, init: Any = "k-means++") -> Doubles:
    """One fit to every row, largest cluster first."""
    fit = kmeans(points, k, seed=seed, init=init, drop_empty=True)
    return fit.centroids[np.argsort(-fit.sizes, kind="stable")]


def sums_by_label(rows: Any, labels: Labels, k: int | None = None) -> Doubles:
    count = k or int(labels.max()) + 1

    def sum_chunk(span: tuple[int, int]) -> Doubles:
        own, sums = labels[slice(*span)], np.zeros((count, rows.shape[1]))
        sizes = np.bincount(own, minlength=count)
        ordered = rows[slice(*span)][own.astype(np.min_scalar_type(count)).argsort(kind="stable")]
        sums[sizes > 0] = np.add.reduceat(ordered, (sizes.cumsum() - sizes)[sizes > 0], dtype=float)
        return sums

    return np.sum(
        run(sum_chunk, spans(len(rows), max(4096 + 2**17 // rows.shape[1], 64 * count))), axis=0
    )


def squared_distances(few: Doubles, rows: Doubles) -> Doubles:
    """(few, rows), by the expanded formula: quick, and good enough for centred samples."""
    squared = -2 * few @ rows.T
    squared += np.einsum("ij,ij->i", rows, rows)
    squared += np.einsum("ij,ij->i", few, few)[:, None]
    return squared


def separations(rows: Doubles, centroids: Doubles, labels: Labels) -> Doubles:
    """For each two clusters, their distance over the sum of their spreads along that line.

    The halves of a normal cluster score 1.3, and of an even one 1.7. Two that are 6σ apart score 3.
    """
    along = (rows - centroids[labels]) @ centroids.T
    along -= along[np.arange(len(rows)), labels, None]
    spreads = np.sqrt(sums_by_label(along**2, labels) / (np.bincount(labels) - 1).clip(1)[:, None])
    squared = squared_distances(centroids, centroids)
    return squared / np.maximum(spreads + spreads.T, 1e-9 * np.abs(squared) + 1e-300)


def touching_groups(rows: Doubles, cells: Doubles, labels: Labels) -> Indices:
    """Number the cells so that those with no gap between them share a number."""
    count = len(cells)
    # Strays bridge no gap.
    is_solid = np.bincount(labels) >= max(FEWEST_MEMBERS, len(rows) / count / 8)
    touch = (separations(rows, cells, labels) <= _GAP) & is_solid & is_solid[:, None]
    touch |= np.eye(count, dtype=bool)
    for _ in range(count.bit_length()):
        touch = touch @ touch
    return touch.argmax(axis=1)


def labels_if_unseen(rows: Doubles, centroids: Doubles, sizes: Indices) -> Labels:
    """The cluster that each fitted row would join, had it not pulled its centroid towards it."""
    origin = centroids.mean(axis=0)
    squared = squared_distances(rows - origin, centroids - origin)
    own = squared.argmin(axis=1)
    squared[np.arange(len(rows)), own] *= ((sizes / (sizes - 1).clip(0.1)) ** 2)[own]
    return squared.argmin(axis=1).astype(np.int32)
