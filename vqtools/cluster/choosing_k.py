"""Fits a sample at each k, beside noise of the same shape, and recommends one k or none."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vqtools.cluster.noise import gap_errors, is_real, is_symmetric, noise_logs, quick_fit
from vqtools.cluster.silhouettes import Silhouettes
from vqtools.engine.fit import KMeansResult
from vqtools.engine.rows import Doubles
from vqtools.model.clustering import separations
from vqtools.runtime import progress
from vqtools.runtime.parallel import run

_CLEAR_STEP = 2.0


@dataclass(frozen=True)
class Trial:
    k: int
    inertia: float  # Scaled up from the sample to all rows.
    fall: float  # The share of the inertia that the last cluster saved.
    elbow: bool
    silhouette: float
    calinski_harabasz: float | None  # None if every row lies on its centroid.
    gap: float
    gap_error: float


class Choice(NamedTuple):
    k: int
    reason: str
    has_structure: bool
    trials: list[Trial]


Curve = dict[int, float]  # The log of the share of inertia that is left at each k.


def sample_size(most: int) -> int:
    return max(3000, 100 * most)


def choose_k(
    rows: Doubles,
    low: int,
    high: int,
    least_share: float,
    total: int,
    silhouettes: Silhouettes,
    seed: int,
) -> Choice:
    """`rows` are a sample of `total`. No cluster should have under `least_share` of them."""
    ks = [1, *range(max(low - 1, 2), min(high + 2, len(rows)) + 1)]
    with progress.stage("Choosing k"):
        fits = dict(zip(ks, run(lambda k: quick_fit(rows, k, seed), ks), strict=True))
    whole = fits[1].inertia
    if len(fits[ks[-1]].centroids) < max(low, 2) or not whole:
        k = len(fits[ks[-1]].centroids)
        return Choice(k, f"the rows take only {k} different value{'s' * (k > 1)}", k > 1, [])
    logs = {k: math.log(max(fit.inertia / whole, 1e-12)) for k, fit in fits.items()}
    with progress.stage("Choosing k"):
        noise = noise_logs(rows, ks, seed)
    usual = dict(zip(ks, noise.mean(axis=0).tolist(), strict=True))
    errors = dict(zip(ks, gap_errors(noise).tolist(), strict=True))
    tried = [k for k in ks if low <= k <= high and len(fits[k].centroids) == k]
    elbow = _elbow([tried[0] - 1, *tried], {k: fit.inertia for k, fit in fits.items()})
    trials = [
        Trial(
            k,
            fits[k].inertia * total / len(rows),
            1 - fits[k].inertia / fits[k - 1].inertia,
            k == elbow,
            float(silhouettes.of(fits[k].labels).mean()),
            _calinski_harabasz(whole, fits[k].inertia, k, len(rows)),
            usual[k] - logs[k],
            errors[k],
        )
        for k in tried
    ]
    sound = [t for t in trials if fits[t.k].sizes.min() >= fewest(len(rows), t.k, least_share)]
    real = {t.k for t in trials if is_real(t.gap, t.gap_error, logs[t.k])}
    curve = (real and _by_columns(rows, fits)) or logs
    k, reason = _natural_k(sound or trials, real, curve, usual, rows, fits)
    has_structure = bool(k or real)
    if not k and not has_structure and is_symmetric(rows):
        reason = f"no k up to {tried[-1]} fits these rows better than it fits noise"
        return Choice(1, reason, False, trials)
    if not k:  # With no natural break, fewer clusters are easier to act on.
        best = max(trial.silhouette for trial in sound or trials)
        k = next(
            trial.k for trial in sound or trials if trial.silhouette >= best - 0.04 * abs(best)
        )
        reason = "no k stands out, and no larger one has a clearly better silhouette"
    return Choice(k, reason, has_structure, trials)


def _natural_k(
    trials: list[Trial],
    real: set[int],
    curve: Curve,
    usual: Curve,
    rows: Doubles,
    fits: dict[int, KMeansResult],
) -> tuple[int, str]:
    """The k after which more clusters only cut real ones, and why. 0 if there is none.

    Calinski–Harabasz finds clusters that overlap. It stops early if some lie much farther apart
    than others, and then a later, sharp step in the curve finds the rest.
    """
    count, origin = len(rows), np.median(rows, axis=0)

    def separation(k: int) -> float:
        """Of a typical cluster from the next. Halving each long cluster makes a step too."""
        apart = separations(rows - origin, fits[k].centroids - origin, fits[k].labels)
        np.fill_diagonal(apart, np.inf)
        return float(np.median(apart.min(axis=1)))

    def is_step(k: int, start: int, least: float) -> bool:
        luck = 15 * k / count  # Clusters of few rows differ by chance.
        return _step(curve, k, start) / max(_step(usual, k, start), 1) >= least + luck

    def index(k: int) -> float:
        return _calinski_harabasz(1, math.exp(curve[k]), k, count) or math.inf

    found, reason, k = 0, "", max((trial.k for trial in trials), key=index)
    is_peak = k in real and index(k + (k + 1 in curve)) <= index(k)
    if is_peak and is_step(k, k - 1, 1.3) and separation(k) > 1.7:
        found, reason = k, "Calinski–Harabasz peaks there, and the inertia then falls more slowly"
    for k in (trial.k for trial in trials if trial.gap > -trial.gap_error):
        # With many clusters one poor fit makes a step too, so the fall must have been fast before.
        since = max(found, k // 2, trials[0].k - 1) if found or k > 8 else k - 1
        is_sharp = k > found and all(is_step(k, start, _CLEAR_STEP) for start in (k - 1, since))
        if is_sharp and separation(k) > (2.1 if found else 1.8):
            found, reason = k, "the inertia falls much more slowly after it"
    return found, reason


def _by_columns(rows: Doubles, fits: dict[int, KMeansResult]) -> Curve:
    """The same fits, judged by the mean of each column's own log.

    Scaling stretches round clusters along a column in which they lie in line, and hides the step.
    """
    some = np.sort(rows[:500], axis=0)
    if not 1 < rows.shape[1] <= 10 or (np.diff(some, axis=0) > 0).mean(axis=0).min() < 0.5:
        return {}  # A column of few values would be used up at once.
    spreads = {k: ((rows - fit.centroids[fit.labels]) ** 2).mean(axis=0) for k, fit in fits.items()}
    return {k: float(np.log(each / spreads[1] + 1e-12).mean()) for k, each in spreads.items()}


def _step(curve: Curve, k: int, start: int) -> float:
    """How many times more each cluster from `start` to k saved than the next two do."""
    end = max(n for n in (k, k + 1, k + 2) if n in curve)
    if end == k:
        return 1.0
    return (curve[start] - curve[k]) / (k - start) / max((curve[k] - curve[end]) / (end - k), 1e-9)


def fewest(count: int, k: int, least_share: float = 0) -> float:
    """A cluster of fewer rows is tiny."""
    return max(least_share * count, min(5, count / 20), min(0.01, 0.1 / k) * count)


def _calinski_harabasz(whole: float, within: float, k: int, count: int) -> float | None:
    return (whole - within) / within * (count - k) / (k - 1) if within > 1e-12 * whole else None


def _elbow(ks: list[int], inertias: dict[int, float]) -> int:
    """The k that lies farthest below the line between the curve's ends."""
    line = np.linspace(inertias[ks[0]], inertias[ks[-1]], len(ks))
    return ks[1 + int(np.argmax((line - [inertias[k] for k in ks])[1:]))]
