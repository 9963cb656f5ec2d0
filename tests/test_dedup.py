import numpy as np
import pandas as pd
import pytest
from support import unit

from vqtools import InputError, OptionError, find_duplicates

searches = pytest.mark.parametrize("search", ["exact", "clusters"])


def families(count, seed=0, columns=32):
    """Rows around count / 3 originals, at all distances, so that chains and near misses abound."""
    rng = np.random.default_rng(seed)
    originals = rng.normal(size=(count // 3, columns))[rng.integers(count // 3, size=count)]
    return (originals + rng.normal(size=(count, columns)) * rng.uniform(0, 0.4, (count, 1))).astype(
        "f4"
    )


def brute_force(x, threshold):
    x, keep = unit(x), np.ones(len(x), bool)
    for row in range(len(x)):
        keep[row] = not (x[:row] @ x[row] >= threshold)[keep[:row]].any()
    return keep


def assert_drops_are_justified(result, x, threshold):
    dropped = np.flatnonzero(~result.keep)
    originals = result.duplicate_of[dropped]
    cosines = (unit(x[dropped]) * unit(x[originals])).sum(axis=1)
    assert result.keep[originals].all()
    assert (originals < dropped).all()
    assert (cosines >= threshold - 1e-12).all()
    np.testing.assert_allclose(result.similarity[dropped], cosines, atol=1e-12)


@pytest.mark.parametrize("threshold", [0.8, 0.95])
def test_exact_search_equals_brute_force(threshold):
    x = families(3000)
    result = find_duplicates(x, threshold=threshold, search="exact")
    np.testing.assert_array_equal(result.keep, brute_force(x, threshold))
    assert_drops_are_justified(result, x, threshold)


@pytest.mark.parametrize("recall", [0.5, 0.99])
def test_cluster_search_reports_its_true_recall(recall):
    x = families(12_000)
    result = find_duplicates(x, threshold=0.85, cluster_size=20, recall=recall)
    assert result.search == "clusters"
    assert result.pairs_compared < len(x) ** 2 / 3
    assert_drops_are_justified(result, x, 0.85)
    found, missed = result.rows - result.kept, (~brute_force(x[result.keep], 0.85)).sum()
    true_recall = found / (found + missed)
    assert true_recall >= recall
    assert result.recall == pytest.approx(true_recall, abs=0.01)
    assert result.recall_interval[0] <= result.recall <= result.recall_interval[1]


@searches
def test_a_chain_keeps_both_ends(search):
    angles = np.radians([0, 15, 30])
    result = find_duplicates(np.c_[np.cos(angles), np.sin(angles)], search=search)
    assert result.duplicate_of.tolist() == [-1, 0, -1]


@searches
@pytest.mark.parametrize(
    ("x", "threshold", "expected"),
    [
        (np.ones((1, 4)), 0.95, [-1]),
        (np.ones((3, 4)), 0.95, [-1, 0, 0]),
        (np.eye(3), 0.95, [-1, -1, -1]),
        (np.zeros((2, 3)), 0.95, [-1, -1]),
        ([[0, 0], [1, 2], [0, 0], [1, 2]], 0.95, [-1, -1, -1, 1]),
        ([[0.1, 0.7], [0.3, 2.1], [0.1, 0.7001]], 1, [-1, 0, -1]),
        ([[1, 0], [1, 0.1], [1, 0.1]], 0.95, [-1, 0, 0]),
        (np.array([[6e4, 6e4], [5e4, 6e4]], "f2"), 0.95, [-1, 0]),
        (np.array([[127, -128], [120, -128]], "i1"), 0.95, [-1, 0]),
    ],
)
def test_small_cases(search, x, threshold, expected):
    assert find_duplicates(x, threshold=threshold, search=search).duplicate_of.tolist() == expected


@searches
def test_one_huge_family_is_not_quadratic_and_hides_nothing(search):
    rng, others = np.random.default_rng(0), families(900)
    x = np.r_[others[:450], 1 + rng.normal(0, 0.01, (60_000, 32)), others[450:]]
    result = find_duplicates(x, search=search)
    assert result.kept == pytest.approx(brute_force(others, 0.95).sum() + 1, abs=4)
    assert result.pairs_compared < len(x) ** 2 / 10
    assert_drops_are_justified(result, x, 0.95)


@searches
def test_against_drops_only_what_leaks(search):
    x = families(4000)
    train, test = x[:3000], np.r_[x[3000:], x[3000:3010]]
    result = find_duplicates(test, against=train, search=search, cluster_size=30)
    cosines = unit(test) @ unit(train).T
    np.testing.assert_array_equal(result.keep, cosines.max(axis=1) < 0.95)
    np.testing.assert_allclose(result.similarity[~result.keep], cosines.max(axis=1)[~result.keep])


@searches
def test_threads_change_nothing(search):
    x = families(5000)
    one, many = (find_duplicates(x, search=search, threads=n) for n in (1, 5))
    np.testing.assert_array_equal(one.duplicate_of, many.duplicate_of)


def test_a_table_needs_its_vectors_named():
    table = pd.DataFrame({"age": [30, 31, 70], "e0": [1, 0, 1], "e1": [0, 1, 0]})
    with pytest.raises(InputError, match=r"--vector.*--columns"):
        find_duplicates(table)
    assert find_duplicates(table, columns="e*").keep.tolist() == [True, True, False]


def test_bad_input_is_explained():
    with pytest.raises(OptionError, match="threshold"):
        find_duplicates(np.eye(3), threshold=90)
    with pytest.raises(InputError, match="row 1, column 0 is NaN"):
        find_duplicates([[1, 2], [np.nan, 1]])
    with pytest.raises(InputError, match="3 dimensions, but the reference has 4"):
        find_duplicates(np.eye(3), against=np.eye(4))
