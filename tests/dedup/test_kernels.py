"""The screens must never rule out a true match. These also run on other CPUs."""

import numpy as np
import pytest
from embeddings import cosines, families, greedy, searches
from scipy.spatial.distance import cdist

from vqtools import find_duplicates


@pytest.mark.parametrize("threshold", [0.3, 0.8, 0.95, 0.999])
@pytest.mark.parametrize("columns", [2, 7, 48, 300, 900])
def test_exact_search_equals_brute_force(threshold, columns):
    x = families(1500, columns=columns)
    result, near = find_duplicates(x, threshold=threshold, search="exact"), cosines(x)
    np.testing.assert_array_equal(result.duplicate_of, greedy(near, threshold))
    dropped = np.flatnonzero(~result.keep)
    np.testing.assert_allclose(
        result.similarity[dropped], near[dropped, result.duplicate_of[dropped]], atol=1e-12
    )


@searches
@pytest.mark.parametrize("seed", range(24))
def test_distances_at_any_scale_offset_and_tail(search, seed):
    rng = np.random.default_rng(seed)
    count, columns = int(rng.integers(2, 700)), int(rng.choice([1, 3, 20, 130]))
    x = rng.standard_t(rng.choice([1, 3, 30]), (count, columns)) * rng.uniform(0.1, 3, columns)
    x = np.r_[
        x, x[: count // 2] + rng.normal(0, 10.0 ** rng.integers(-7, 0), (count // 2, columns))
    ]
    x = (x + rng.choice([0, 1e4])) * 10.0 ** rng.choice([-30, 0, 0, 40])
    apart = cdist(x, x)
    limit = np.quantile(apart[np.arange(count // 2), np.arange(count, len(x))], 0.7) * 1.000001
    result = find_duplicates(x, max_distance=limit, search=search)
    np.testing.assert_array_equal(result.duplicate_of, greedy(-apart, -limit))
    dropped = np.flatnonzero(~result.keep)
    np.testing.assert_allclose(
        result.distance[dropped], apart[dropped, result.duplicate_of[dropped]]
    )


@searches
@pytest.mark.parametrize("kind", ["f2", "i1", "u1", ">f4"])
def test_element_types_and_strides(search, kind):
    x = (families(900, columns=40) * 20 + 100 * (kind == "u1")).astype(kind)[::-1, ::2]
    result = find_duplicates(x, threshold=0.99, search=search)
    np.testing.assert_array_equal(result.keep, greedy(cosines(x), 0.99) < 0)
