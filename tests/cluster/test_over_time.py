"""Refining, updating and comparing saved models."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from vqtools import (
    InputError,
    OptionError,
    check_drift,
    compare_models,
    find_outliers,
    load_model,
    segment,
)

CENTRES = np.array([[0, 0], [20, 0], [40, 0], [0, 30], [6, 30], [60, 60]])


def rows(*sizes, seed=0):
    truth = np.repeat(range(len(sizes)), sizes)
    return CENTRES[truth] + np.random.default_rng(seed).normal(size=(len(truth), 2))


@pytest.fixture(scope="module")
def first():
    return segment(rows(900, 700, 500, 200, 100), k=4, scale="none", name=list("wxyz"))


def test_a_merge_takes_no_row_from_the_cluster_between(first, tmp_path):
    x = first.data.array
    result = segment(x, model=first.model, merge="2,0", save_model=tmp_path / "model")
    assert (result.sizes, result.names) == ([1400, 700, 300], ["w or y", "x", "z"])
    saved = load_model(tmp_path / "model")
    np.testing.assert_array_equal(saved.assign(x).cluster, result.cluster)
    assert (check_drift(saved, x).moved, find_outliers(x, model=saved).cluster.max()) == (0, 2)
    assert segment(x, model=saved, split=0).sizes == [900, 700, 300, 500]
    statuses = [(m.status, m.source) for m in compare_models(first.model, saved, x).mapping]
    assert statuses == [("merged", None), ("held", None), ("merged", 0), ("held", None)]


def test_a_split_keeps_the_other_numbers_and_names(first):
    x = first.data.array
    result = segment(x, model=first.model, split=3)
    assert result.sizes == pytest.approx([900, 700, 500, 200, 100], abs=2)
    assert result.names == ["w", "x", "y", "z; low column 0", "z; high column 0"]
    assert not check_drift(result.model, rows(900, 700, 500, 200, 100, seed=1)).drift
    found = compare_models(first.model, result.model, x)
    assert [match.status for match in found.mapping] == ["held"] * 3 + ["split"] * 2
    assert found.ari == pytest.approx(metrics.adjusted_rand_score(first.cluster, result.cluster))
    assert found.nmi == pytest.approx(
        metrics.normalized_mutual_info_score(first.cluster, result.cluster)
    )


def test_an_update_is_the_mean_of_all_rows_and_keeps_ids(first):
    batch = rows(0, 100, 3000, seed=1) + 1
    result = segment(batch, update=first.model)
    assert (result.sizes, result.names) == ([0, 100, 3000, 0], first.names)
    x, labels = np.r_[first.data.array, batch], np.r_[first.cluster, result.cluster]
    np.testing.assert_allclose(
        result.model.centroids, [x[labels == n].mean(axis=0) for n in range(4)]
    )
    with pytest.raises(OptionError, match="has its clusters"):
        segment(batch, update=first.model, k=3)


def test_a_new_cluster_is_told_from_a_split(first):
    later = rows(300, 500, 700, 200, 0, 400, seed=1)
    found = compare_models(first.model, segment(later, k=5).model, later)
    pairs = [(match.a, match.b, match.status) for match in found.mapping]
    assert pairs == [
        (0, 3, "held"),
        (1, 1, "held"),
        (2, 0, "held"),
        (3, 4, "held"),
        (None, 2, "new"),
    ]


def test_many_rows_are_assigned_in_batches_as_if_at_once():
    table = pd.DataFrame(rows(300_000, 300_000), columns=["x", "y"]).assign(kind="a")
    model = segment(table[::200], k=2).model
    table.loc[[5, 599_990], "y"], table.loc[599_991, "kind"] = np.nan, "b"
    assigned, whole = model.assign(table), find_outliers(table, model=model)
    np.testing.assert_array_equal(assigned.cluster, whole.cluster)
    assert assigned.sizes == [300_000, 300_000]
    cells = model.label(whole.data)[1]
    assert (cells.missing, np.flatnonzero(cells.novel["kind"]).tolist()) == ({"y": 2}, [599_991])
    x = table[["x", "y"]].fillna(0).to_numpy(copy=True)
    model, x[599_000, 1] = segment(x[::200], k=2).model, np.inf
    with pytest.raises(InputError, match="row 599000, column 1"):
        model.assign(x)


def test_a_model_from_outliers_can_be_refined():
    x = rows(900, 700)
    result = segment(x, model=find_outliers(x, k=2).model, name={1: "east"})
    assert (result.sizes, result.model.names[1]) == ([900, 700], "east")
