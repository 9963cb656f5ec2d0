"""Brings every cluster up to a least size, by giving centroids a head start."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.rows import Doubles, Indices, Labels, unit_length
from vqtools.model.clustering import squared_distances, sums_by_label
from vqtools.model.segments import nearest, squared_to_own
from vqtools.runtime.parallel import spans
from vqtools.runtime.workspace import empty

_MOST_MOVED = 20_000  # Rows from which centroids are moved.


def meet_least_size(
    points: NDArray[Any], fitted: NDArray[Any], centroids: Doubles, least: int, is_spherical: bool
) -> tuple[Doubles, Doubles, Labels, Doubles]:
    """Centroids, offsets, labels and squared distances.

    The best assignment under least sizes is to the nearest centroid after an offset for each
    (Aurenhammer et al. 1998), so a model can keep it.
    """
    some = fitted[np.random.default_rng(0).permutation(len(fitted))[:_MOST_MOVED]].astype(float)
    wanted = max(least * len(some) // len(points), 1)
    for _ in range(12):
        costs = _costs(some, centroids)
        offsets = _offsets(costs, wanted, np.zeros(len(centroids)))
        labels = _topped_up(costs, _cheapest(costs, offsets), wanted)
        moved = sums_by_label(some, labels) / np.bincount(labels)[:, None]
        moved = unit_length(moved) if is_spherical else moved
        if np.array_equal(moved, centroids):
            break
        centroids = moved
    costs = _costs(points, centroids)
    offsets = _offsets(costs, least, offsets)
    labels = _topped_up(costs, nearest(points, centroids, offsets)[0], least)
    return centroids, offsets, labels, squared_to_own(points, centroids, labels)


def _costs(rows: NDArray[Any], centroids: Doubles) -> Doubles:
    origin, costs = np.median(centroids, axis=0), empty((len(centroids), len(rows)))
    for start, stop in spans(len(rows), 1 + 2**20 // rows.shape[1]):
        costs[:, start:stop] = squared_distances(centroids - origin, rows[start:stop] - origin)
    return costs


def _cheapest(costs: Doubles, offsets: Doubles) -> Indices:
    blocks = (costs[:, slice(*span)] for span in spans(costs.shape[1], 1 + 2**20 // len(costs)))
    return np.concatenate([(block + offsets[:, None]).argmin(axis=0) for block in blocks])


def _offsets(costs: Doubles, least: int, offsets: Doubles) -> Doubles:
    """Lower the shortest cluster's offset until it has enough, as in an auction, and repeat."""
    k, count = costs.shape
    # A little more than enough, or two clusters would pass single rows back and forth.
    target = min(least + min((count - k * least) // (2 * k), least // 200), count - 1)
    labels = _cheapest(costs, offsets)
    for _ in range(60 * k):
        sizes = np.bincount(labels, minlength=k)
        if sizes[short := sizes.argmin()] >= least:
            break
        margins = (
            costs[short] - costs[labels, np.arange(count)] + (offsets[short] - offsets[labels])
        )
        margins[labels == short] = 0
        last = np.partition(margins, target - 1)[target - 1]
        cut = (last + margins[margins > last].min(initial=2 * last + 1e-300)) / 2
        offsets[short] -= cut
        labels[margins < cut] = short
    return offsets - offsets.min()


def _topped_up(costs: Doubles, labels: Any, least: int) -> Labels:
    """No offset can part identical rows, so any last few are moved one by one."""
    for short in np.flatnonzero(np.bincount(labels, minlength=len(costs)) < least):
        sizes = np.bincount(labels, minlength=len(costs))
        order = np.argsort(costs[short] - costs[labels, np.arange(len(labels))], kind="stable")
        can_go = np.zeros(len(labels), bool)
        for donor in np.flatnonzero(sizes > least):
            can_go[np.flatnonzero(labels[order] == donor)[: sizes[donor] - least]] = True
        labels[order[can_go][: least - sizes[short]]] = short
    return labels.astype(np.int32)
