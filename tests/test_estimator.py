import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import blobs, squared_distances

from vqtools import KMeans, kmeans

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating and shuffling rows changes the random seeding, as in scikit-learn's KMeans. "
        "From given centroids, weights do equal repeats: see test_fit.py."
    )
}


@pytest.mark.filterwarnings("ignore:There are only")
@parametrize_with_checks([KMeans()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    x, truth = blobs(2000, 4, 5)
    x[:, 0] *= 1e6
    pipeline = make_pipeline(StandardScaler(), KMeans(5)).fit(x[:1500])
    assert adjusted_rand_score(truth[1500:], pipeline.predict(x[1500:])) == 1


def test_it_is_kmeans():
    x = np.random.default_rng(0).normal(size=(900, 3))
    fitted, result = KMeans(6, random_state=3).fit(x), kmeans(x, 6, seed=3)
    np.testing.assert_array_equal(fitted.cluster_centers_, result.centroids)
    np.testing.assert_array_equal(fitted.predict(x), result.labels)
    np.testing.assert_allclose(fitted.transform(x) ** 2, squared_distances(x, result.centroids))
    assert -fitted.score(x) == fitted.inertia_ == result.inertia


def test_partial_fit_continues_a_fit():
    fitted = (
        KMeans(2).fit([[0], [2], [100]]).partial_fit([[7]]).partial_fit([[104]], sample_weight=[3])
    )
    assert sorted(fitted.cluster_centers_.ravel()) == [3, 103]
