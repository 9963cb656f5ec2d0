import numpy as np
import pandas as pd
import pytest
from embeddings import (
    assert_drops_are_justified,
    brute_force,
    cosines,
    families,
    greedy,
    searches,
    true_recall,
)
from support import unit

from vqtools import InputError, OptionError, find_duplicates
from vqtools.dedup import matching, searching


@pytest.mark.parametrize("recall", [0.5, 0.99])
def test_cluster_search_reports_its_true_recall(recall):
    x = families(12_000)
    result = find_duplicates(x, threshold=0.85, cluster_size=20, recall=recall)
    assert result.search == "clusters"
    assert result.pairs_compared < len(x) ** 2 / 3
    assert_drops_are_justified(result, x, 0.85)
    assert true_recall(result, x, 0.85) >= recall
    assert result.recall == pytest.approx(true_recall(result, x, 0.85), abs=0.01)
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
    x = np.r_[others[:450], 1 + rng.normal(0, 0.01, (100_000, 32)), others[450:]]
    result = find_duplicates(x, search=search)
    assert result.kept == pytest.approx(brute_force(others, 0.95).sum() + 1, abs=4)
    assert result.pairs_compared < len(x) ** 2 / 20
    assert_drops_are_justified(result, x, 0.95)


@searches
def test_against_drops_only_what_leaks(search):
    x = families(4000)
    train, test = x[:3000], np.r_[x[3000:], x[3000:3010]]
    result = find_duplicates(test, against=train, search=search, cluster_size=30)
    near = cosines(test, train)
    np.testing.assert_array_equal(result.keep, near.max(axis=1) < 0.95)
    np.testing.assert_allclose(result.similarity[~result.keep], near.max(axis=1)[~result.keep])


@searches
def test_threads_change_nothing(search):
    x = families(5000)
    one, many = (find_duplicates(x, search=search, threads=n) for n in (1, 5))
    np.testing.assert_array_equal(one.duplicate_of, many.duplicate_of)


def test_a_table_needs_its_vectors_named():
    table = pd.DataFrame({"age": [30, 31, 70], "e0": [1, 0, 1], "e1": [0, 1, 0]})
    with pytest.raises(InputError, match=r"--vector.*--text.*--columns"):
        find_duplicates(table)
    assert find_duplicates(table, columns="e*").keep.tolist() == [True, True, False]


def test_bad_input_is_explained():
    with pytest.raises(OptionError, match="threshold"):
        find_duplicates(np.eye(3), threshold=90)
    with pytest.raises(InputError, match="row 1, column 0 is NaN"):
        find_duplicates([[1, 2], [np.nan, 1]])
    with pytest.raises(InputError, match="3 dimensions, but the reference has 4"):
        find_duplicates(np.eye(3), against=np.eye(4))


def test_the_check_catches_too_few_probes_and_widens_the_search(monkeypatch):
    monkeypatch.setattr(searching, "_FIRST_PROBES", 1)
    monkeypatch.setattr(searching, "_FEWEST_PROBES", 1)
    monkeypatch.setattr(searching, "_probes_needed", lambda *_: 1)
    x = families(9000)
    lax, strict = (
        find_duplicates(x, threshold=0.85, cluster_size=10, recall=r) for r in (0.3, 0.99)
    )
    assert lax.recall == pytest.approx(true_recall(lax, x, 0.85), abs=0.03)
    assert lax.recall_interval[1] < 0.97 < 0.99 <= true_recall(strict, x, 0.85)


def test_with_nothing_to_find_the_recall_is_1_and_misses_are_bounded():
    x = np.random.default_rng(0).normal(size=(10_000, 64))
    result = find_duplicates(x, search="clusters")
    assert (result.kept, result.recall) == (10_000, 1)
    assert 0 < result.missed_at_most < 30
    assert find_duplicates(x, search="exact").missed_at_most == 0


def test_auto_goes_by_shape():
    x = np.random.default_rng(0).normal(size=(60_000, 32)).astype("f4")
    assert find_duplicates(x[:5000]).search == "exact"
    assert find_duplicates(x).search == "clusters"
    assert find_duplicates(x[:500], against=x).search == "exact"


