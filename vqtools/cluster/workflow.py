"""Puts rows in groups to act on, and says how far the groups can be trusted."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from vqtools.cluster.judging import judge
from vqtools.cluster.profiles import members_of, profiles_of
from vqtools.cluster.result import Segmentation
from vqtools.cluster.routes import Clustered, afresh, no_model, refined
from vqtools.cluster.settings import (
    Method,
    Settings,
    checked_names,
    checked_settings,
    column_names,
)
from vqtools.data.dataset import Dataset, Reading, name_key
from vqtools.data.loading import load
from vqtools.data.scaling import Scale
from vqtools.errors import require
from vqtools.model import Fitting, Model, load_model, obtain_model
from vqtools.model.oddities import oddities
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable

Saved = Model | str | os.PathLike[str]


@scalable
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
    require(settings.has_centroids or save_model is None, no_model(method))
    tested = [validate] if isinstance(validate, str) else list(validate)
    with own_threads(threads):
        if (saved := update if model is None else model) is None:
            require(split is None and merge is None, "split and merge refine a model: give one.")
            dataset = load(data, options)
            left_out = [column for each in tested for column in _tested_columns(dataset, each)]
            options = replace(options, ignore=(*options.ignore, *left_out))
            found = afresh(dataset, options, fitting, settings, metric, geo, pca)
        else:
            is_plain = settings == checked_settings("auto", None, "kmeans", 0, 0, None, None, seed)
            require(
                is_plain and not (metric or geo or pca),
                "A model has its clusters already: leave out the options that make them.",
            )
            start = obtain_model(load_model(saved), options, fitting, seed)
            found = refined(start, data, options, update is not None, split, merge, seed)
        result = _result(found, settings, tested, name or {}, id)
        if save_model is not None:
            result.model.save(save_model)
    return result


def _result(
    found: Clustered, settings: Settings, tested: list[str], name: Any, id: str | None
) -> Segmentation:
    dataset, features, encoded, view, points, grouping = found[:6]
    _, _, labels, squared, errors = grouping.fit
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
        errors,
        (grouping.sample.picks, grouping.sample.rows),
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
