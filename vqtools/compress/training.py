"""Trains the coarse clusters and the codebooks, and learns how codes bias distances.

A query is not just any vector: it lies near the rows that it should find, at about `pull` times
their offset from the middle. So part of a code's error moves a row nearer to all of its queries,
or farther from all. That part upsets rankings most, and the encoder steers it to be the same for
every row. The idea is that of anisotropic quantization (Guo et al., 2020), for any metric.
"""

from typing import NamedTuple

import numpy as np

from vqtools.compress.budget import Shape
from vqtools.compress.kernels.layout import CODES, CURVE, Books
from vqtools.compress.rotation import Rotation, learn_rotation
from vqtools.compress.sampling import Sample, training_rows
from vqtools.compress.vectors import Floats, Metric
from vqtools.engine.fit import KMeansResult, kmeans
from vqtools.engine.rows import Doubles
from vqtools.native.target import current_target
from vqtools.runtime.parallel import run, spans

_GAIN, _STIFFNESS, _REACH = 2.0, 20, 0.6  # See `Books`.
_RIVALS = 0.7  # The rows that compete for a place lie farther off than the nearest do.
_ITERATIONS = 6
_SOME = slice(4096)  # Rows enough for a mean.


class Codec(NamedTuple):
    """All but `middle` is centred, in units of `unit`."""

    middle: Doubles
    unit: float
    rotation: Rotation
    coarse: Doubles  # (list, input dimension)
    codebooks: Doubles  # (subspace, code, dimension)
    matrix: Floats  # (place, input dimension): the rotation with weights, as `books` expects.
    books: Books


class _Queries(NamedTuple):
    """How queries lie about their neighbours."""

    pulls: Doubles  # For each axis.
    dropped_pull: float
    scatter: float  # The variance that is left, on the average axis.


def train(sample: Sample, shape: Shape, metric: Metric, rng: np.random.Generator) -> Codec:
    seed, is_euclidean = int(rng.integers(2**31)), metric != "ip"
    points = residuals = sample.points[: training_rows(shape)]
    coarse = np.empty((0, points.shape[1]))
    if shape.lists:
        fit = _fit(sample.points, shape.lists, seed)
        coarse, lists = fit.centroids, fit.labels[: len(points)]
        residuals = points - coarse.astype(np.float32)[lists]
    rotation = learn_rotation(points, residuals, sample.middle, shape.subspaces, rng)
    queries = _regress_queries(sample, rotation)
    terms = _bias_terms(sample, rotation, queries.pulls, is_euclidean)
    matrix = _floats(rotation.spread_out((rotation.axes * np.sqrt(rotation.weights)).T))
    columns = np.hstack(run(lambda s: matrix @ residuals[slice(*s)].T, spans(len(points), 4096)))
    values, depth = matrix @ points[_SOME].T, len(matrix) // shape.subspaces

    def fit_subspace(span: tuple[int, int]) -> tuple[Doubles, float, float]:
        part = slice(*span)
        fit, (slope, offset, curve) = _fit(columns[part].T, CODES, seed), terms[part].T
        errors = fit.centroids[fit.labels[_SOME]] - columns[part, _SOME].T
        bias = errors * (slope * values[part].T + offset + curve * errors * is_euclidean)
        book = fit.centroids[np.arange(CODES) % len(fit.centroids)]
        return book, _tame_mean(bias.sum(axis=1)), _tame_mean(fit.squared_distances[_SOME])

    fits = run(fit_subspace, spans(len(matrix), depth))
    fitted, usual, errors = map(np.array, zip(*fits, strict=True))
    dropped = np.square(points[_SOME]).sum(axis=1) - terms[:, CURVE] @ np.square(values)
    tile, drops = current_target().tile, rotation.axes.shape[1] < points.shape[1]
    panels = fitted.reshape(shape.subspaces, -1, tile, depth).swapaxes(2, 3)
    books = Books(
        doubled=_floats(-2 * panels).reshape(shape.subspaces, -1, depth * tile),
        norms=_floats(np.square(fitted).sum(axis=2)),
        centroids=_floats(fitted.swapaxes(1, 2).reshape(-1, CODES)),
        coarse=_floats(matrix @ coarse.T),
        dimensions=_floats(terms.T),
        usual=_floats(usual),
        is_euclidean=is_euclidean,
        drops=drops,
        usual_dropped=_tame_mean(dropped) * drops,
        dropped_share=2 * queries.dropped_pull - is_euclidean,
        gain=_GAIN,
        stiffness=_STIFFNESS * queries.scatter + 1e-20,
        reach=_REACH * float(np.sqrt(errors.mean())),
    )
    codebooks = fitted * np.sqrt(terms[:, CURVE]).reshape(-1, 1, depth)
    return Codec(sample.middle, sample.unit, rotation, coarse, codebooks, matrix, books)


def _fit(points: Floats, k: int, seed: int) -> KMeansResult:
    return kmeans(points, k, seed=seed, max_iter=_ITERATIONS, relocate=False, drop_empty=True)


def _regress_queries(sample: Sample, rotation: Rotation) -> _Queries:
    axes, near = rotation.axes.astype(np.float32), sample.points[sample.near]
    lengths = np.einsum("qnd,qnd->qn", near, near)
    longer = np.maximum(lengths, np.square(sample.queries).sum(axis=1)[:, None])
    trust = 1 / np.maximum(longer / 9, 1)  # Little, in wild rows.
    rows = (near.reshape(-1, len(axes)) @ axes).reshape(*trust.shape, -1)
    queries = sample.queries @ axes
    cross = np.einsum("qa,qa->a", np.einsum("qn,qna->qa", trust, rows), queries, dtype=float)
    own = (trust.ravel() @ np.square(rows).reshape(trust.size, -1)).astype(float)
    # One axis alone is noisy, so it is pooled with those of about its variance.
    order, window = rotation.variances.argsort(), np.ones(1 + len(own) // 48 * 2)
    pooled = [np.convolve(sums[order], window, "same") for sums in (cross, own)]
    pulls = (pooled[0] / (pooled[1] + 1e-20)).clip(0, 1)[order.argsort()]
    left = np.square(queries[:, None] - rows * pulls.astype(np.float32)).mean(axis=2)
    all_cross = (np.einsum("qnd,qd->qn", near, sample.queries) * trust).sum(dtype=float)
    dropped = (all_cross - cross.sum()) / max((lengths * trust).sum(dtype=float) - own.sum(), 1e-9)
    return _Queries(
        _RIVALS * pulls, _RIVALS * min(max(dropped, 0), 1), float((left * trust).mean())
    )


def _bias_terms(sample: Sample, rotation: Rotation, pulls: Doubles, is_euclidean: bool) -> Doubles:
    """SLOPE, OFFSET and CURVE for each place, in weighted coordinates."""
    offsets = -2 * sample.middle @ rotation.axes / sample.unit * (not is_euclidean)
    slopes, weights = 2 * (is_euclidean - pulls), rotation.weights
    terms = np.column_stack([slopes / weights, offsets / np.sqrt(weights), 1 / weights])
    return rotation.spread_out(terms, padding=(0, 0, 1))


def _tame_mean(values: np.ndarray) -> float:
    ends = len(values) // 50
    return float(np.sort(values)[ends : len(values) - ends].mean())


def _floats(values: np.ndarray) -> Floats:
    return np.ascontiguousarray(values, np.float32)
