"""Flags the rows that lie far from every centroid."""

import math
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Column, Encoded, Scale
from vqtools.data.loading import load
from vqtools.engine.rows import Doubles, Labels
from vqtools.errors import InputError, require
from vqtools.model import Model, fit_model, load_model, obtain_model
from vqtools.runtime.parallel import use_threads

_ROUNDING = 1e-9  # A score must pass the threshold by more than this share of it.


@dataclass(frozen=True)
class Outliers:
    score: Doubles  # Distance to the nearest centroid.
    outlier: NDArray[np.bool_]
    cluster: Labels
    reason: NDArray[np.object_]  # Text for flagged rows, None for the others.
    threshold: float
    percentile: float
    missing: dict[str, int]  # Cells that were filled in, by column.
    model: Model = field(repr=False)
    data: Dataset = field(repr=False)

    @property
    def rows(self) -> int:
        return len(self.score)

    @property
    def flagged(self) -> int:
        return int(self.outlier.sum())


def find_outliers(
    data: Any,
    *,
    percentile: float = 99,
    reference: Any = None,
    model: Model | str | os.PathLike[str] | None = None,
    save_model: str | os.PathLike[str] | None = None,
    k: int | None = None,
    scale: Scale = "auto",
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Outliers:
    """Flag rows of `data` whose distance to the nearest centroid is above a percentile.

    The percentile is that of `data` itself, or of held-out rows of a `reference` or `model`.
    `reading` takes the fields of `Reading`: vector, columns, text, encoding and so on.
    """
    require(0 < percentile < 100, f"percentile must be between 0 and 100, not {percentile}.")
    require(reference is None or model is None, "Give either a reference or a model, not both.")
    options = Reading(**reading)
    with use_threads(threads):
        if reference is None and model is None:
            dataset = load(data, options)
            fitted, encoded, (cluster, score) = fit_model(dataset, options, scale, k, seed)
            threshold = float(np.percentile(score, percentile))
        else:
            source = load_model(model) if isinstance(model, str | os.PathLike) else model
            fitted = obtain_model(reference if source is None else source, options, scale, k, seed)
            threshold = _calibrated_threshold(fitted, percentile)
            dataset = load(data, fitted.features.reading(options))
            encoded = fitted.features.apply(dataset)
            cluster, score = fitted.place(encoded, dataset)
    outlier = score > threshold * (1 + _ROUNDING)
    reason = np.full(len(score), None)
    for row in np.flatnonzero(outlier).tolist():
        reason[row] = _reason(fitted, encoded, row, cluster[row])
    if save_model is not None:
        fitted.save(save_model)
    return Outliers(
        score, outlier, cluster, reason, threshold, percentile, encoded.missing, fitted, dataset
    )


def _calibrated_threshold(model: Model, percentile: float) -> float:
    """The held-out distance that a new, clean row passes with the asked chance."""
    count = len(model.distances)
    rank = round((count + 1) * percentile / 100)
    if (count + 1) * (100 - percentile) < 75:
        needed = 2 * math.ceil(75 / (100 - percentile))
        remedy = f"at least {needed:,} rows" if needed <= 40_000 else "a lower percentile"
        raise InputError(
            f"The reference is too small for the percentile {percentile:g}: it takes {remedy}."
        )
    return float(model.distances[min(max(rank, 1), count) - 1])


def _reason(model: Model, encoded: Encoded, row: int, cluster: int) -> str:
    """The columns that add most to the row's distance, beside what is usual in its cluster."""
    features, centroid = model.features, model.centroids[cluster]
    if features.text:
        return f"{features.text.column} is unlike the usual texts"
    squares = (encoded.points[row] - centroid) ** 2
    starts = features.starts
    shares = np.add.reduceat(squares, starts)
    parts = []
    for number in np.argsort(-shares, kind="stable")[:3]:
        if shares[number] < shares.max() / 4:
            break
        column = features.columns[number] if features.columns else Column(f"column {number}")
        span = slice(starts[number], starts[number] + column.width)
        usual = centroid[span] * features.spread[span] + features.center[span]
        if features.scale == "l2":
            usual *= np.linalg.norm(encoded.values[row].astype(float))
        parts.append(column.contrast(encoded.values[row, span], usual))
    return "; ".join(parts)
