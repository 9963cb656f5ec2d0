import numpy as np
import pandas as pd
import pytest
from embeddings import cosines, families, greedy, searches
from support import unit

from vqtools import InputError, OptionError, find_duplicates


def table(x, **columns):
    return pd.DataFrame({"vector": list(x), **columns})


@searches
@pytest.mark.parametrize("kind", ["max", "min"])
def test_keep_by_a_column(search, kind):
    x = np.r_[families(900), families(900)[:50]]
    scores = np.random.default_rng(0).integers(20, size=len(x)).astype(float)
    scores[::7] = np.nan
    order = np.argsort(-scores if kind == "max" else scores, kind="stable")
    result = find_duplicates(table(x, score=scores), keep=f"{kind}:Score", search=search)
    np.testing.assert_array_equal(result.keep, greedy(cosines(x), 0.95, order) < 0)


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10", ""],
        ["2023-12-31", "2024-01-02 08:00", "NA"],
        ["2024-01-01T10:00:00+05:00", "2024-01-01T08:00:00Z", None],
        pd.to_datetime(["2023-12-31", "2024-01-02", None]),
        [2**62, 2**62 + 1, 0],
    ],
)
def test_keep_by_numbers_and_times_as_they_are_written(cells):
    assert find_duplicates(table(np.ones((3, 2)), at=cells), keep="max:at").keep.argmax() == 1


@searches
def test_keep_central_or_farthest(search):
    x = 1 + np.random.default_rng(0).normal(0, 0.02, (200, 16))
    apart = np.linalg.norm(unit(x) - unit(x).mean(axis=0), axis=1)
    for keep, row in (("central", apart.argmin()), ("farthest", apart.argmax())):
        assert np.flatnonzero(find_duplicates(x, keep=keep, search=search).keep).tolist() == [row]


@searches
@pytest.mark.parametrize("count", [2, 400])
def test_within_groups(search, count):
    x = np.r_[families(1500), families(1500)[:300]]
    groups = np.random.default_rng(0).integers(count, size=len(x))
    near = np.where(groups[:, None] == groups, cosines(x), -1)
    result = find_duplicates(table(x, shop=groups), within="shop", search=search)
    np.testing.assert_array_equal(result.keep, greedy(near, 0.95) < 0)
    test, train = table(x[:500], shop=groups[:500].astype(str)), table(x[500:], shop=groups[500:])
    result = find_duplicates(test, against=train, within="shop", search=search)
    np.testing.assert_array_equal(result.keep, near[:500, 500:].max(axis=1) < 0.95)


@searches
def test_ids_and_labels(search):
    x = np.eye(3)[[0, 1, 0, 1, 2]]
    data = table(x, key=["007", "b", "c", "d", "e"], kind=["x", "y", "x", "z", "y"])
    result = find_duplicates(data, id="key", label="kind", search=search)
    assert result.duplicate_of_id == [None, None, "007", "b", None]
    assert result.conflicts() == [(3, 1, 1.0, ("z", "y"))]
    beside = find_duplicates(
        x, ids=data.drop(columns="vector"), id="key", label="kind", search=search
    )
    assert (beside.duplicate_of_id, beside.conflicts()) == (
        result.duplicate_of_id,
        result.conflicts(),
    )
    leaks = find_duplicates(
        x[:2], ids=[7, 8], against=x[1:], against_ids=list("pqrs"), search=search
    )
    assert leaks.duplicate_of_id == ["q", "p"]
    assert find_duplicates(data, id="key", against=x).duplicate_of_id is None


def test_named_columns_are_no_part_of_the_vector():
    data = pd.DataFrame({"e_id": [1, 900], "e0": [1, 1], "e1": [2, 2]})
    assert find_duplicates(data, columns="e*", id="e_id").duplicate_of_id == [None, 1]


@searches
def test_pairs_lists_every_match_and_a_copy_only_with_its_first(search, tmp_path):
    rng = np.random.default_rng(0)
    x = np.r_[families(900), 1 + rng.normal(0, 0.01, (1100, 32))]
    find_duplicates(np.r_[x, x[:2], x[:1]], pairs=tmp_path / "p.parquet", search=search)
    found, near = pd.read_parquet(tmp_path / "p.parquet"), cosines(x)
    wanted = {
        *zip(*np.tril(near >= 0.95, -1).nonzero(), strict=True),
        (2000, 0),
        (2001, 1),
        (2002, 0),
    }
    assert (len(found), set(zip(found.row, found.match, strict=True))) == (len(wanted), wanted)
    found = found[found.row < 2000]
    np.testing.assert_allclose(found.similarity, near[found.row, found.match])


def test_pairs_against_a_reference_and_with_nothing_to_list(tmp_path):
    x = np.eye(3)
    find_duplicates(x[[0, 0, 2]], against=x[[1, 0, 0]], ids=list("abc"), pairs=tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text() == "row,match,similarity,id\n0,1,1,a\n1,1,1,b\n"
    find_duplicates(x, max_distance=0.1, pairs=tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text() == "row,match,distance\n"


@pytest.mark.parametrize("limit", [1000, 400_000])
def test_too_many_pairs_are_refused_and_not_cut(tmp_path, monkeypatch, limit):
    monkeypatch.setattr("vqtools.dedup.pairs.MAX_PAIRS", limit)
    x = 1 + np.random.default_rng(0).normal(0, 0.01, (1000, 8))
    with pytest.raises(InputError, match=f"the limit for .* is {limit:,}"):
        find_duplicates(x, pairs=tmp_path / "p.csv")
    assert not list(tmp_path.iterdir())


def test_the_borderline_pairs_are_the_least_alike_and_show_their_text():
    x = families(900)
    result = find_duplicates(table(x, code="ab", note=[f"note {row}" for row in range(900)]))
    assert [pair.value for pair in result.borderline] == sorted(result.similarity[~result.keep])[:3]
    assert all(p.cells == (f"note {p.row}", f"note {p.duplicate_of}") for p in result.borderline)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"threshold": 0.9, "max_distance": 1}, OptionError, "not both"),
        ({"max_distance": -1}, OptionError, "0 or more"),
        ({"keep": "last"}, OptionError, "max:COLUMN"),
        ({"keep": "max:word"}, InputError, "no order to keep by"),
        ({"keep": "central", "against": np.eye(3)}, OptionError, "no order"),
        ({"within": "nope"}, InputError, 'no column "nope"'),
        ({"label": "word", "against": np.eye(3)}, InputError, "the reference is an array"),
        ({"ids": [1, 2]}, InputError, "has 2 ids, but the data has 3 rows"),
        ({"write_kept": "x.csv"}, OptionError, "in files"),
    ],
)
def test_a_bad_option_is_explained(options, error, message):
    with pytest.raises(error, match=message):
        find_duplicates(table(np.eye(3), word=list("abc")), **options)
