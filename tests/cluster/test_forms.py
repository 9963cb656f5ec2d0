"""Profiles, validation, and the ways to cluster."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from sklearn import metrics
from sklearn.decomposition import PCA
from support import blobs, unit

from vqtools import InputError, OptionError, check_drift, find_outliers, load_model, segment


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 1500, p=[0.5, 0.3, 0.2])
    life = rng.exponential(10 + 2 * kind)
    return pd.DataFrame(
        {
            "income": rng.normal(np.array([30e3, 90e3, 90e3])[kind], 4e3).round(),
            "spending": rng.normal(np.array([50, 15, 85])[kind], 4).round(),
            "age": np.where(rng.random(1500) < 0.1, np.nan, rng.normal(40 + kind, 9)),
            "plan": np.where(rng.random(1500) < 0.7, np.array(list("abc"))[kind], "a"),
            "months": life.clip(max=20).round(),
            "left": np.where(life < 20, "yes", "no"),
        }
    )


def test_profiles_are_in_the_users_units(customers):
    result = segment(
        customers, k=3, columns=["income", "spending", "age"], log="spending", weight={"age": 0.1}
    )
    for profile in result.profiles:
        for name, cells in customers[result.cluster == profile.cluster].iloc[:, :3].items():
            expected = cells.describe()[["mean", "std", "25%", "50%", "75%"]]
            np.testing.assert_allclose(list(profile.columns[name].values()), expected)


def test_names_say_what_sets_a_cluster_apart_and_a_model_keeps_the_users(customers, tmp_path):
    table, path = customers[["income", "spending"]], tmp_path / "model"
    result = segment(table, name={2: "Best"}, save_model=path)
    assert result.names == ["low income", "low spending, high income", "Best"]
    assert load_model(path).names == result.names
    assert [shift.description for shift in check_drift(path, table).clusters] == result.names
    np.testing.assert_array_equal(find_outliers(table, model=path).cluster, result.cluster)
    np.testing.assert_array_equal(segment(table, seed=5).cluster, result.cluster)


def test_validation_is_scipys(customers):
    result = segment(customers, k=2, validate=["AGE", "plan", "months,left"])
    anova, chi, survival = result.validation
    assert [column.name for column in result.features.columns] == ["income", "spending"]
    groups = [customers[result.cluster == n] for n in range(2)]
    assert anova["p_value"] == pytest.approx(
        stats.f_oneway(*(g.age.dropna() for g in groups)).pvalue
    )
    table = pd.crosstab(result.cluster, customers.plan)
    assert chi["statistic"] == pytest.approx(stats.chi2_contingency(table).statistic)
    assert chi["ari"] == pytest.approx(metrics.adjusted_rand_score(customers.plan, result.cluster))
    lives = [stats.CensoredData.right_censored(g.months, g.left == "no") for g in groups]
    assert survival["p_value"] == pytest.approx(stats.logrank(*lives).pvalue)
    curve = survival["curves"][0]
    assert curve["survival"][5] == pytest.approx((groups[0].months > curve["times"][5]).mean())


@pytest.mark.parametrize(
    "centres", [[(10, 180), (10, 170), (-40, -5)], [(90, 0), (75, 0), (75, 180)]]
)
def test_places_across_the_meridian_and_at_a_pole(centres):
    rng = np.random.default_rng(0)
    truth, (up, around) = rng.integers(3, size=900), np.radians(centres).T
    middles = np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    x, y, z = unit(middles[truth] + rng.normal(0, 0.005, (900, 3))).T
    table = pd.DataFrame({"lon": np.degrees(np.arctan2(y, x)), "lat": np.degrees(np.arcsin(z))})
    result = segment(table, geo="lat,lon")
    assert metrics.adjusted_rand_score(truth, result.cluster) == 1
    places = np.radians([[p.place["latitude"], p.place["longitude"]] for p in result.profiles])
    angles = metrics.pairwise.haversine_distances(np.radians(table[["lat", "lon"]]), places)
    np.testing.assert_allclose(result.distance, 6371.0088 * angles.min(axis=1), rtol=1e-5)
    np.testing.assert_allclose(result.model.assign(table).distance, result.distance)
    with pytest.raises(InputError, match="latitude first"):
        segment(table, geo="lon,lat")


def test_cosine_goes_by_direction():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=900)
    x = (np.eye(5)[truth] + rng.normal(0, 0.05, (900, 5))) * rng.lognormal(0, 2, (900, 1))
    result = segment(x, metric="cosine")
    assert metrics.adjusted_rand_score(truth, result.cluster) == 1
    expected = metrics.pairwise.cosine_distances(x, result.model.centroids).min(axis=1)
    np.testing.assert_allclose(result.distance, expected, atol=1e-6)


def test_texts_are_named_by_their_top_terms():
    rng = np.random.default_rng(0)
    topics = [
        ["refund", "invoice", "charged"],
        ["password", "login", "locked"],
        ["快递延迟", "包裹丢失"],
    ]
    texts = [f"my {' '.join(rng.choice(topics[n % 3], 3))} today" for n in range(300)]
    result = segment(pd.DataFrame({"body": [*texts, ""]}), text="body", k=3)
    for number, words in enumerate(topics):
        terms = result.profiles[result.cluster[number]].terms[:2]
        assert all(any(term in word for word in words) for term in terms)


def test_pca_measures_in_components_and_profiles_in_columns():
    x = blobs(800, 8, 3)[0]
    result, peer = segment(x, k=3, pca=2, scale="none"), PCA(2).fit(x)
    reduced = peer.transform(x)
    means = np.array([reduced[result.cluster == n].mean(axis=0) for n in range(3)])
    np.testing.assert_allclose(
        result.distance, np.linalg.norm(reduced - means[result.cluster], axis=1)
    )
    assert result.profiles[1].columns["column 7"]["mean"] == pytest.approx(
        x[result.cluster == 1, 7].mean()
    )
    np.testing.assert_array_equal(result.model.assign(x).cluster, result.cluster)


@pytest.mark.parametrize("method", ["kmeans", "medians"])
@pytest.mark.parametrize(
    ("k", "size", "least"), [(5, "15%", 300), (3, 0.05, 100), (4, 500, 500), ("auto", 150, 150)]
)
def test_a_least_size_is_really_met(k, size, least, method):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 20, (5, 3))[rng.choice(5, 2000, p=[0.7, 0.2, 0.05, 0.04, 0.01])] + rng.normal(
        size=(2000, 3)
    )
    x[:3] *= 100
    result = segment(x, k=k, min_size=size, method=method)
    assert min(np.bincount(result.cluster)) >= least
    assert k in ("auto", result.k)
    assert (result.model.assign(x).cluster != result.cluster).mean() <= 0.02 * (least == 500)


def test_a_least_size_is_met_by_identical_rows_too():
    assert min(segment(np.repeat([0.0, 1, 5], [90, 6, 4]), k=3, min_size=20).sizes) >= 20


@pytest.mark.parametrize("options", [{"trim": "4%"}, {"method": "medians"}])
def test_outliers_are_resisted(options):
    x, truth = blobs(2000, 2, 4, seed=3)
    x[:60] = np.random.default_rng(0).normal(0, 700, (60, 2))
    for chosen, is_right in (({}, False), (options, True)):
        result = segment(x, k=4, scale="none", **chosen)
        assert (metrics.adjusted_rand_score(truth[60:], result.cluster[60:]) > 0.99) == is_right
    if result.trimmed is None:
        own = x[result.cluster == 0]
        median = minimize(lambda c: np.linalg.norm(own - c, axis=1).sum(), own.mean(axis=0)).x
        np.testing.assert_allclose(result.model.centroids[0], median, atol=0.01)
    else:
        assert (result.trimmed.sum(), result.trimmed[:60].all()) == (80, True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": "many"}, OptionError, "auto"),
        ({"k_range": "9:3"}, OptionError, "upwards"),
        ({"k": 4, "min_size": 30}, InputError, "100 rows cannot make 4 clusters of 30"),
        ({"k": 101}, InputError, "cannot make 101"),
        ({"method": "dbscan", "save_model": "x"}, OptionError, "no centroids"),
        ({"method": "dbscan", "eps": 1e-9}, InputError, "every row is noise"),
        ({"split": 0}, OptionError, "refine a model"),
        ({"k": 2, "name": {2: "x"}}, OptionError, "no cluster 2"),
        ({"pca": 4}, OptionError, "from 1 to 3"),
    ],
)
def test_bad_options_are_explained(options, error, message):
    with pytest.raises(error, match=message):
        segment(blobs(100, 3, 2)[0], **options)


def test_size_limits_are_refused_before_the_work():
    with pytest.raises(InputError, match="up to 20,000 rows"):
        segment(blobs(20_001, 2, 2)[0], method="spectral")
    with pytest.raises(InputError, match="200 million pairs"):
        segment(blobs(30_000, 2, 2)[0], method="dbscan", eps=1000)
