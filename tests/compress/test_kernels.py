"""The encoder and the exact measure, against float64 brute force."""

import numpy as np
import pytest
from support import squared_distances

from vqtools.compress.budget import Shape
from vqtools.compress.encoding import encode_block
from vqtools.compress.sampling import draw_sample
from vqtools.compress.training import train
from vqtools.compress.vectors import Vectors
from vqtools.data.dataset import Reading


@pytest.mark.parametrize(("columns", "shape"), [(13, Shape(4, 0)), (90, Shape(3, 8))])
def test_each_subvector_takes_its_nearest_centroid(columns, shape):
    rng = np.random.default_rng(0)
    vectors = Vectors.of(rng.normal(5, 2, (1003, columns)), "euclidean", Reading())
    codec = train(draw_sample(vectors, shape, rng)[0], shape, "euclidean", rng)
    block = vectors.read_centred(slice(0, 1003), codec.middle, codec.unit)
    codes, lists, _, _ = encode_block(codec, block)
    residuals = block[:, :-1] - (codec.coarse[lists] if shape.lists else 0)
    parts = np.split(residuals @ codec.matrix.T, shape.subspaces, axis=1)
    books = np.split(codec.books.centroids.T, shape.subspaces, axis=1)
    for part, book, chosen in zip(parts, books, codes.T, strict=True):
        squared = squared_distances(part, book)
        np.testing.assert_allclose(squared[range(1003), chosen], squared.min(axis=1), atol=1e-6)


@pytest.mark.parametrize("dtype", ["f2", "f4", "i1"])
def test_pairs_are_measured_exactly(dtype):
    rng = np.random.default_rng(1)
    x, queries = rng.normal(0, 20, (50, 7)).astype(dtype), rng.normal(size=(4, 7))
    owners, rows = rng.integers(4, size=99), rng.integers(50, size=99)
    for metric, expected in (
        ("euclidean", np.square(x[rows] - queries[owners]).sum(axis=1)),
        ("ip", -(x[rows] * queries[owners]).sum(axis=1)),
    ):
        measured = Vectors.of(x, metric, Reading()).distances(queries, owners, rows)
        np.testing.assert_allclose(measured, expected, rtol=1e-12)
