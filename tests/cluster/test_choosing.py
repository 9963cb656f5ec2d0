"""Choosing k, and the diagnosis."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics
from support import PUBLIC_DATA, blobs, needs_public_data

from vqtools import segment


def kinds(data, **options):
    return {finding.kind for finding in segment(data, **options).findings}


@pytest.mark.parametrize(("k", "columns"), [(2, 2), (4, 3), (7, 20), (12, 5)])
def test_clean_groups_are_found_and_raise_no_finding(k, columns):
    x, truth = blobs(2000, columns, k, seed=k)
    result = segment(x)
    assert (result.k, result.findings) == (k, [])
    assert metrics.adjusted_rand_score(truth, result.cluster) == 1
    assert result.sizes == sorted(np.bincount(truth), reverse=True)
    assert kinds(x, k=k) == set()


@needs_public_data
@pytest.mark.parametrize(("name", "k"), [("a1", 20), ("s3", 15), ("unbalance", 8)])
def test_the_true_k_of_public_sets(name, k):
    assert segment(PUBLIC_DATA / "clusters" / f"{name}.data", k_range="2:42").k == k


@pytest.mark.parametrize("columns", [2, 10])
@pytest.mark.parametrize("kind", ["random", "standard_normal"])
def test_noise_has_no_structure(kind, columns):
    x = getattr(np.random.default_rng(0), kind)((1500, columns))
    result = segment(x)
    assert (result.k, result.structure) == (1, False)
    assert "no structure" in kinds(x, k=4)


def test_the_table_of_k_is_scikit_learns():
    x = blobs(900, 3, 4, spread=6)[0]
    result = segment(x, scale="none", k_range=(3, 5))
    trial = next(trial for trial in result.trials if trial.k == result.k)
    assert [each.k for each in result.trials] == [3, 4, 5]
    assert trial.inertia == pytest.approx((result.distance**2).sum(), rel=1e-3)
    assert trial.calinski_harabasz == pytest.approx(
        metrics.calinski_harabasz_score(x, result.cluster), rel=1e-3
    )
    each = metrics.silhouette_samples(x, result.cluster)
    assert result.quality.silhouette == pytest.approx(each.mean(), rel=1e-4)
    assert result.quality.negative_silhouette == (each < 0).mean()


def test_the_classic_failure_is_avoided_or_named():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"amount": rng.lognormal(7, 1, 10_000), "visits": rng.poisson(5, 10_000)})
    table.loc[:14, "amount"] = rng.uniform(3e5, 9e6, 15)
    result = segment(table)
    assert result.k > 1
    assert 100 < min(result.sizes) <= max(result.sizes) < 9000
    assert {"skew", "stray rows"} <= {finding.kind for finding in result.findings}
    found = {each.kind: each for each in segment(table, k=5, scale="none").findings}
    assert {"dominant column", "tiny clusters", "giant cluster"} <= found.keys()
    assert set(found["tiny clusters"].rows) <= set(range(15))


def test_other_findings():
    rng = np.random.default_rng(0)
    labels = pd.DataFrame({f"c{n}": rng.choice(list("abcd"), 600) for n in range(4)})
    assert "one-hot" in kinds(labels.assign(x=rng.normal(size=600)), k=4)
    assert {"weak separation", "unstable"} <= kinds(rng.normal(size=(1000, 8)), k=6)


@pytest.mark.parametrize("method", ["dbscan", "spectral"])
@pytest.mark.parametrize(
    "made",
    [
        datasets.make_circles(1000, noise=0.04, factor=0.4, random_state=0),
        datasets.make_moons(1000, noise=0.05, random_state=0),
    ],
    ids=["rings", "moons"],
)
def test_shapes_are_diagnosed_and_then_served(made, method):
    x, truth = made
    assert "shapes" in kinds(x, k=2)
    result = segment(x, method=method)
    assert metrics.adjusted_rand_score(truth, result.cluster) > 0.98
    assert (result.k, result.findings) == (2, [])


def test_spectral_cuts_a_graph_that_is_connected():
    x, truth = datasets.make_blobs(600, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    for k in (3, "auto"):
        assert metrics.adjusted_rand_score(truth, segment(x, k=k, method="spectral").cluster) > 0.9


@pytest.mark.parametrize("seed", range(24))
def test_any_small_table_gets_a_whole_answer(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([2, 3, 7, 20, 110]))
    makers = [
        lambda: rng.integers(3, size=count) * 1.5,
        lambda: rng.normal(size=count) * 10.0 ** rng.integers(-20, 20),
        lambda: np.where(rng.random(count) < 0.3, np.nan, rng.normal(size=count)),
        lambda: np.full(count, 3.5),
        lambda: rng.choice(["a", "b"], count),
    ]
    table = pd.DataFrame(
        {f"c{n}": makers[rng.integers(5 if n else 2)]() for n in range(rng.integers(1, 4))}
    )
    options = [{"k_range": "2:4"}, {"k": 2}, {"k": 2, "trim": 0.1}, {"k": 2, "metric": "cosine"}][
        seed % 4
    ]
    result = segment(table, **options)
    assert (sum(result.sizes), np.isfinite(result.distance).all()) == (count, True)
    np.testing.assert_array_equal(result.model.assign(table).cluster, result.cluster)
