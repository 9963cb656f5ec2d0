import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from support import PUBLIC_DATA, blobs, needs_public_data, squared_distances, unit

from vqtools import InputError, OptionError, find_outliers


def test_the_plain_score_is_the_distance_and_the_threshold_its_percentile():
    x = blobs(3000, 5, 4)[0]
    result = find_outliers(x, percentile=95, scale="none", method="plain", k=4)
    squared = squared_distances(x, result.model.centroids)
    np.testing.assert_allclose(result.score**2, squared.min(axis=1))
    np.testing.assert_array_equal(result.cluster, squared.argmin(axis=1))
    np.testing.assert_array_equal(result.outlier, result.score > np.percentile(result.score, 95))
    assert result.flagged == 150
    assert (result.score**2).sum() == pytest.approx(KMeans(4, random_state=0).fit(x).inertia_)


def three_groups(seed, columns):
    """Groups 0 to 2 are legitimate, 3 is scattered outliers, and 4 is a tight clump."""
    rng = np.random.default_rng(seed)
    centres = np.zeros((3, columns))
    centres[[1, 2], [0, 1]] = rng.uniform(10, 30, 2)
    group = np.repeat(range(5), [3200, 600, 200, 20, 20])
    far = centres[rng.integers(3, size=500)] + unit(rng.normal(size=(500, columns))) * (
        columns**0.5 + 6
    )
    far = far[squared_distances(far, centres).min(axis=1) ** 0.5 > columns**0.5 + 5.9]
    usual = centres[group[:4000]] + rng.normal(size=(4000, columns))
    x = np.r_[usual, far[:20], far[20] + rng.normal(0, 0.05, (20, columns))]
    return x * 10 ** rng.uniform(-2, 3, columns), group


@pytest.mark.parametrize("columns", [2, 6, 20])
@pytest.mark.parametrize("seed", range(4))
def test_scattered_rows_and_a_clump_outrank_every_legitimate_group(seed, columns):
    x, group = three_groups(seed, columns)
    score = find_outliers(x, seed=seed).score
    assert score[group >= 3].min() > max(np.quantile(score[group == n], 0.99) for n in range(3))


def test_the_plain_method_lets_that_clump_hide():
    x, group = three_groups(0, 2)
    assert not find_outliers(x, method="plain", k=30).outlier[group == 4].any()


def test_a_small_legitimate_group_is_not_flagged_wholesale():
    x, group = three_groups(1, 6)
    assert find_outliers(x[group < 3]).outlier[group[group < 3] == 2].mean() < 0.1


def test_a_hole_and_a_broken_correlation_are_seen():
    rng = np.random.default_rng(0)
    ring = unit(rng.normal(size=(3000, 2))) + rng.normal(0, 0.03, (3000, 2))
    ring[7] = 0.5, 0.3
    twins = rng.normal(size=(3000, 8))
    twins[:, 1] = twins[:, 0] + twins[:, 1] / 10
    twins[7, :2] = 1.3, -1.3
    assert [find_outliers(x).score.argmax() for x in (ring, twins)] == [7, 7]


@needs_public_data
def test_labelled_anomalies_rank_higher_than_in_an_isolation_forest():
    ours, theirs = [], []
    for path in (PUBLIC_DATA / "outliers").glob("*.npz"):
        with np.load(path) as arrays:
            x, y = arrays["X"], arrays["y"].ravel()
        if len(x) < 20_000:
            ours.append(roc_auc_score(y, find_outliers(x).score))
            theirs.append(
                roc_auc_score(y, -IsolationForest(random_state=0).fit(x).score_samples(x))
            )
    assert np.mean(ours) > np.mean(theirs)


@pytest.mark.parametrize("count", [400, 50_000])
@pytest.mark.parametrize("seed", range(5))
def test_far_rows_do_not_hide_in_a_cluster_of_their_own(count, seed):
    x = blobs(count, 4, 3, seed)[0]
    planted = np.arange(0, count, 200)
    x[planted] = 300 + x[planted] / 100
    assert find_outliers(x, seed=seed).outlier[planted].all()


def test_a_column_in_small_units_still_counts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": rng.permutation(900),
            "amount": rng.normal(5e4, 1e4, 900),
            "rate": rng.normal(0.5, 0.01, 900),
        }
    )
    table.loc[77, "rate"] = 0.9
    for data, name in ((table, "rate"), (table.to_numpy()[:, 1:], "column 1")):
        result = find_outliers(data)
        assert result.score.argmax() == 77
        assert result.reason[77].startswith(f"{name} is 0.9 (usually 0.5")
        assert (result.outlier == [reason is not None for reason in result.reason]).all()
    assert find_outliers(table).model.features.left_out == {"id": "an id"}


