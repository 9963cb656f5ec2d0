"""The two ways to clusters: afresh from the rows, or from a saved model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vqtools.cluster import refining
from vqtools.cluster.centring import Centred
from vqtools.cluster.grouping import Grouping, Sample, group, learn_view
from vqtools.cluster.settings import (
    Settings,
    cluster_number,
    column_names,
    whole_numbers,
)
from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Encoded, Features
from vqtools.errors import OptionError, naming, require
from vqtools.model import Fit, Fitting, Model, Reference
from vqtools.model.clustering import sums_by_label
from vqtools.model.fitted import Clustering
from vqtools.model.segments import Metric, Segments, View


class Clustered(NamedTuple):
    dataset: Dataset
    features: Features
    encoded: Encoded
    view: View
    points: Any
    grouping: Grouping
    means: Any  # Of each cluster's scaled rows.
    names: list[str] | None
    model_named: Callable[[list[str]], Model]


def afresh(
    dataset: Dataset,
    options: Reading,
    fitting: Fitting,
    settings: Settings,
    metric: Metric | None,
    geo: Any,
    pca: int | None,
) -> Clustered:
    latitude = None
    if geo:
        others = metric, pca, fitting.weight, fitting.log, fitting.scale != "auto", options.columns
        require(
            not any(others) and not options.text,
            "geo uses the place alone: leave out metric, pca, scale, weight, log and columns.",
        )
        pair = [str(dataset.column_named(name)) for name in column_names(geo)]
        require(len(set(pair)) == len(pair) == 2, "geo names two columns: LATITUDE,LONGITUDE.")
        latitude, options = pair[0], replace(options, columns=pair)
        dataset = replace(dataset, array=None, vector_column=None)
        # A weight keeps a column that happens to be constant.
        fitting = replace(fitting, scale="none", weight=dict.fromkeys(pair, 1))
    metric = metric or ("cosine" if options.text else "euclidean")
    if metric == "cosine" and fitting.scale == "auto":  # Centring would change every angle.
        fitting = replace(fitting, scale="none")
    reference = Reference(dataset, options, fitting, settings.seed)
    features, encoded = reference.features, reference.encoded
    view = learn_view(reference, metric, pca, latitude)
    points, is_empty = view.of(features, encoded, dataset), encoded.cells.empty
    with naming(dataset.name):
        grouping = group(points, view, None if is_empty is None else ~is_empty, settings)
    centroids, offsets, labels = grouping.fit[:3]
    won = np.bincount(labels + 1)[1:].astype(float)
    means = centroids
    if points is not encoded.points:
        means = sums_by_label(encoded.points, labels + 1)[1:] / won[:, None]

    def model_named(names: list[str]) -> Model:
        if not settings.has_centroids:
            raise OptionError(no_model(settings.method))
        segments = Segments(view, np.arange(len(won)), offsets, won, means, names)
        return Fit(reference, Clustering(features, centroids, reference.scorer(), segments)).model

    return Clustered(dataset, features, encoded, view, points, grouping, means, None, model_named)


def refined(
    model: Model,
    data: Any,
    options: Reading,
    is_update: bool,
    split: int | None,
    merge: Any,
    seed: int,
) -> Clustered:
    """Numbers in `split` and `merge` are those of the model as it was given."""
    dataset, encoded = model.read(data, options)
    points = model.view.of(model.features, encoded, dataset)
    joined = [] if merge is None else whole_numbers(merge, "merge", "0,3")
    joined = sorted({cluster_number(number, model.k) for number in joined})
    require(merge is None or len(joined) > 1, "merge names two or more different clusters.")
    with naming(dataset.name):
        if is_update:
            model = refining.updated(model, points, encoded.points)
        if split is not None:
            require(split not in joined, "One cluster cannot be both split and merged.")
            model = refining.split(
                model, cluster_number(split, model.k), points, encoded.points, seed
            )
    model, segments = refining.segmented(refining.merged(model, joined) if joined else model)
    fit = Centred(model.centroids, segments.offsets, *model.nearest(points, dataset))
    grouping = Grouping(fit, Sample(points, None, model.k, seed), is_fresh=False)

    def model_named(names: list[str]) -> Model:
        return replace(model, segments=replace(segments, names=names))

    parts = dataset, model.features, encoded, model.view, points
    return Clustered(*parts, grouping, model.means, segments.names, model_named)


def no_model(method: str) -> str:
    return f"{method} has no centroids, so it cannot be saved as a model."
