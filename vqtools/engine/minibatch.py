"""Mini-batch k-means (Sculley, 2010): each centroid is the mean of every row it has ever won."""

import numpy as np

from vqtools.engine.kernels.layout import WEIGHT
from vqtools.engine.lloyd import Descent, begin, error_of, refill
from vqtools.engine.rows import Doubles
from vqtools.engine.schedule import Plan
from vqtools.engine.step import Step

_PATIENCE = 10  # Batches without a new low in the smoothed error.


def absorb(step: Step, centroids: Doubles, weights: Doubles) -> float:
    """Fold one batch into `centroids` and the `weights` they have won. Returns its error."""
    state = begin(step, centroids)
    step.assign(state, exact=False)
    error = error_of(state)
    weights += state.tally[:, WEIGHT]
    state.tally[:, WEIGHT] = weights
    step.update(state, 1.0)
    centroids[:] = state.centroids[:, : centroids.shape[1]]
    if not weights.all():
        refill(step, centroids, weights == 0)
    return error


def minibatch(
    step: Step, plan: Plan, batch_size: int, centroids: Doubles | None
) -> tuple[Doubles, Descent]:
    """Absorb random batches until the error stops falling, or for `max_iter` times the rows.

    The errors are each batch's, scaled up to all rows.
    """
    rows, rng = step.rows, plan.rng
    running = None if rows.weights is None else rows.weights.cumsum()
    total = len(rows) if running is None else running[-1]

    def batch(size: int) -> Step:
        targets = np.sort(rng.random(size)) * (total * (1 - 1e-15))
        places = (
            targets.astype(np.int64) if running is None else running.searchsorted(targets, "right")
        )
        return step.over(rows.subset(places, np.full(size, total / size)))

    if centroids is None:
        centroids = plan.seeder(batch(max(3 * batch_size, 16 * plan.k)), plan.k, rng)
    centroids, weights, errors = centroids.copy(), np.zeros(plan.k), list[float]()
    smoothed, lowest, stale = 0.0, np.inf, 0
    while stale < _PATIENCE and len(errors) * batch_size < plan.max_iter * len(rows):
        errors.append(absorb(batch(batch_size), centroids, weights))
        smoothed += (errors[-1] - smoothed) / min(len(errors), _PATIENCE)
        is_better = smoothed < lowest * (1 - plan.tol) and errors[-1] > rows.resolution * total
        stale = 0 if is_better else stale + 1
        lowest = min(lowest, smoothed)
    return centroids, Descent(errors, stale >= _PATIENCE)
