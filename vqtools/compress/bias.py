"""Learns how a code biases its row's distances, so that one byte can take the bias out.

A query is not just any vector: it lies near the rows that it should find, at about `pull` times
their offset from the middle. So part of a code's error moves a row nearer to all of its queries,
or farther from all. That part upsets rankings most, and it is known once the row is encoded.
"""

from typing import NamedTuple

import numpy as np

from vqtools.compress.kernels.layout import CODES
from vqtools.compress.rotation import Rotation
from vqtools.compress.sampling import Sample
from vqtools.compress.vectors import Floats
from vqtools.engine.rows import Doubles

_RIVALS = 0.75  # The rows that compete for a place lie farther off than the nearest do.


class Bias(NamedTuple):
    terms: Doubles  # SLOPE, OFFSET and CURVE for each place, in weighted coordinates.
    dropped_share: float


def learn_bias(sample: Sample, rotation: Rotation, is_euclidean: bool) -> Bias:
    pulls, dropped_pull = _pulls(sample, rotation)
    offsets = -2 * sample.middle @ rotation.axes / sample.unit * (not is_euclidean)
    slopes, weights = 2 * (is_euclidean - _RIVALS * pulls), rotation.weights
    terms = np.column_stack([slopes / weights, offsets / np.sqrt(weights), 1 / weights])
    return Bias(rotation.spread_out(terms, (0, 0, 1)), 2 * _RIVALS * dropped_pull - is_euclidean)


def levels_of(biases: Floats) -> Doubles:
    """What the byte can stand for, rising: closest together where rows are commonest."""
    shares = (1 - np.cos(np.linspace(0.05, np.pi - 0.05, CODES))) / 2
    return np.sort(biases)[(shares * len(biases)).astype(int)].astype(np.float64)


def _pulls(sample: Sample, rotation: Rotation) -> tuple[Doubles, float]:
    """Regress queries on their neighbours: on each axis, and on all that are dropped."""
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
    all_cross = (np.einsum("qnd,qd->qn", near, sample.queries) * trust).sum(dtype=float)
    dropped = (all_cross - cross.sum()) / max((lengths * trust).sum(dtype=float) - own.sum(), 1e-9)
    return pulls, min(max(dropped, 0), 1)
