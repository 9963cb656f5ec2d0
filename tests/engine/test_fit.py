import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.cluster import KMeans as ScikitKMeans
from sklearn.metrics import adjusted_rand_score
from support import (
    PUBLIC_DATA,
    assert_is_true_to,
    blobs,
    needs_public_data,
    squared_distances,
    unit,
)

from vqtools import InputError, MiniBatch, OptionError, kmeans, nearest_centroids

methods = pytest.mark.parametrize("method", ["lloyd", "minibatch", "two-level"])


def noise(count, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(count, columns))


@pytest.mark.parametrize("seed", range(120))
def test_any_small_problem_gets_a_true_answer(seed):
    rng = np.random.default_rng(seed)
    count, columns = int(rng.choice([1, 2, 9, 70, 600, 5000])), rng.choice([1, 2, 7, 40])
    x = [
        noise(count, columns, seed),
        rng.integers(1, 4, (count, columns)),
        rng.lognormal(0, 4, (count, columns)),
    ][rng.integers(3)]
    weights = [None, rng.random(count), np.r_[1, rng.integers(0, 3, count - 1)]][rng.integers(3)]
    metric, k = rng.choice(["euclidean", "cosine"]), int(rng.choice([1, 2, 5, 33, 300]))
    result = kmeans(
        x,
        k,
        weights=weights,
        metric=metric,
        drop_empty=True,
        seed=seed,
        method=rng.choice(["lloyd", "minibatch", "two-level"]),
        init=rng.choice(["k-means++", "random"]),
        max_iter=int(rng.choice([0, 1, 8, 60])),
    )
    seen = unit(x) if metric == "cosine" else x
    assert_is_true_to(result, seen, 1 if weights is None else weights)
    assert result.sizes.all()
    if metric == "euclidean":
        assert len(result.centroids) == min(
            k, len(np.unique(x if weights is None else x[weights > 0], axis=0))
        )


@pytest.mark.parametrize("shape", [(300, 4, 5), (4000, 30, 40), (40_000, 3, 16)])
@pytest.mark.parametrize("max_iter", [1, 7])
def test_given_centroids_follow_scikit_learn_step_for_step(shape, max_iter):
    count, columns, k = shape
    x = noise(count, columns)
    expected = ScikitKMeans(k, init=x[:k], n_init=1, max_iter=max_iter, tol=0).fit(x)
    result = kmeans(x, k, init=x[:k], max_iter=max_iter, tol=0)
    np.testing.assert_allclose(result.centroids, expected.cluster_centers_, atol=1e-10)
    np.testing.assert_array_equal(result.labels, expected.labels_)
    assert len(result.errors) == max_iter + 1


@pytest.mark.parametrize("shape", [(400, 5, 8), (30_000, 8, 24), (20_000, 48, 200)])
def test_inertia_matches_scikit_learn_and_never_rises(shape):
    count, columns, k = shape
    x = noise(count, columns) * np.linspace(2, 0.1, columns)
    result = kmeans(x, k)
    assert result.converged
    assert result.inertia <= 1.002 * ScikitKMeans(k, random_state=0).fit(x).inertia_
    assert (np.diff(result.errors) <= 1e-9 * result.inertia).all()
    assert result.errors[-1] == result.inertia


@methods
@pytest.mark.parametrize("shape", [(150_000, 3, 20), (20_000, 64, 300)])
def test_threads_change_no_bit(method, shape):
    x, k = noise(*shape[:2]).astype(np.float32), shape[2]
    first, *others = (kmeans(x, k, method=method, max_iter=40, threads=n) for n in (1, 2, 7))
    for other in others:
        assert other.centroids.tobytes() == first.centroids.tobytes()
        assert other.labels.tobytes() == first.labels.tobytes()
        assert other.errors.tobytes() == first.errors.tobytes()
    assert kmeans(x, k, method=method, max_iter=40, seed=1).inertia != first.inertia


@methods
@pytest.mark.parametrize("count", [300, 20_000])
@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1e-3), (1.7e9, 1), (0, 1e-40), (0, 1e100)])
def test_the_origin_and_unit_do_not_matter(method, count, offset, scale):
    x, truth = blobs(count, 3, 3)
    result = kmeans(x * scale + offset, 3, method=method)
    assert adjusted_rand_score(truth, result.labels) == 1
    assert result.inertia == pytest.approx(3 * count * scale**2, rel=0.2)


@pytest.mark.parametrize("count", [300, 2000, 60_000])
@pytest.mark.parametrize("far", [1e9, 1e15, 1e40])
def test_a_very_far_row_leaves_no_trace_in_the_cluster_it_passes_through(count, far):
    x = noise(count, 3)
    x[-1] = far
    for init in ("random", x[:8]):
        result = kmeans(x, 8, init=init, tol=1e-12)
        means = [x[result.labels == cluster].mean(axis=0) for cluster in range(8)]
        np.testing.assert_allclose(result.centroids, means, rtol=1e-9, atol=0.02)
        assert result.inertia < 1.5 * count
        assert (np.diff(result.errors) <= 1e-9 * result.errors[1:]).all()


