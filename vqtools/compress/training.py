"""Trains the coarse clusters and the codebooks."""

from typing import NamedTuple

import numpy as np

from vqtools.compress.bias import learn_bias
from vqtools.compress.budget import Shape
from vqtools.compress.kernels.layout import CODES, CURVE, Books
from vqtools.compress.refining import multiplied
from vqtools.compress.rotation import Rotation, learn_rotation
from vqtools.compress.sampling import Sample, training_rows
from vqtools.compress.vectors import Floats, Metric
from vqtools.engine.fit import KMeansResult, kmeans
from vqtools.engine.rows import Doubles
from vqtools.native.target import current_target
from vqtools.runtime.parallel import run, spans

_ITERATIONS = 6


class Codec(NamedTuple):
    """All but `middle` is centred, in units of `unit`."""

    middle: Doubles
    unit: float
    rotation: Rotation
    coarse: Doubles  # (list, input dimension)
    codebooks: Doubles  # (subspace, code, dimension)
    matrix: Floats  # (place, input dimension): the rotation with weights, as `books` expects.
    books: Books


def train(sample: Sample, shape: Shape, metric: Metric, rng: np.random.Generator) -> Codec:
    seed, points = int(rng.integers(2**31)), sample.points[: training_rows(shape)]
    coarse, residuals = np.empty((0, points.shape[1])), points
    if shape.lists:
        fit = _fit(sample.points, shape.lists, seed)
        coarse, residuals = (
            fit.centroids,
            fit.centroids.astype(np.float32)[fit.labels[: len(points)]],
        )
        np.subtract(points, residuals, out=residuals)
    rotation = learn_rotation(points, residuals, sample.middle, shape.subspaces, rng)
    matrix = _floats(rotation.spread_out((rotation.axes * np.sqrt(rotation.weights)).T))
    columns, depth = multiplied(residuals, matrix.T), len(matrix) // shape.subspaces

    def fit_subspace(span: tuple[int, int]) -> Doubles:
        centroids = _fit(np.ascontiguousarray(columns[:, slice(*span)]), CODES, seed).centroids
        return centroids[np.arange(CODES) % len(centroids)]

    fitted = np.array(run(fit_subspace, spans(len(matrix), depth)))
    bias, tile = learn_bias(sample, rotation, metric != "ip"), current_target().tile
    panels = fitted.reshape(shape.subspaces, -1, tile, depth).swapaxes(2, 3)
    books = Books(
        doubled=_floats(-2 * panels).reshape(shape.subspaces, -1, depth * tile),
        norms=_floats(np.square(fitted).sum(axis=2)),
        centroids=_floats(fitted.swapaxes(1, 2).reshape(-1, CODES)),
        coarse=_floats(matrix @ coarse.T),
        dimensions=_floats(bias.terms.T),
        is_euclidean=metric != "ip",
        drops=rotation.axes.shape[1] < points.shape[1],
        dropped_share=bias.dropped_share,
    )
    codebooks = fitted * np.sqrt(bias.terms[:, CURVE]).reshape(-1, 1, depth)
    return Codec(sample.middle, sample.unit, rotation, coarse, codebooks, matrix, books)


def _fit(points: Floats, k: int, seed: int) -> KMeansResult:
    return kmeans(points, k, seed=seed, max_iter=_ITERATIONS, relocate=False, drop_empty=True)


def _floats(values: np.ndarray) -> Floats:
    return np.ascontiguousarray(values, np.float32)
