"""Checks whether new rows fall among fixed clusters as the reference's did."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vqtools.data.dataset import Reading
from vqtools.data.features import Scale
from vqtools.data.loading import load
from vqtools.engine.rows import Doubles, Indices, Rows
from vqtools.errors import InputError, naming, require
from vqtools.model import Model, is_model, obtain_model
from vqtools.runtime.parallel import use_threads

FEWEST_ROWS = 20  # On each side of the comparison.

_BANDS = (0.5, 0.9, 0.99)


@dataclass(frozen=True)
class ClusterShift:
    cluster: int
    reference_rows: int
    current_rows: int
    reference_share: float
    current_share: float


@dataclass(frozen=True)
class Drift:
    drift: bool
    p_value: float  # The chance of a difference this large if nothing had changed.
    moved: float  # The share of rows that would have to change cluster to undo it.
    unfamiliar: float  # The share farther from a centroid than 99% of the reference.
    clusters: list[ClusterShift]
    rows: int
    missing: dict[str, int]
    model: Model = field(repr=False)


def check_drift(
    reference: Any,
    current: Any = None,
    *,
    holdout: float = 0.2,
    k: int | None = None,
    alpha: float = 0.05,
    min_effect: float = 0.01,
    save_model: str | os.PathLike[str] | None = None,
    scale: Scale = "auto",
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Drift:
    """Compare `current` with a `reference`, which is data or a model.

    With no `current`, the last `holdout` share of the reference's rows takes its place.
    There is drift if rows fall in other clusters, or at other distances from the centroids, with
    a p-value below `alpha` and for at least `min_effect` of the rows.
    `reading` takes the fields of `Reading`: vector, columns, text, encoding and so on.
    """
    for name, value in (("holdout", holdout), ("alpha", alpha)):
        require(0 < value < 1, f"{name} must be between 0 and 1, not {value}.")
    require(0 <= min_effect <= 1, f"min_effect must be from 0 to 1, not {min_effect}.")
    options = Reading(**reading)
    with use_threads(threads):
        if current is None:
            require(not is_model(reference), "A model holds no rows: give the data to check too.")
            whole = load(reference, options)
            if whole.array is not None:
                with naming(whole.name):
                    Rows.of(whole.array).check()  # While rows still have their own numbers.
            cut = len(whole) - round(holdout * len(whole))
            _require_rows(f"{whole.name}: the holdout", len(whole) - cut, FEWEST_ROWS)
            reference, current = whole.rows(0, cut), whole.rows(cut, len(whole))
        model = obtain_model(reference, options, scale, k, seed)
        _require_rows("The reference", 2 * int(model.sizes.sum()), 2 * FEWEST_ROWS)
        dataset = load(current, model.features.reading(options))
        _require_rows(dataset.name, len(dataset), FEWEST_ROWS)
        encoded = model.features.apply(dataset)
        cluster, distance = model.place(encoded, dataset)

    sizes = np.bincount(cluster, minlength=len(model.sizes))
    bands_before, bands = _band_counts(model, distance)
    tests = [_compare(model.sizes, sizes), _compare(bands_before, bands)]
    # Two tests give two chances of a false alarm, so each p-value is doubled.
    drift = any(2 * p_value < alpha and effect >= min_effect for p_value, effect in tests)
    p_value = min(1.0, 2 * min(p_value for p_value, _ in tests))
    shifts = [
        ClusterShift(
            number, int(old), int(new), float(old / model.sizes.sum()), float(new / len(dataset))
        )
        for number, (old, new) in enumerate(zip(model.sizes, sizes, strict=True))
    ]
    if save_model is not None:
        model.save(save_model)
    unfamiliar = float(bands[-1] / len(dataset))
    return Drift(
        drift, p_value, tests[0][1], unfamiliar, shifts, len(dataset), encoded.missing, model
    )


def _require_rows(what: str, count: int, fewest: int) -> None:
    if count < fewest:
        raise InputError(f"{what} has too few rows to show drift: it needs at least {fewest}.")


def _band_counts(model: Model, distances: Doubles) -> tuple[Doubles, Indices]:
    """How many rows lie in each band of distance, in the reference and now.

    Proportions alone would miss rows that spread out, or move far, but keep their cluster.
    """
    edges = np.quantile(model.distances, _BANDS) * (1 + 1e-9)
    before, now = (
        np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
        for values in (model.distances, distances)
    )
    return before * (model.sizes.sum() / before.sum()), now


def _compare(before: Any, now: Indices) -> tuple[float, float]:
    """A two-sample chi-squared test's p-value, and the share of rows that differ."""
    from scipy.special import chdtrc

    counts = np.array([before, now], float)
    totals = counts.sum(axis=1, keepdims=True)
    effect = float(np.abs(np.diff(counts / totals, axis=0)).sum() / 2)
    # The test is unsound on cells that expect few rows, so the smallest are merged.
    while counts.shape[1] > 1 and counts.sum(axis=0).min() * totals.min() / totals.sum() < 5:
        counts = counts[:, np.argsort(counts.sum(axis=0), kind="stable")]
        counts[:, 1] += counts[:, 0]
        counts = counts[:, 1:]
    if counts.shape[1] == 1:
        return 1.0, effect
    expected = totals * counts.sum(axis=0) / totals.sum()
    return float(chdtrc(counts.shape[1] - 1, ((counts - expected) ** 2 / expected).sum())), effect