@searches
def test_100_000_identical_rows_hide_nothing(search):
    others = families(900)
    x = np.r_[others[:450], np.ones((100_000, 32), "f4"), others[450:]]
    result = find_duplicates(x, search=search)
    assert (result.kept, result.copies) == (brute_force(others, 0.95).sum() + 1, 99_999)
    assert result.pairs_compared < 10**7


@searches
@pytest.mark.parametrize("spread", [0.001, 0.12])
def test_a_family_alone_keeps_one_row(search, spread):
    x = 1 + np.random.default_rng(0).normal(0, spread, (40_000, 128))
    result = find_duplicates(x, search=search)
    assert (result.kept, result.pairs_compared < len(x) ** 2 / 20) == (1, True)


@searches
def test_a_tight_family_that_does_not_match_is_quick_too(search):
    rng = np.random.default_rng(0)
    x = np.r_[families(3000), 1 + rng.normal(0, 1e-4, (20_000, 32))]
    result = find_duplicates(np.r_[x, x[-5:] * 3], threshold=1, search=search)
    assert result.duplicate_of[-5:].tolist() == list(range(len(x) - 5, len(x)))
    assert result.keep[3000 : len(x)].all()


@searches
def test_a_slow_drift_keeps_a_row_every_so_often(search):
    """Like a film's frames: each matches hundreds, of which one is kept."""
    angles = np.linspace(0, 3, 3000)
    x = np.c_[np.cos(angles), np.sin(angles)] @ np.random.default_rng(0).normal(size=(2, 24))
    np.testing.assert_array_equal(
        find_duplicates(x, search=search).duplicate_of, greedy(cosines(x), 0.95)
    )


@searches
def test_every_row_twice(search):
    x = np.random.default_rng(0).normal(size=(3000, 48))
    result = find_duplicates(np.r_[x, x], threshold=1, search=search)
    assert result.duplicate_of.tolist() == [-1] * 3000 + list(range(3000))
    assert (result.similarity[3000:] == 1).all()


@searches
def test_unrelated_rows_at_a_high_cosine(search):
    x = unit(families(6000, columns=96)) + 2.2 / 96**0.5
    result = find_duplicates(x, threshold=0.97, search=search)
    assert true_recall(result, x, 0.97) >= 0.99
    assert result.pairs_compared < len(x) ** 2
    assert result.random_pairs.median == pytest.approx(np.median(cosines(x[:500])), abs=0.005)
    assert result.random_pairs.median > 0.8


@searches
def test_block_sizes_change_nothing(search, monkeypatch):
    x = families(5000)
    before = find_duplicates(x, search=search).duplicate_of
    monkeypatch.setattr(matching, "_QUERIES", 100)
    monkeypatch.setattr("vqtools.dedup.cells._MOST_VISITS", 1000)
    np.testing.assert_array_equal(find_duplicates(x, search=search).duplicate_of, before)


@searches
def test_zeros_are_kept_and_counted_but_are_ordinary_points_by_distance(search, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "logging.Logger.warning", lambda _, text, *parts: warnings.append(text % parts)
    )
    x = np.r_[np.zeros((3, 32)), families(600)]
    result = find_duplicates(x, search=search)
    assert (result.keep[:3].all(), result.zeros, "There are 3" in warnings[-1]) == (True, 3, True)
    assert find_duplicates(x, max_distance=0.1, search=search).duplicate_of[:3].tolist() == [
        -1,
        0,
        0,
    ]


@searches
def test_against_a_family_too_large_to_search_through(search):
    rng = np.random.default_rng(0)
    train, test = (1 + rng.normal(0, 0.01, (20_000, 32)) for _ in range(2))
    result = find_duplicates(test, against=train, search=search)
    assert (result.kept, result.pairs_compared < 20_000**2 / 4) == (0, True)


@searches
@pytest.mark.parametrize("count", [3000, 30_000])
def test_stricter_limits_agree_with_runs_at_those_limits(search, count):
    x = families(count)
    result = find_duplicates(np.r_[x, x[:50]], threshold=0.9, search=search)
    assert [each.limit for each in result.stricter] == [0.93, 0.95, 0.97, 0.99, 1]
    for limit, dropped, is_exact in result.stricter:
        again = find_duplicates(np.r_[x, x[:50]], threshold=limit, search="exact")
        assert is_exact == (count == 3000)
        assert dropped == pytest.approx(again.rows - again.kept, rel=0 if is_exact else 0.05)
