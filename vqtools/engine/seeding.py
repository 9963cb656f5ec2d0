"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), taking several centroids in each pass.

One centroid a pass costs k passes, each bound by memory. Letting the number grow with those
already placed takes about log k + k/64 passes, which run at the kernels' full speed.
"""

import math
from collections.abc import Callable

import numpy as np

from vqtools.engine.lloyd import largest
from vqtools.engine.rows import Doubles, Indices
from vqtools.engine.step import Step

Seeder = Callable[[Step, int, np.random.Generator], Doubles]

_MOST_IN_A_PASS = 64


def draw(masses: Doubles, count: int, rng: np.random.Generator) -> Indices:
    """Draw places in proportion to `masses`, one from each equal slice of the total, in order."""
    running = masses.cumsum()
    if not running[-1] > 0:
        return np.empty(0, np.int64)
    targets = (np.arange(count) + rng.random(count)) * (running[-1] * (1 - 1e-15) / count)
    return running.searchsorted(targets, side="right")


def draw_rows(step: Step, count: int, rng: np.random.Generator) -> Step:
    """A sample of equally weighted rows, heavier ones more likely."""
    rows = step.rows
    if rows.weights is None:
        places = np.sort(rng.integers(len(rows), size=count))
    else:
        places = draw(rows.weights, count, rng)
    return step.over(rows.subset(places, np.ones(count)))


def trial_count(k: int) -> int:
    """How many candidates compete for each place."""
    return 2 + int(math.log(k))


def random_rows(step: Step, k: int, rng: np.random.Generator) -> Doubles:
    """k different rows, heavier ones more likely."""
    rows = step.rows
    if rows.weights is None:
        return rows.read(np.resize(rng.choice(len(rows), min(k, len(rows)), replace=False), k))
    priorities = rows.weights / rng.exponential(size=len(rows))
    return rows.read(np.resize(largest(priorities, min(k, np.count_nonzero(priorities))), k))


def plus_plus(step: Step, k: int, rng: np.random.Generator) -> Doubles:
    """k spread-out rows. If fewer are distinct, some repeat."""
    some = random_rows(step, min(k, 64), rng)
    step.adapt(some)
    chosen = np.concatenate([some[:1], extend(step, some[:1], k - 1, rng)])
    return chosen if len(chosen) == k else chosen[np.arange(k) % len(chosen)]


def extend(step: Step, centroids: Doubles, count: int, rng: np.random.Generator) -> Doubles:
    """`count` rows to add to `centroids`, or fewer if every row is then one of them."""
    rows, latest, added = step.rows, centroids, [np.empty((0, step.rows.columns))]
    distances, placed, k = np.full(len(rows), np.inf), len(centroids), len(centroids) + count
    while placed < k:
        step.search(latest, distances=distances, exact=False, lower=True)
        wanted = min(1 + placed, k - placed, _MOST_IN_A_PASS)
        places = draw(rows.weighted(distances), wanted * trial_count(k), rng)
        if not len(places) or distances[places].max() <= rows.resolution:
            break
        candidates = rows.read(places, checked=False)
        best = (-step.gains(candidates, distances)).argsort(kind="stable")[: 2 * wanted]
        latest = candidates[best[apart(candidates[best], distances[places[best]], wanted)]]
        added.append(latest)
        placed += len(latest)
    return np.concatenate(added)


def apart(points: Doubles, reaches: Doubles, wanted: int) -> Indices:
    """The first `wanted` points with no earlier point inside their squared reach."""
    if wanted == 1:
        return np.zeros(1, np.int64)
    offsets = points - points[0]
    products = np.einsum("ij,kj->ik", offsets, offsets)
    norms, places = products.diagonal(), np.arange(len(points))
    inside = (norms[:, None] - 2 * products < reaches - norms) & (places[:, None] < places)
    return places[~inside.any(axis=0)][:wanted]