@pytest.mark.parametrize("share_of_zeros", [0, 0.9, 0.99])
def test_absurd_values_do_not_mask_their_column(share_of_zeros):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3)) * [1, 100, 1]
    x[rng.random(4000) < share_of_zeros, 0] = 0
    x[:10, 0] = [*rng.uniform(1e6, 1e7, 7), 1e30, 1e100, 12]
    assert set(np.argsort(find_outliers(x).score)[-10:]) == set(range(10))


def test_embeddings_are_not_scaled():
    assert (
        find_outliers(np.random.default_rng(0).normal(size=(500, 64))).model.features.scale
        == "none"
    )


@pytest.mark.parametrize("scale", ["standard", "robust", "minmax", "l2", "none"])
def test_every_scale_finds_a_plain_outlier(scale):
    x = np.random.default_rng(0).normal([10, 20, 0], [1, 1, 0], (500, 3))
    x[9] = [-30, 20, 0]
    assert find_outliers(x, scale=scale).score.argmax() == 9


@pytest.mark.parametrize("method", ["robust", "plain"])
@pytest.mark.parametrize("shape", [np.positive, np.exp])
def test_a_small_reference_flags_about_one_percent_of_clean_rows(method, shape):
    samples = shape(np.random.default_rng(0).normal(size=(40, 2200, 12)))
    flags = [find_outliers(x[200:], reference=x[:200], method=method).outlier for x in samples]
    assert 0.005 < np.mean(flags) < 0.015


def test_a_score_depends_on_neither_its_batch_nor_the_threads():
    x = blobs(30_000, 7, 3)[0] * [1, 100, 1, 1, 1, 1, 1]
    table = pd.DataFrame(x).add_prefix("x").mask(np.random.default_rng(0).random(x.shape) < 0.05)
    reference, new = table[:5000], table[5000:]
    whole = find_outliers(new, reference=reference, threads=3)
    assert find_outliers(new, reference=reference, threads=1).threshold == whole.threshold
    for part in (slice(1), slice(1, 40), slice(None, None, -1)):
        np.testing.assert_array_equal(
            find_outliers(new[part], model=whole.model).score, whole.score[part]
        )


def test_identical_rows_score_alike():
    x = np.tile(blobs(333, 5, 3)[0], (30, 1))
    assert np.ptp(find_outliers(x).score.reshape(30, -1), axis=0).max() == 0


@pytest.mark.parametrize("method", ["robust", "plain"])
@pytest.mark.parametrize("count", [2, 700])
def test_constant_data_flags_nothing(count, method):
    x = np.full((count, 3), 0.1)
    for data in (x, pd.DataFrame(x).add_prefix("x").assign(kind="a")):
        assert find_outliers(data, method=method).flagged == 0


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gets_finite_scores_and_reasons(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([3, 5, 12, 30, 150]))
    makers = [
        lambda: rng.normal(size=count) * 10.0 ** rng.integers(-30, 30),
        lambda: rng.integers(2, size=count) * 7.5,
        lambda: np.where(rng.random(count) < 0.4, np.nan, rng.normal(size=count)),
        lambda: np.full(count, 3.5),
        lambda: rng.choice(["a", "b"], count),
    ]
    table = pd.DataFrame(
        {f"c{n}": makers[n and rng.integers(5)]() for n in range(rng.integers(1, 6))}
    )
    scale = rng.choice(["auto", "auto", "robust", "minmax", "l2", "none"])
    result = find_outliers(table, percentile=70, scale=str(scale), seed=seed)
    assert np.isfinite([*result.score, *result.model.scores]).all()
    assert all(result.reason[result.outlier])


def test_a_given_score_replaces_the_percentile():
    x = blobs(1000, 3, 2)[0]
    result = find_outliers(x, min_score=4)
    assert (result.threshold, result.percentile) == (4, None)
    np.testing.assert_array_equal(result.outlier, find_outliers(x).score > 4)


@pytest.mark.parametrize("columns", [1, 3, 20])
def test_outliers_stand_apart_and_a_tail_does_not(columns):
    samples = np.random.default_rng(0).normal(size=(10, 3000, columns))
    for shape in (np.positive, np.exp):
        assert sum(find_outliers(shape(x)).apart > 0 for x in samples) <= 2
    x, reference = samples[:2]
    assert find_outliers(x, reference=reference).apart <= 2
    x[:12, 0] = np.linspace(15, 25, 12)
    for given in (None, reference):
        assert 12 <= find_outliers(x, reference=given).apart <= 14


def test_bad_input_is_explained():
    x = blobs(5000, 3, 2)[0]
    with pytest.raises(InputError, match="too small for the percentile"):
        find_outliers(x, reference=x[:50])
    with pytest.raises(InputError, match="has 2 columns, but the reference has 3"):
        find_outliers(x[:, :2], reference=x)
    with pytest.raises(OptionError, match="percentile"):
        find_outliers(x, percentile=100)
    x[4321, 2] = np.nan
    for scale in ("none", "standard"):
        with pytest.raises(InputError, match=r"^the data: row 4321, column 2 is NaN"):
            find_outliers(x, scale=scale)
