import numpy as np
import pandas as pd
import pytest
from support import blobs, squared_distances

from vqtools import InputError, OptionError, find_outliers


def test_the_score_is_the_distance_and_the_threshold_its_percentile():
    x = blobs(3000, 5, 4)[0]
    result = find_outliers(x, percentile=95, scale="none")
    squared = squared_distances(x, result.model.centroids)
    np.testing.assert_allclose(result.score**2, squared.min(axis=1))
    np.testing.assert_array_equal(result.cluster, squared.argmin(axis=1))
    np.testing.assert_array_equal(result.outlier, result.score > np.percentile(result.score, 95))
    assert result.flagged == 150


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


def test_an_absurd_value_does_not_mask_its_column():
    x = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 100, 1]
    x[[5, 6], 0] = 1e30, 12
    assert np.argsort(find_outliers(x).score)[-2:].tolist() == [6, 5]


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


def test_a_reference_flags_about_one_percent_of_clean_rows():
    rng = np.random.default_rng(0)
    shares = [
        find_outliers(rng.normal(size=(2000, 20)), reference=rng.normal(size=(300, 20))).flagged
        / 2000
        for _ in range(40)
    ]
    assert 0.005 < np.mean(shares) < 0.018


def test_a_score_does_not_depend_on_its_batch():
    reference, new = np.split(blobs(2000, 3, 3)[0] * [1, 100, 1], 2)
    whole, part = (find_outliers(rows, reference=reference) for rows in (new, new[:3]))
    np.testing.assert_allclose(part.score, whole.score[:3], rtol=1e-12)


def test_constant_data_flags_nothing():
    assert find_outliers(np.full((700, 3), 0.1)).flagged == 0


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
