"""What becomes of a table's columns, and how flags are explained."""

import re

import numpy as np
import pandas as pd
import pytest

from vqtools import InputError, OptionError, find_outliers


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    is_large = rng.random(2000) < 0.3
    return pd.DataFrame(
        {
            "load": (rng.normal(20, 1, 2000) + 60 * is_large).round(1),
            "heat": (rng.normal(300, 5, 2000) + 400 * is_large).round(),
            "mode": rng.choice(["Auto", "Manual"], 2000),
            "shop": np.char.add("shop ", rng.integers(40, size=2000).astype(str)),
            "volts": 230,
            "site": "North",
        }
    )


def test_columns_that_measure_nothing_are_left_out_and_named(table):
    rng, numbers = np.random.default_rng(0), np.arange(2000)
    extras = {
        "n": (numbers + numbers // 50, "a row counter"),
        "customerID": (rng.integers(500, size=2000), "an id"),
        "invoice no": (rng.choice(10**9, 2000, False), "an id"),
        "ticket": (rng.permutation(2000) + 7000, "an id"),
        "zip": ([f"{n:05}" for n in rng.integers(99999, size=2000)], "an id"),
        "token": ([f"t{n:x}" for n in numbers], "an id"),
        "day": ("31 Jan 2024", "a date"),
        "seen": (pd.date_range("2024", periods=2000, freq="h"), "a date"),
        "created_at": (1.7e9 + rng.random(2000) * 1e6, "a date"),
        "note": ([f"rang about order {n} again" for n in numbers], "free text"),
        "spare": (None, "empty"),
    }
    table = table.assign(
        uv_index=rng.integers(9, size=2000), **{k: v[0] for k, v in extras.items()}
    )
    features = find_outliers(table, ignore="mode").clustering.features
    assert [column.name for column in features.columns] == ["load", "heat", "shop", "uv_index"]
    assert features.left_out == {name: why for name, (_, why) in extras.items()} | {
        "mode": "not chosen",
        "volts": "constant",
        "site": "constant",
    }
    chosen = find_outliers(table, columns=["n", "seen", "token", "heat"], id="HEAT").clustering
    assert [column.name for column in chosen.features.columns] == ["n", "token", "seen"]


def test_a_reason_sets_a_row_against_its_own_cluster(table):
    table.loc[5, ["load", "heat"]] = 80, 790
    table.loc[6, ["load", "heat"]] = 31.5, 245
    reason = find_outliers(table).reason
    assert re.fullmatch(r"heat is 790 \(usually (69[6-9]|70[0-4])\)", reason[5])
    assert re.search(r"heat is 245 \(usually (29|30)\d\)", reason[6])
    assert re.search(r"load is 31.5 \(usually (19|20|21)\)", reason[6])


def test_a_rare_cluster_is_set_against_a_common_one():
    x = np.random.default_rng(0).normal(10, 1, (4000, 2))
    x[:100, 1] = 50
    result = find_outliers(x, percentile=97.5, k=8)
    reasons = result.reason[:100][result.outlier[:100]]
    assert len(reasons) > 50
    assert all(
        re.fullmatch(r"column 1 is 50 \(usually (9|10|11)[.\d]*\)", text) for text in reasons
    )


def test_preprocessing_hides_no_fault(table):
    new = table[:6].astype(object)
    new.loc[0, "volts"] = 231
    new.loc[1, "site"] = "South"
    new.loc[2, "heat"] = None
    new.loc[3] = None
    new.loc[4, "mode"] = "Eco"
    result = find_outliers(new, reference=table[6:])
    assert result.reason[:4].tolist() == [
        "volts is 231 (always 230 in the reference)",
        "site is South (always North in the reference)",
        "heat is missing (never in the reference)",
        "the row is empty",
    ]
    assert not result.outlier[5]
    odd = result.oddities
    assert (odd.changed, odd.new_gaps["heat"], odd.empty_rows) == ({"volts": 1, "site": 1}, 2, 1)
    assert (odd.unseen, odd.unseen_values) == ({"mode": 1}, {"mode": ["Eco"]})


def test_empty_rows_are_flagged_without_a_reference_however_many(table):
    table = table.astype(object)
    table[:100] = None
    result = find_outliers(table.assign(id=range(2000)))
    assert result.outlier[:100].all()
    assert result.outlier[100:].sum() == 19


def test_usual_gaps_do_not_draw_the_flags(table):
    has_gap = np.arange(2000) % 10 == 0
    table.loc[has_gap, "heat"] = np.nan
    table.loc[10, "load"] = 35
    result = find_outliers(table)
    assert (result.missing, result.score.argmax()) == ({"heat": 200}, 10)
    assert result.outlier[has_gap].sum() <= 4


def test_categories_do_not_swamp_numbers(table):
    rng = np.random.default_rng(1)
    table = table.assign(**{f"c{n}": rng.choice(list("abcdefghijkl"), 2000) for n in range(6)})
    table.loc[9, ["load", "heat"]] = 32, 300
    assert find_outliers(table).score.argmax() == 9


def test_a_large_category_counts_by_frequency():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": np.char.add("s", rng.integers(25, size=50_000).astype(str))})
    table.loc[3, "shop"] = "Odd"
    assert find_outliers(table).worst(1)[0].reason == "shop is Odd (in 1 of 50,000 rows)"


@pytest.mark.parametrize("scale", ["auto", "standard", "robust"])
def test_a_column_whose_quartiles_are_equal_still_counts(table, scale):
    table["refund"] = np.where(
        np.arange(2000) % 10, 0, np.random.default_rng(0).uniform(5, 9, 2000)
    )
    table.loc[4, "refund"] = 70
    assert find_outliers(table, scale=scale).worst(1)[0].reason.startswith("refund is 70 (")


@pytest.mark.parametrize("method", ["robust", "plain"])
def test_a_weight_tips_the_ranking(method):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)), columns=list("abc"))
    table.loc[[0, 1], ["a", "b"]] = [[9, 0], [0, 9]]
    for row, name in enumerate("ab"):
        assert find_outliers(table, weight={name: 2}, method=method, k=2).score.argmax() == row


def test_a_logarithm_is_as_if_the_user_had_taken_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"amount": rng.lognormal(5, 1, 3000).round(2), "b": rng.normal(size=3000)})
    table.loc[0, "amount"] = 0.05
    ours, theirs = (
        find_outliers(table, log="amount"),
        find_outliers(table.assign(amount=np.log(table.amount))),
    )
    assert np.corrcoef(ours.score, theirs.score)[0, 1] > 0.95
    assert ours.worst(1)[0].reason.startswith("amount is 0.05 (usually ")
    assert find_outliers(table.assign(amount=0)[:9], model=ours.model).flagged == 9


def test_bad_options_are_explained(table):
    with pytest.raises(InputError, match='"mode" has no logarithm'):
        find_outliers(table, log="mode")
    with pytest.raises(InputError, match='no column "lod"'):
        find_outliers(table, weight={"lod": 2})
    with pytest.raises(OptionError, match="weight"):
        find_outliers(table, weight={"load": 0})
    with pytest.raises(OptionError, match="not both"):
        find_outliers(table, percentile=99, min_score=3)
