"""Changes a saved model's clusters, and keeps the numbers and names of the others."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.fit import kmeans
from vqtools.engine.rows import Doubles, unit_length
from vqtools.engine.stack import some_rows
from vqtools.errors import InputError
from vqtools.model import Model
from vqtools.model.clustering import sums_by_label
from vqtools.model.describing import short_names
from vqtools.model.segments import STRAIGHT, Segments, nearest


def segmented(model: Model) -> tuple[Model, Segments]:
    """A model from `outliers` or `drift` has yet to get names."""
    k, sizes = model.k, model.sizes
    segments = model.segments or Segments(
        STRAIGHT,
        np.arange(k),
        np.zeros(k),
        sizes.astype(float),
        model.centroids,
        short_names(model.features, model.centroids, sizes),
    )
    return replace(model, segments=segments), segments


def updated(model: Model, points: NDArray[Any], scaled: NDArray[Any]) -> Model:
    """Each centroid becomes the mean of all the rows that it has ever won."""
    model, segments = segmented(model)
    labels = nearest(points, model.centroids, segments.offsets)[0]

    def folded(means: Doubles, won: NDArray[Any], rows: NDArray[Any], labels: Any) -> Doubles:
        totals = won + np.bincount(labels, minlength=len(won))
        moved = (means * won[:, None] + sums_by_label(rows, labels, len(won))) / totals.clip(1)[
            :, None
        ]
        return np.where((totals > won)[:, None], moved, means)

    centroids = folded(model.centroids, segments.won, points, labels)
    means = folded(
        segments.means, np.bincount(segments.owners, segments.won), scaled, segments.owners[labels]
    )
    won = segments.won + np.bincount(labels, minlength=len(centroids))
    centroids = unit_length(centroids) if segments.view.is_spherical else centroids
    return replace(model, centroids=centroids, segments=replace(segments, won=won, means=means))


def merged(model: Model, numbers: list[int]) -> Model:
    """The lowest number takes the others' centroids, so no row of another cluster moves."""
    model, segments = segmented(model)
    first, *others = sorted(numbers)
    targets = np.arange(model.k)
    targets[others] = first
    kept, targets = np.unique(targets, return_inverse=True)
    joins = np.eye(len(kept), dtype=np.int64)[targets]
    weights = joins * np.bincount(segments.owners, segments.won).clip(1e-9)[:, None]
    names = [segments.names[number] for number in kept]
    names[first] = " or ".join(segments.names[number] for number in (first, *others))
    means = weights.T @ segments.means / weights.sum(axis=0)[:, None]
    return replace(
        model,
        segments=replace(segments, owners=targets[segments.owners], means=means, names=names),
        census=replace(model.census, clusters=model.census.clusters @ joins),
    )


def split(
    model: Model, number: int, points: NDArray[Any], scaled: NDArray[Any], seed: int
) -> Model:
    """The larger half keeps the number, and the smaller takes the next one that is free."""
    model, segments = segmented(model)
    is_own = segments.owners == number
    rows = np.flatnonzero(is_own[nearest(points, model.centroids, segments.offsets)[0]])
    fit = (
        kmeans(some_rows(points, rows), 2, seed=seed, n_init=3, drop_empty=True)
        if len(rows)
        else None
    )
    if fit is None or len(fit.centroids) < 2:
        raise InputError(f"cluster {number} has too few different rows here to be split.")
    order = np.argsort(-fit.sizes, kind="stable")
    shares, halves = fit.sizes[order] / len(rows), fit.centroids[order]
    means = np.concatenate([segments.means, segments.means[:1]])
    means[[number, -1]] = (
        sums_by_label(some_rows(scaled, rows), fit.labels, 2) / fit.sizes[:, None]
    )[order]
    words = short_names(model.features, means[[number, -1]], fit.sizes[order])
    names = [*segments.names, f"{segments.names[number]}; {words[1]}"]
    names[number] += f"; {words[0]}"
    counts = np.column_stack(
        [
            model.census.clusters,
            np.round(model.census.clusters[:, number] * shares[1]).astype(np.int64),
        ]
    )
    counts[:, number] -= counts[:, -1]
    segments = Segments(
        segments.view,
        np.append(segments.owners[~is_own], [number, model.k]),
        np.append(segments.offsets[~is_own], [segments.offsets[is_own].min()] * 2),
        np.append(segments.won[~is_own], segments.won[is_own].sum() * shares),
        means,
        names,
    )
    halves = unit_length(halves) if segments.view.is_spherical else halves
    centroids = np.concatenate([model.centroids[~is_own], halves])
    return replace(
        model, centroids=centroids, segments=segments, census=replace(model.census, clusters=counts)
    )