def test_fine_structure_is_found_inside_distant_groups():
    x, truth = blobs(9000, 32, 20, spread=0.5)
    x = x * 1e-3 + 1e6 * (truth[:, None] % 2)
    assert adjusted_rand_score(truth, kmeans(x, 20).labels) == 1


def test_a_few_far_rows_among_many_get_their_own_cluster():
    x = noise(300_000, 2)
    x[[5, 150_001, 299_990]] += 1e4
    assert sorted(kmeans(x, 4).sizes)[0] == 3


@pytest.mark.parametrize("count", [200, 6000])
def test_weights_count_like_repeated_rows(count):
    x, weights = noise(count, 4), np.random.default_rng(1).integers(0, 4, count)
    weighted = kmeans(x, 6, init=x[:6], weights=weights)
    repeated = kmeans(x.repeat(weights, axis=0), 6, init=x[:6])
    np.testing.assert_allclose(weighted.centroids, repeated.centroids, atol=1e-10)
    assert weighted.inertia == pytest.approx(repeated.inertia)


@methods
def test_rows_of_no_weight_attract_no_centroid(method):
    x = np.r_[noise(6000, 2), noise(30_000, 2) + 100]
    assert np.abs(kmeans(x, 9, weights=x[:, 0] < 50, method=method).centroids).max() < 5


@pytest.mark.parametrize("count", [100, 3000])
def test_an_empty_cluster_moves_to_the_farthest_row(count):
    x = noise(count, 2)
    x[17] = 50
    result = kmeans(x, 2, init=[[0, 0], [-900, -900]])
    np.testing.assert_array_equal(result.centroids[1], x[17])


def test_relocation_escapes_what_lloyd_cannot():
    grid = np.indices((6, 6)).reshape(2, -1).T * 12
    x = grid.repeat(100, axis=0) + noise(3600, 2)
    assert kmeans(x, 36, init="random", relocate=False).inertia > 3 * 3600
    assert kmeans(x, 36, init="random").inertia < 2.1 * 3600


def test_more_starts_keep_the_best():
    x, options = blobs(1000, 2, 30)[0], {"init": "random", "relocate": False}
    one, best = (
        np.array([kmeans(x, 30, n_init=n, seed=seed, **options).inertia for seed in range(5)])
        for n in (1, 8)
    )
    assert (best <= one).all()
    assert best.mean() < 0.9 * one.mean()


def test_max_iter_and_tol_end_a_fit():
    x = noise(30_000, 10)
    capped, loose, usual = kmeans(x, 50, max_iter=2), kmeans(x, 50, tol=1e-2), kmeans(x, 50)
    assert (len(capped.errors), capped.converged) == (3, False)
    assert loose.converged
    assert len(loose.errors) < len(usual.errors)


@pytest.mark.parametrize("count", [200, 80_000])
def test_cosine_error_never_rises_on_diffuse_rows(count):
    result = kmeans(noise(count, 30), 3, metric="cosine")
    assert len(result.errors) > 3
    assert (np.diff(result.errors) <= 1e-9 * result.inertia).all()


@methods
def test_cosine_ignores_length(method):
    x, truth = blobs(5000, 16, 4)
    result = kmeans(
        x * np.random.default_rng(0).lognormal(0, 3, (5000, 1)),
        4,
        metric="cosine",
        method=method,
        n_init=3,
    )
    assert adjusted_rand_score(truth, result.labels) == 1
    np.testing.assert_allclose(np.linalg.norm(result.centroids, axis=1), 1)


@pytest.mark.parametrize(("method", "excess"), [("minibatch", 1.03), ("two-level", 1.07)])
def test_quick_methods_come_close(method, excess):
    x = noise(40_000, 24) * np.linspace(2, 0.1, 24)
    result = kmeans(x, 400, method=method)
    assert result.converged
    assert result.inertia < excess * kmeans(x, 400).inertia


def test_partial_fit_keeps_running_means():
    x, truth = blobs(6000, 5, 4)
    stream = MiniBatch(4)
    for batch in np.array_split(x, 12):
        stream.partial_fit(batch)
    means = np.array([x[truth == cluster].mean(axis=0) for cluster in range(4)])
    assert squared_distances(means, stream.centroids).min(axis=1).max() < 1e-20
    with pytest.raises(InputError, match="NaN"):
        stream.partial_fit(np.full((3, 5), np.nan))
    assert stream.won.sum() == 6000


