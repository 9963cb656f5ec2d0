"""Learns the rotation: principal axes, dealt out so that every subspace is equally hard to code.

This is the parametric form of OPQ (Ge, He, Ke and Sun, 2013). With a bit or more for each
dimension, it leaves less error in embeddings than fifty rounds of the iterative form.
"""

import math
from typing import NamedTuple

import numpy as np

from vqtools.compress.dealing import deal, water_level
from vqtools.compress.refining import multiplied, refined
from vqtools.compress.vectors import Floats
from vqtools.engine.axes import principal_axes
from vqtools.engine.rows import Doubles, Indices

_MOST_DEPTH = 20  # A byte says next to nothing of any further dimensions.
_WORTH_KEEPING = 0.3  # Of the error that is left in a coded dimension.
_WORTH_REFINING = 0.25  # Of the variance, left as error.
_MOST_REFINED = 768  # Axes. The time grows with their cube.
_EMPHASIS = 0.2


class Rotation(NamedTuple):
    axes: Doubles  # (input dimension, axis), orthonormal
    variances: Doubles  # Of what the codebooks see, along each axis.
    places: Indices  # For each dimension of each subspace, its axis, or -1 for padding.

    @property
    def weights(self) -> Doubles:
        """Queries scatter most along the main axes, so errors there count for more."""
        return (self.variances / self.variances.mean()).clip(0.01, 100) ** _EMPHASIS

    def spread_out(self, by_axis: np.ndarray, padding: object = 0) -> np.ndarray:
        """Values for each axis, along the first index, as values for each place."""
        values = by_axis[self.places]
        values[self.places < 0] = padding
        return values


def learn_rotation(
    points: Floats, residuals: Floats, middle: Doubles, subspaces: int, rng: np.random.Generator
) -> Rotation:
    """`residuals` are the centred `points` less their coarse centroids, if there are any."""
    some = _tamed(points[: max(8192, 16 * len(middle))])
    axes = principal_axes(some, max(_MOST_DEPTH * subspaces, 512), rng)
    whole = left = _variances(some, axes)
    if residuals is not points:
        left = _variances(_tamed(residuals[:4096]), axes)
    level = water_level(left, subspaces)
    is_coarse = np.minimum(left, level).sum() > _WORTH_REFINING * left.sum()
    kept = subspaces * min(_MOST_DEPTH, len(whole) // subspaces)
    is_short = subspaces <= 24 and kept >= 8 * subspaces  # Then clusters matter, and it is quick.
    if (
        (is_coarse or is_short)
        and subspaces > 1
        and 0 < kept <= _MOST_REFINED
        and len(points) >= 4096
    ):
        dealt = _dealt(axes[:, :kept], left, middle, subspaces)
        start = dealt.axes[:, dealt.places]
        along = _tamed(multiplied(residuals[:32768], start.astype(np.float32)))
        if (turn := refined(along, subspaces, rng)) is not None:
            return Rotation(start @ turn, _variances(along, turn), np.arange(kept))
    depth = math.ceil((np.count_nonzero(whole > _WORTH_KEEPING * level) + 1) / subspaces)
    return _dealt(axes[:, : subspaces * min(depth, _MOST_DEPTH)], left, middle, subspaces)


def _dealt(axes: Doubles, variances: Doubles, middle: Doubles, subspaces: int) -> Rotation:
    rotation = Rotation(_spanning(axes, middle), variances[: axes.shape[1]], np.zeros(0, np.int64))
    return rotation._replace(places=deal(rotation.variances * rotation.weights, subspaces))


def _tamed(points: Floats) -> Floats:
    """A wild row must not take an axis."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.maximum(lengths / 3, 1)[:, None]


def _variances(points: Floats, axes: Doubles) -> Doubles:
    along = points[:4096] @ axes.astype(np.float32)
    return np.einsum("ij,ij->j", along, along).astype(np.float64) / len(along) + 1e-12


def _spanning(axes: Doubles, middle: Doubles) -> Doubles:
    """Trade the last axis for what the others miss of `middle`: faiss restores only their span."""
    if axes.shape[1] == len(middle):
        return axes
    others = axes[:, :-1]
    missed = middle - others @ (others.T @ middle)
    if (length := np.linalg.norm(missed)) <= 1e-7 * np.linalg.norm(middle):
        return axes
    return np.column_stack([others, missed / length])
