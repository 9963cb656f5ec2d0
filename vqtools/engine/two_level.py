"""Thousands of centroids for the price of dozens: make √k coarse clusters, and split each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.lloyd import begin, largest, lloyd
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.engine.seeding import Seeder, draw_rows
from vqtools.engine.step import Step
from vqtools.runtime.parallel import run
from vqtools.runtime.workspace import stowed

ITERATIONS = 3  # Inside each coarse cluster. More would only polish the wrong borders.

_COARSE_ROWS, _COARSE_ITERATIONS, _FINE_ROWS = 128, 8, 256  # Rows are for each centroid.


def two_level(
    step: Step, k: int, seeder: Seeder, max_iter: int, rng: np.random.Generator
) -> Doubles:
    """k centroids, each fitted to one coarse cluster, with seams mended if `max_iter` allows."""
    rows, coarse_count = step.rows, math.isqrt(k)
    coarse = _quick_fit(step, coarse_count, _COARSE_ROWS, seeder, _COARSE_ITERATIONS, rng)
    labels, distances = np.empty(len(rows), np.int32), np.empty(len(rows))
    step.adapt(coarse)
    step.search(coarse, labels=labels, distances=distances, exact=False)
    # Zador's rule for where centroids do most good. Real data seldom fills over 8 dimensions.
    power = 1 - 2 / (min(rows.columns, 8) + 2)
    claims = np.bincount(labels, rows.weighted(distances), coarse_count) ** power
    claims *= np.bincount(labels, rows.weights, coarse_count) ** (1 - power)
    groups = members(labels, coarse_count)
    if rows.weights is not None:
        groups = [places[rows.weights[places] > 0] for places in groups]
    shares = _share_out(k, claims, np.array([len(places) for places in groups]))
    generators = rng.spawn(coarse_count)

    def split(group: int) -> Doubles:
        part, iterations = step.over(rows.subset(groups[group])), min(max_iter, ITERATIONS)
        return _quick_fit(part, shares[group], _FINE_ROWS, seeder, iterations, generators[group])

    used = np.flatnonzero(shares)
    centroids = np.concatenate(run(split, used.tolist()))
    if max_iter <= ITERATIONS:
        return centroids
    return _mend_seams(step, centroids, coarse, groups, np.repeat(used, shares[used]))


def _mend_seams(
    step: Step, centroids: Doubles, coarse: Doubles, groups: list[Indices], owners: Indices
) -> Doubles:
    """One iteration in which a row may also join a centroid near its coarse cluster."""
    state = begin(step, centroids)
    state.proposals[:] = 0  # For rows of weight 0, which are in no group.
    offsets = centroids - coarse[0]
    norms = np.einsum("ij,ij->i", offsets, offsets)

    def propose(group: int) -> None:
        closeness = 2 * np.einsum("ij,j->i", offsets, coarse[group] - coarse[0]) - norms
        closeness[owners == group] = np.inf
        nearby = largest(closeness, np.count_nonzero(owners == group) + 4 * len(groups))
        places = groups[group]
        labels = np.empty(len(places), np.int32)
        step.over(step.rows.subset(places)).search(centroids[nearby], labels=labels, exact=False)
        state.proposals[places] = nearby[labels]

    run(propose, np.unique(owners).tolist())
    step.move(state)
    step.update(state, 1.0)
    return state.centroids[:, : step.rows.columns]


def members(labels: Labels, k: int) -> list[Indices]:
    """The rows of each cluster, in order."""
    # NumPy sorts 16-bit keys by radix, several times faster.
    order = np.argsort(labels.astype(np.uint16) if k <= 1 << 16 else labels, kind="stable")
    return np.split(stowed(order), np.bincount(labels, minlength=k).cumsum()[:-1])


def _quick_fit(
    step: Step, k: int, rows_each: int, seeder: Seeder, iterations: int, rng: np.random.Generator
) -> Doubles:
    if len(step.rows) > 2 * k * rows_each:
        step = draw_rows(step, k * rows_each, rng)
    state = begin(step, seeder(step, k, rng))
    lloyd(step, state, iterations, tol=1e-4)
    return state.centroids[:, : step.rows.columns]


def _share_out(k: int, claims: NDArray[Any], sizes: Indices) -> Indices:
    """Give each coarse cluster one centroid, and more by its claim, up to one for each row."""
    shares = np.minimum(sizes, 1)
    claims = claims / (claims.max() or 1) + 1e-12
    while left := k - shares.sum():
        room = sizes - shares if (shares < sizes).any() else np.minimum(sizes, 1) * left
        wanting = claims * (room > 0)
        extra = np.minimum(left * wanting / wanting.sum(), room).astype(np.int64)
        if not extra.any():
            extra[largest(wanting / (shares + 1), min(left, np.count_nonzero(wanting)))] = 1
        shares += extra
    return shares
