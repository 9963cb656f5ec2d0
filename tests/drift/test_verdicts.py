import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from support import blobs

from vqtools import InputError, OptionError, check_drift
from vqtools.drift.shares import Answers, compare

FIRST = np.arange(10) == 0


def correlated(rng, count):
    return (rng.normal(size=(count, 1)) + rng.normal(size=(count, 10))) / 2**0.5


def orders(rng, count):
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3, 1, count).round(2),
            "age": np.where(rng.random(count) < 0.05, np.nan, rng.integers(18, 80, count)),
            "items": rng.poisson(0.2, count),
            "kind": rng.choice(["card", "cash", "wire"], count, p=[0.7, 0.25, 0.05]),
            "shop": np.char.add("shop ", (rng.zipf(1.5, count) % 90).astype(str)),
            "version": 2,
        }
    )


def answers(rng, count):
    """Few different rows, so scores tie."""
    return rng.random((count, 4)) < [0.5, 0.2, 0.05, 0.02]


@pytest.mark.parametrize("make", [correlated, orders, answers])
def test_false_alarms_are_rare(make):
    rng, sizes = np.random.default_rng(0), [(80, 20), (1000, 3000)] * 50
    assert sum(check_drift(make(rng, old), make(rng, new)).drift for old, new in sizes) <= 6


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda x: x + 0.3 * FIRST, "higher"),
        (lambda x: x * (1 + 0.25 * FIRST), "wider"),
        (lambda x: x * (1 - 0.25 * FIRST), "narrower"),
        (lambda x: x * (1 - 2 * FIRST), "correlation"),
    ],
)
def test_a_change_in_one_column_is_found_and_named(change, word):
    rng = np.random.default_rng(0)
    results = [check_drift(correlated(rng, 2000), change(correlated(rng, 1000))) for _ in range(10)]
    named = [(r.drift, r.changes[0].column, r.changes[0].change) for r in results]
    assert named.count((True, "column 0", word)) >= 8


def test_a_new_cluster_of_two_percent_is_found():
    rng = np.random.default_rng(0)
    current = correlated(rng, 1000)
    current[:20] = np.resize([2, -2], 10) + rng.normal(0, 0.2, (20, 10))
    result = check_drift(correlated(rng, 2000), current)
    assert "distance" in result.signals
    assert result.unfamiliar == pytest.approx(0.03, abs=0.01)


@pytest.mark.parametrize(
    ("column", "value", "word", "text"),
    [
        ("age", np.nan, "missing", "gaps: 5.1% -> 15.4%"),
        ("amount", np.nan, "missing", "gaps: 0.0% -> 10.0% of rows"),
        ("version", 3, "no longer constant", "other than 2: 0.0% -> 10.0% of rows"),
        ("kind", "Wire", "categories", '"wire": '),
        ("kind", "crypto", "new values", "not in the reference: 0.0% -> 10.0% of rows"),
        ("shop", "shop 900", "new values", "-> 10."),
        ("items", 9, "higher", "mean 0.2 -> 1.07"),
    ],
)
def test_preprocessing_hides_no_change(column, value, word, text):
    rng = np.random.default_rng(2)
    reference, current = orders(rng, 3000), orders(rng, 1000)
    current.loc[:99, column] = value
    change = check_drift(reference, current).changes[0]
    assert (change.drift, change.column, change.change) == (True, column, word)
    assert text in change.description


def test_empty_rows_are_drift():
    rng = np.random.default_rng(0)
    current = orders(rng, 500).astype(object)
    current[:15] = None
    result = check_drift(orders(rng, 2000), current)
    assert ("empty" in result.signals, result.oddities.empty_rows) == (True, 15)


@pytest.mark.parametrize("count", [60, 3000])
def test_data_does_not_drift_from_itself(count):
    x = np.random.default_rng(0).normal(size=(count, 100))
    assert check_drift(x, x).verdict == "no drift"


def test_clusters_are_described_and_their_stability_measured():
    rng = np.random.default_rng(0)

    def people(rich):
        return pd.DataFrame({"income": rng.normal(30, 1, 2000) + 50 * (np.arange(2000) < rich)})

    result = check_drift(people(500), people(1000), k=2)
    assert [shift.description for shift in result.clusters] == [
        "low income (30)",
        "high income (80)",
    ]
    assert (result.moved, result.psi) == pytest.approx((0.25, np.log(3) / 4))


def test_too_few_rows_is_a_verdict_of_its_own():
    x = blobs(500, 3, 2)[0]
    for inputs in ((x, x[:5] + 100), (x[:10], x), (x[:8],)):
        result = check_drift(*inputs)
        assert (result.verdict, result.drift) == ("too few rows", False)


def test_a_change_of_mix_is_found_and_measured():
    x, truth = blobs(30_000, 4, 3)
    current = x[15_000:][(truth[15_000:] != 0) | (np.arange(15_000) % 2 == 0)]
    result = check_drift(x[:15_000], current, k=6)
    assert result.drift is True
    assert result.moved == pytest.approx(1 / 3 - 1 / 5, abs=0.02)
    assert sum(shift.current_rows for shift in result.clusters) == len(current)


@pytest.mark.parametrize("counts", [(30, 100, 50, 120), (0, 2000, 9, 1000), (500, 900, 40, 60)])
def test_the_test_of_two_shares_is_scipys(counts):
    a, first, b, second = counts
    sides = [Answers.of(np.array([[yes]]), np.array([n])) for yes, n in ((a, first), (b, second))]
    table = [[a, first - a], [b, second - b]]
    expected = chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert compare(*sides, False).p_value.item() == pytest.approx(expected)


def test_rows_that_spread_out_but_keep_their_cluster_are_drift():
    result = check_drift(blobs(4000, 8, 1)[0], blobs(4000, 8, 1, spread=1.3)[0], k=1)
    assert (result.drift, result.moved) == (True, 0)
    assert result.unfamiliar > 0.1


def test_the_holdout_is_the_last_rows():
    x = np.random.default_rng(1).normal(size=(2000, 3))
    assert not check_drift(x).drift
    x[-400:] += 1
    result = check_drift(x)
    assert (result.drift, result.rows) == (True, 400)
    assert not check_drift(x, split="random").drift


def test_a_trivial_change_in_many_rows_is_no_alarm():
    x = np.random.default_rng(0).normal(size=(1_000_000, 2))
    result = check_drift(x[:500_000], x[500_000:] + np.array([0.03, 0]))
    assert result.p_value < 0.001
    assert not result.drift


def test_bad_input_is_explained():
    x = blobs(500, 3, 2)[0]
    with pytest.raises(OptionError, match="holds no rows"):
        check_drift(check_drift(x).model)
    x[450, 0] = np.nan
    with pytest.raises(InputError, match="row 450, column 0"):
        check_drift(x)
