"""Fits the robust score to a sample of rows.

A centroid of its own would make a clump of anomalies look normal. So each anchor is instead the
mean of a wide neighbourhood, and carries that neighbourhood's spread as an offset: the
k-power distance to measure of Brécheteau and Levrard (2020). A group that stands apart from the
others draws its neighbourhoods from itself alone.
"""

from dataclasses import replace

import numpy as np

from vqtools.data.scaling import mean_and_deviation, quantile
from vqtools.engine.rows import Doubles, Labels
from vqtools.model.clustering import (
    FEWEST_MEMBERS,
    rough_clustering,
    squared_distances,
    sums_by_label,
    touching_groups,
)
from vqtools.model.scoring import Anchors, Scorer

_CELLS = 48
_NEIGHBOURHOOD = 0.15  # Of a group's rows.
_SPREAD_WEIGHT = 1.5
_ORDINARY_GROUP = 0.04  # Of all rows. A quarter of this is no group at all.
_MOST_MIXED = 64
_NO_MIXING = np.zeros((0, 0))


def fit_scorer(sample: Doubles, weights: Doubles, seed: int) -> Scorer:
    """`weights` has the weight of each feature whose unit may be refined, and 0 for any other."""
    origin = sample.mean(axis=0)
    rows = sample - origin
    units, mixing = _metric(rows, weights, seed)
    rows = rows / units @ mixing if len(mixing) else rows / units
    cells, labels = rough_clustering(rows, min(_CELLS, len(rows) // 12), seed)
    to_cells = squared_distances(cells, rows)
    overall = _neighbourhoods(rows, to_cells)
    by_group = _by_group(rows, cells, labels)
    usual = _scores(by_group or overall, rows)
    level, sets = quantile(usual, 0.9), [by_group or overall]

    # A wide neighbourhood blurs holes and curves. Cells see them, but they see noise too, so they
    # are scaled to decide only for rows that are far beyond the usual.
    sizes = np.bincount(labels)
    is_solid = sizes >= FEWEST_MEMBERS
    if (
        is_solid.any()
        and (far := quantile(to_cells[is_solid].min(axis=0), 0.98)) > 1e-6 * level > 0
    ):
        sets.append(Anchors(cells[is_solid], np.zeros(is_solid.sum()), level / far))
    # A small group is rarer than the bulk, so it ranks above it, but never in the last 3%.
    if by_group and (far := quantile(_scores(overall, rows), 0.9)) > 1e-6 * level > 0:
        sets.append(replace(overall, gain=level / far, cap=quantile(usual, 0.97)))
    means = sums_by_label(sample, labels)[is_solid] / sizes[is_solid, None]
    return Scorer(origin, units, mixing, sets, means if len(means) else origin[None])


def _metric(rows: Doubles, weights: Doubles, seed: int) -> tuple[Doubles, Doubles]:
    """Each feature's spread within clusters, and a matrix that undoes part of their correlation.

    A column that separates groups has a large spread, which would hide an outlier in it.
    """
    units = np.ones(len(weights))
    if not weights.any():
        return units, _NO_MIXING
    deviations = mean_and_deviation(rows)[1]
    is_free = (weights > 0) & (deviations > 0)
    if not (count := is_free.sum()):
        return units, _NO_MIXING
    free = rows[:, is_free] / deviations[is_free]
    centroids, labels = rough_clustering(free, min(20, len(rows) // 14), seed)
    residuals = free - centroids[labels]
    lengths = np.einsum("ij,ij->i", residuals, residuals)
    residuals = residuals[lengths <= quantile(lengths, 0.98)]
    # A column of a few levels is often constant in a cluster, and one step in it is no outlier.
    ordered = np.sort(free.T.copy()).T
    steps = np.diff(ordered[:: 1 + len(free) // 512], axis=0)
    least = (steps.sum(axis=0) / (steps > 0).sum(axis=0).clip(1)).clip(0.05, 0.3)
    covariance = residuals.T @ residuals / len(residuals) if count <= _MOST_MIXED else None
    within = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / len(residuals) + least**2)
    # A far value says less in a column with long tails. A normal one spans about five deviations.
    edge = len(free) // 200
    tails = ((ordered[-1 - edge] - ordered[edge]) / 6).clip(0.5, 2) ** 0.75
    units[is_free] = deviations[is_free] * within * tails / weights[is_free]
    if covariance is None or count == 1 or len(weights) > 2 * _MOST_MIXED:
        return units, _NO_MIXING
    values, vectors = np.linalg.eigh(covariance / within / within[:, None])
    ridge = 0.3 + 10 * count / len(rows)  # Few rows show correlations that are not there.
    whitening = vectors * np.sqrt((1 + ridge) / (values + ridge)) @ vectors.T
    mixing = np.eye(len(weights))
    mixing[np.ix_(is_free, is_free)] = whitening * weights[is_free] / weights[is_free, None]
    return units, mixing


def _by_group(rows: Doubles, cells: Doubles, labels: Labels) -> Anchors | None:
    """Anchors for each group that stands apart, if there are several."""
    of_cell = touching_groups(rows, cells, labels)
    groups = of_cell[labels]
    shares = np.bincount(groups) / len(rows)
    ordinary = min(_ORDINARY_GROUP, quantile(shares[groups], 0.5) / 3)  # All may be small.
    kept = np.flatnonzero(shares >= max(ordinary / 4, 8 / len(rows)))
    if len(kept) < 2:
        return None
    parts = []
    for group in kept:
        own, seeds = rows[groups == group], cells[of_cell == group]
        extra = max(min(6, _CELLS // len(kept)) - len(seeds), 0)
        parts.append(
            _neighbourhoods(own, squared_distances(np.concatenate([seeds, own[:extra]]), own))
        )
    places = np.concatenate([part.places for part in parts])
    anchors = Anchors(places, np.concatenate([part.offsets for part in parts]))
    # Below the ordinary size a group counts against its rows by degrees, so that one row more or
    # less does not flip it.
    rarity = ((ordinary / shares[kept]) ** 2 - 1).clip(0) * quantile(_scores(anchors, rows), 0.97)
    return Anchors(places, anchors.offsets + rarity.repeat([len(part.offsets) for part in parts]))


def _neighbourhoods(rows: Doubles, to_seeds: Doubles) -> Anchors:
    """The mean and the spread of the rows nearest to each seed."""
    size = min(max(4, int(_NEIGHBOURHOOD * len(rows))), len(rows))
    is_near = to_seeds <= np.partition(to_seeds, size - 1)[:, size - 1, None]
    shares, middle = is_near / is_near.sum(axis=1, keepdims=True), rows.mean(axis=0)
    rows = rows - middle
    means = shares @ rows
    spreads = shares @ np.einsum("ij,ij->i", rows, rows) - (means**2).sum(axis=1)
    return Anchors(means + middle, _SPREAD_WEIGHT * spreads.clip(0))


def _scores(anchors: Anchors, rows: Doubles) -> Doubles:
    """Squared, and only as exact as choosing a gain needs."""
    return (squared_distances(anchors.places, rows) + anchors.offsets[:, None]).min(axis=0).clip(0)
