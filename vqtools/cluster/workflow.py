"""Puts rows in groups to act on, and says how far the groups can be trusted."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from vqtools.cluster import refining
from vqtools.cluster.centring import Centred
from vqtools.cluster.grouping import Grouping, Sample, group, learn_view
from vqtools.cluster.judging import judge
from vqtools.cluster.profiles import members_of, profiles_of
from vqtools.cluster.result import Segmentation
from vqtools.cluster.settings import (
    Method,
    Settings,
    checked_names,
    checked_settings,
    cluster_number,
    column_names,
    whole_numbers,
)
from vqtools.data.dataset import Dataset, Reading, name_key
from vqtools.data.features import Encoded, Features
from vqtools.data.loading import load
from vqtools.data.scaling import Scale
from vqtools.errors import OptionError, naming, require
from vqtools.model import Fit, Fitting, Model, Reference, load_model, obtain_model
from vqtools.model.clustering import sums_by_label
from vqtools.model.fitted import Clustering
from vqtools.model.oddities import oddities
from vqtools.model.segments import Metric, Segments, View
from vqtools.runtime.parallel import use_threads

Saved = Model | str | os.PathLike[str]


class _Clustered(NamedTuple):
    dataset: Dataset
    features: Features
    encoded: Encoded
    view: View
    points: Any
    grouping: Grouping
    means: Any  # Of each cluster's scaled rows.
    names: list[str] | None
    model_named: Callable[[list[str]], Model]


def segment(
    data: Any,
    *,
    k: int | Literal["auto"] = "auto",
    k_range: str | Sequence[int] | None = None,
    method: Method = "kmeans",
    metric: Literal["euclidean", "cosine"] | None = None,
    geo: str | Sequence[str] | None = None,
    pca: int | None = None,
    min_size: float | str | None = None,
    trim: float | str | None = None,
    eps: float | None = None,
    neighbors: int | None = None,
    validate: str | Sequence[str] = (),
    name: Mapping[int, str] | Sequence[str] | None = None,
    model: Saved | None = None,
    update: Saved | None = None,
    split: int | None = None,
    merge: str | Sequence[int] | None = None,
    save_model: str | os.PathLike[str] | None = None,
    scale: Scale = "auto",
    weight: Mapping[str, float] | None = None,
    log: Sequence[str] = (),
    id: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Segmentation:
    """Cluster the rows of `data`, profile the clusters, and diagnose the result.

    model: start from these clusters, to `split`, `merge` or `name` them.
    update: the same, and move their centroids towards the new rows.
    validate: columns to leave out and test the clusters on; "DURATION,EVENT" for survival.
    `reading` takes the fields of `Reading`: vector, columns, text, encoding and so on.
    """
    settings = checked_settings(k, k_range, method, min_size, trim, eps, neighbors, seed)
    options, fitting = Reading(**reading), Fitting(scale, weight or {}, log, id)
    require(metric in (None, "euclidean", "cosine"), 'metric is "euclidean" or "cosine".')
    require(model is None or update is None, "Give a model, or one to update, not both.")
    require(settings.has_centroids or save_model is None, _no_model(method))
    tested = [validate] if isinstance(validate, str) else list(validate)
    with use_threads(threads):
        if (saved := update if model is None else model) is None:
            require(split is None and merge is None, "split and merge refine a model: give one.")
            dataset = load(data, options)
            left_out = [column for each in tested for column in _tested_columns(dataset, each)]
            options = replace(options, ignore=(*options.ignore, *left_out))
            found = _afresh(dataset, options, fitting, settings, metric, geo, pca)
        else:
            is_plain = settings == checked_settings("auto", None, "kmeans", 0, 0, None, None, seed)
            require(
                is_plain and not (metric or geo or pca),
                "A model has its clusters already: leave out the options that make them.",
            )
            start = obtain_model(load_model(saved), options, fitting, seed)
            found = _refined(start, data, options, update is not None, split, merge, seed)
        result = _result(found, settings, tested, name or {}, id)
        if save_model is not None:
            result.model.save(save_model)
    return result


def _afresh(
    dataset: Dataset,
    options: Reading,
    fitting: Fitting,
    settings: Settings,
    metric: Metric | None,
    geo: Any,
    pca: int | None,
) -> _Clustered:
    latitude = None
    if geo:
        others = metric, pca, fitting.weight, fitting.log, fitting.scale != "auto", options.columns
        require(
            not any(others) and not options.text,
            "geo uses the place alone: leave out metric, pca, scale, weight, log and columns.",
        )
        pair = [str(dataset.column_named(name)) for name in column_names(geo)]
        require(len(set(pair)) == len(pair) == 2, "geo names two columns: LATITUDE,LONGITUDE.")
        latitude, options, dataset = (
            pair[0],
            replace(options, columns=pair),
            replace(dataset, array=None, vector_column=None),
        )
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
    centroids, offsets, labels, _ = grouping.fit
    won = np.bincount(labels + 1)[1:].astype(float)
    means = centroids
    if points is not encoded.points:
        means = sums_by_label(encoded.points, labels + 1)[1:] / won[:, None]

    def model_named(names: list[str]) -> Model:
        if not settings.has_centroids:
            raise OptionError(_no_model(settings.method))
        segments = Segments(view, np.arange(len(won)), offsets, won, means, names)
        return Fit(reference, Clustering(features, centroids, reference.scorer(), segments)).model

    return _Clustered(dataset, features, encoded, view, points, grouping, means, None, model_named)


def _refined(
    model: Model,
    data: Any,
    options: Reading,
    is_update: bool,
    split: int | None,
    merge: Any,
    seed: int,
) -> _Clustered:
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
    return _Clustered(*parts, grouping, model.means, segments.names, model_named)


def _result(
    found: _Clustered, settings: Settings, tested: list[str], name: Any, id: str | None
) -> Segmentation:
    dataset, features, encoded, view, points, grouping = found[:6]
    _, _, labels, squared = grouping.fit
    members = members_of(labels, len(found.means))
    profiles = profiles_of(dataset, features, encoded, view, points, members, found.means)
    names = dict(enumerate(found.names or ())) | checked_names(name, len(members))
    profiles = [replace(each, name=names.get(each.cluster, each.name)) for each in profiles]
    validation = []
    for columns in (_tested_columns(dataset, each) for each in tested):
        from vqtools.cluster.validation import validate

        used = {name_key(column.name) for column in features.columns}
        require(
            used.isdisjoint(map(name_key, columns)),
            f"The model clusters on {columns[0]}, so it is no test.",
        )
        validation += validate(dataset, columns, labels)
    is_counted = labels >= 0 if grouping.trimmed is None else ~grouping.trimmed
    choice = grouping.choice
    return Segmentation(
        labels,
        view.distances(squared),
        grouping.trimmed,
        view.inertia(squared if is_counted.all() else squared[is_counted]),
        choice.reason if choice else None,
        choice.trials if choice else [],
        profiles,
        *judge(grouping, members, features, encoded, view, settings),
        validation,
        oddities(features, encoded.cells, dataset),
        dataset.column_named(id),
        features,
        view,
        dataset,
        lambda: found.model_named([each.name for each in profiles]),
    )


def _tested_columns(dataset: Dataset, given: str | Sequence[str]) -> list[str]:
    is_whole = dataset.table is not None and given in dataset.table.column_names
    names = [str(given)] if is_whole else column_names(given)
    require(len(names) in (1, 2), "validate takes a column, or a pair: DURATION,EVENT.")
    return [str(dataset.column_named(name)) for name in names]


def _no_model(method: str) -> str:
    return f"{method} has no centroids, so it cannot be saved as a model."
