"""Flags the rows that lie far from everything usual."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vqtools.data.dataset import Reading
from vqtools.data.loading import load
from vqtools.data.scaling import Scale
from vqtools.errors import require
from vqtools.model import Fit, Fitting, Model, Reference, load_model, obtain_model
from vqtools.model.fitted import Clustering
from vqtools.model.oddities import faults, oddities
from vqtools.model.reference import Method
from vqtools.outliers.reasons import Evidence
from vqtools.outliers.result import Outliers
from vqtools.outliers.thresholds import calibrated, penalty
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable

DEFAULT_PERCENTILE = 99

_SAMPLE = 2000  # Rows, for a map.
_ROUNDING = 1e-9  # A score must pass the threshold by more than this share of it.


@scalable
def find_outliers(
    data: Any,
    *,
    percentile: float | None = None,
    min_score: float | None = None,
    reference: Any = None,
    model: Model | str | os.PathLike[str] | None = None,
    save_model: str | os.PathLike[str] | None = None,
    method: Method | None = None,
    k: int | None = None,
    scale: Scale = "auto",
    weight: Mapping[str, float] | None = None,
    log: Sequence[str] = (),
    id: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Outliers:
    """Flag rows of `data` whose score is above a `percentile` (by default 99) or `min_score`.

    The percentile is that of `data` itself, or of held-out rows of a `reference` or `model`.
    `reading` takes the fields of `Reading`: vector, columns, text, encoding and so on.
    """
    require(reference is None or model is None, "Give either a reference or a model, not both.")
    require(percentile is None or min_score is None, "Give a percentile or min_score, not both.")
    if min_score is None:
        percentile = DEFAULT_PERCENTILE if percentile is None else percentile
        require(0 < percentile < 100, f"percentile must be between 0 and 100, not {percentile}.")
    else:
        require(0 <= min_score < math.inf, f"min_score must be 0 or more, not {min_score}.")
    options, threshold = Reading(**reading), float(min_score or 0)
    fitting = Fitting(scale, weight or {}, log, id, k=k, method=method)
    source: Fit | Model
    with own_threads(threads):
        if reference is None and model is None:
            source = Fit(Reference(load(data, options), options, fitting, seed))
            clustering: Clustering = source.clustering
            dataset, encoded, (cluster, score) = source.dataset, source.encoded, source.scored
            usual = score if encoded.cells.empty is None else score[~encoded.cells.empty]
            if percentile:
                threshold = float(np.percentile(usual, percentile))
        else:
            source = obtain_model(
                reference if model is None else load_model(model), options, fitting, seed
            )
            clustering, usual = source, source.scores
            if percentile:
                threshold = calibrated(usual, percentile)
            dataset, encoded = source.read(data, options)
            cluster, score = source.score(encoded, dataset)
        features = clustering.features
        if (fault_count := faults(features, encoded.cells)) is not None:
            score = np.hypot(score, penalty(usual) * np.sqrt(fault_count))
        outlier = score > threshold * (1 + _ROUNDING)
        rows = np.flatnonzero(outlier)
        result = Outliers(
            score,
            outlier,
            cluster,
            threshold,
            percentile,
            oddities(features, encoded.cells, dataset),
            id_column=dataset.column_named(id),
            clustering=clustering,
            data=dataset,
            _source=source,
            _faults=fault_count,
            _evidence=Evidence(rows, encoded.take(rows), cluster[rows], score[rows], threshold),
            _sample=encoded.points[
                np.random.default_rng(seed).integers(len(score), size=_SAMPLE)
                if len(score) > _SAMPLE
                else np.arange(len(score))
            ],
        )
        if save_model is not None:
            result.model.save(save_model)
    return result