@methods
@pytest.mark.parametrize("copies", [4, 4000])
@pytest.mark.parametrize("distinct", [1, 3])
def test_too_few_distinct_rows_warn(method, copies, distinct):
    x = np.tile(noise(distinct, 2), (copies, 1))
    with pytest.warns(UserWarning, match=f"only {distinct} distinct"):
        result = kmeans(x, 4, method=method)
    assert (result.inertia, result.centroids.shape) == (0, (4, 2))
    assert np.count_nonzero(result.sizes) == distinct


def test_too_few_directions_end_the_fit():
    x = noise(3, 4).repeat(3000, axis=0) * np.random.default_rng(0).lognormal(size=(9000, 1))
    result = kmeans(x, 10, metric="cosine", drop_empty=True)
    assert result.inertia < 1e-20
    assert result.converged


def test_one_row():
    assert kmeans([[3, 4]], 1).centroids.tolist() == [[3, 4]]
    with pytest.raises(InputError, match="2 clusters from 1 rows"):
        kmeans([[3, 4]], 2)


@methods
@pytest.mark.parametrize("count", [50, 3000, 100_000])
@pytest.mark.parametrize(
    ("fault", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, r"1e\+200")]
)
def test_bad_values_are_named(method, count, fault, cause):
    x = noise(count, 3)
    x[count - 7, 1] = fault
    with pytest.raises(InputError, match=f"row {count - 7}, column 1 is {cause}"):
        kmeans(x, 4, method=method)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.zeros(5), {}, InputError, "reshape"),
        (np.zeros((0, 3)), {}, InputError, "empty"),
        ([["a", "b"]], {}, InputError, "not real numbers"),
        ([[1, 2], [3]], {}, InputError, "not a table"),
        (np.eye(3) * 1j, {}, InputError, "complex"),
        (np.ma.masked_equal(np.eye(3), 1), {}, InputError, "row 0, column 0"),
        (np.eye(900, 3), {"metric": "cosine"}, InputError, "row 3 is all zeros"),
        (np.eye(3), {"weights": [1, -1, 1]}, InputError, "row 1 has weight -1"),
        (np.eye(3), {"weights": [1, 1]}, InputError, "3 rows"),
        (np.eye(3), {"weights": [0, 0, 0]}, InputError, "every weight"),
        (np.eye(3), {"init": np.eye(2)}, InputError, "3 columns"),
        (np.eye(3), {"init": np.eye(3)}, OptionError, "init has 3"),
        (np.eye(3), {"init": "best"}, OptionError, "init is"),
        (np.eye(3), {"n_init": 0}, OptionError, "n_init"),
        (np.eye(3), {"threads": 0}, OptionError, "threads"),
        (np.eye(3), {"metric": "l1"}, OptionError, "metric"),
    ],
)
def test_bad_input_is_explained(x, options, error, message):
    with pytest.raises(error, match=message):
        kmeans(x, 2, **options)


@pytest.mark.parametrize("dtype", ["f2", "i1"])
def test_a_mapped_input_is_never_copied(tmp_path, dtype):
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", dtype, (600_000, 128))
    x[:] = np.tile(blobs(6000, 128, 40)[0].clip(-127, 127).astype(dtype), (100, 1))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    result = kmeans(x, 40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # A float32 copy is 307 MB, and an n × k matrix 96 MB.
    np.testing.assert_array_equal(
        result.labels[:500], squared_distances(x[:500], result.centroids).argmin(axis=1)
    )


def test_inputs_are_untouched():
    x, start, weights = noise(3000, 4), noise(5, 4, seed=1), np.ones(3000)
    copies = [array.copy() for array in (x, start, weights)]
    kmeans(x, 5, init=start, weights=weights)
    nearest_centroids(x, start, metric="cosine")
    for array, copy in zip((x, start, weights), copies, strict=True):
        np.testing.assert_array_equal(array, copy)


def inertia_of(seed):
    return kmeans(noise(40_000, 8), 16, seed=seed).inertia


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_run_side_by_side_and_after_a_fork():
    expected = [inertia_of(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(inertia_of, range(4))) == expected
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        answer = context.Queue()
        child = context.Process(target=lambda: answer.put(inertia_of(0)))
        child.start()
        assert answer.get(timeout=60) == expected[0]
        child.join()


@needs_public_data
@pytest.mark.parametrize("name", ["s1", "s3", "a1", "a3", "unbalance", "birch1"])
def test_one_default_fit_finds_every_true_cluster(name):
    x = np.loadtxt(PUBLIC_DATA / "clusters" / f"{name}.data")
    truth = np.loadtxt(PUBLIC_DATA / "clusters" / f"{name}.labels0")
    centres = np.array([x[truth == label].mean(axis=0) for label in np.unique(truth)])
    for seed in range(30):
        squared = squared_distances(centres, kmeans(x, len(centres), seed=seed).centroids)
        assert len(set(squared.argmin(axis=0))) == len(set(squared.argmin(axis=1))) == len(centres)
