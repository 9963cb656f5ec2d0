"""Clusters a histogram's colours on the k-means engine, from a start made by splitting."""

from typing import NamedTuple

import numpy as np

from vqtools.data.images.model import Colours
from vqtools.engine.lloyd import begin, lloyd
from vqtools.engine.relocation import relocate
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Doubles, Labels, Rows
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.recipe import recipe
from vqtools.quantize.settings import Settings
from vqtools.quantize.spaces import Points, to_colours, to_points

_MOST_ITERATIONS = 100


class Clusters(NamedTuple):
    colours: Colours
    centres: Doubles  # The same, as points.
    points: Points  # Of the colours that were clustered, as are the rest.
    weights: Doubles
    labels: Labels
    squared_distances: Doubles


def cluster(
    colours: Colours, weights: Doubles, pins: Colours, k: int, settings: Settings
) -> Clusters:
    """At most `k` clusters. A pin outweighs all the colours, so a centre settles on it."""
    how, count, both = recipe(settings), len(colours), np.concatenate([colours, pins])
    axes = 3 if both[:, 3].min() == 255 else 4
    points = to_points(both, settings.metric)[:, :axes]
    weights = weights**how.power
    weights = np.concatenate([weights, np.full(len(pins), 4 * weights.sum())])
    start = _split(points, weights, k)
    step = step_for(Rows.of(points, weights), len(start))
    state = begin(step, start)
    lloyd(step, state, _MOST_ITERATIONS, how.tol)
    if how.breaths:
        rng = np.random.default_rng(settings.seed)
        relocate(step, state, how.breaths, 3 * _MOST_ITERATIONS, rng)
        lloyd(step, state, _MOST_ITERATIONS, how.tol)
    centres = state.centroids[:, :axes]
    labels, squared = step.nearest(centres)
    found = to_colours(centres, settings.metric)
    return Clusters(
        found, centres, points[:count], weights[:count], labels[:count], squared[:count]
    )


def _split(points: Points, weights: Doubles, k: int) -> Doubles:
    rows, parts = np.zeros((len(points), 5)), np.empty((k, 9))
    rows[:, : points.shape[1]], rows[:, 4] = points, weights
    count = MODULE.load().split(rows, parts, np.empty(k, np.int64), np.empty(k, np.int64))
    return parts[:count, : points.shape[1]].copy()
