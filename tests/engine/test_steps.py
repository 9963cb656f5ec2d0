"""The kernels against the NumPy step, and the NumPy step against brute force."""

import numpy as np
import pytest
from support import blobs, squared_distances

from vqtools.engine.kernel_step import KernelStep
from vqtools.engine.kernels.layout import ELEMENTS
from vqtools.engine.lloyd import begin, error_of
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Rows
from vqtools.engine.step import Step
from vqtools.errors import InputError
from vqtools.native.target import current_target

kernels = pytest.mark.parametrize("quantized", [False, True], ids=["float32", "int8"])


def hard_case(seed):
    """Odd shapes, and data that is awkward for low precision."""
    rng = np.random.default_rng(seed)
    count, k = rng.integers(1, 400), rng.integers(1, 150)
    columns = rng.choice([1, 2, 3, 5, 8, 17, 64, 131, 700])
    x = rng.normal(size=(count + k, columns))
    x = [
        x,
        x * 0.01 + 1e6,
        x * 1e-30,
        x * 1e60,
        np.sign(x),  # Every value rounds the same way, and ties abound.
        x * 10.0 ** rng.integers(-4, 5, columns),
        x * 10.0 ** rng.integers(-4, 25, (len(x), 1)),
        x * 1e-3 + 1e4 * rng.integers(2, size=(len(x), 1)),
        np.outer(x[:, 0], np.ones(columns)) + 1e-3 * x,  # Dot products at their largest.
    ][seed % 9]
    return x[:count], x[count:]


@pytest.mark.parametrize("seed", range(9))
def test_numpy_step_matches_brute_force(seed):
    x, centroids = hard_case(seed)
    labels, distances = Step(Rows.of(x)).nearest(centroids)
    squared = squared_distances(x, centroids)
    np.testing.assert_allclose(distances, squared.min(axis=1), rtol=1e-12)
    np.testing.assert_allclose(squared[np.arange(len(x)), labels], distances, rtol=1e-12)


@kernels
@pytest.mark.parametrize("seed", range(90))
def test_kernels_find_the_same_nearest_centroid(seed, quantized):
    x, centroids = hard_case(seed)
    rows = Rows.of(x)
    expected_labels, expected = Step(rows).nearest(centroids)
    step = KernelStep(rows, quantized)
    for _ in ("packed on the way", "kept packed"):
        labels, distances = step.nearest(centroids)
        np.testing.assert_allclose(distances, expected, rtol=1e-12)
        if seed % 9 != 6:  # Beside a row of 1e24, small centroids tie even in float64.
            np.testing.assert_array_equal(labels, expected_labels)


@kernels
def test_fast_scores_rule_out_nearly_every_centroid(quantized):
    """Right labels alone would not show a kernel that falls back on float64 for everything."""
    x = np.random.default_rng(0).normal(size=(2000, 96))
    step, labels = KernelStep(Rows.of(x), quantized), np.empty(2000, np.int32)
    centroids, nothing = x[:200] / 2, np.empty(0)
    prepared = step._prepare(centroids, exact=True)
    measured = step._search_chunk(0, 2000, prepared, labels, nothing.astype("f4"), nothing)
    assert measured < 2000 * (3 if quantized else 0.05)
    quick = np.empty_like(labels)
    step.search(centroids, labels=quick, exact=False)
    assert (quick == labels).mean() > 0.97


@kernels
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("columns", [3, 38])
def test_kernels_keep_the_same_tally(quantized, metric, columns):
    rng = np.random.default_rng(1)
    x, weights = rng.normal(1, 1, (701, columns)), rng.integers(0, 4, 701)
    rows = Rows.of(x, weights, metric)
    outcomes = []
    for step in (Step(rows), KernelStep(rows, quantized)):
        state, errors = begin(step, rows.read(slice(9))), np.empty(6)
        step.iterate(state, True, 0.0, 1.5, errors)
        true_error = (
            ((rows.read(slice(None)) - state.centroids[state.labels, :columns]) ** 2).sum(1)
            * weights
        ).sum()
        assert error_of(state) == pytest.approx(true_error, rel=1e-11)
        outcomes.append((state.labels, state.centroids, state.tally, errors))
    for expected, found in zip(*outcomes, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@kernels
def test_kernels_estimate_gains_gaps_and_distances(quantized):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(900, 40))
    rows, outcomes = Rows.of(x, rng.random(900)), []
    for step in (Step(rows), KernelStep(rows, quantized)):
        gaps, distances = np.empty(900, np.float32), np.full(900, np.inf)
        step.search(x[:5], gaps=gaps, distances=distances, exact=False)
        outcomes.append((gaps / rows.scale**2, distances, step.gains(x[5:16], distances)))
    for expected, found in zip(*outcomes, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.02 * expected.max())


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("columns", [3, 37])
def test_every_type_and_layout_is_read_in_place(element, columns):
    rng, dtype = np.random.default_rng(3), np.dtype(element)
    if dtype.kind in "iu":
        x = rng.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, (140, columns), dtype, endpoint=True
        )
    else:
        x = (
            (rng.normal(size=(140, columns)) * 10.0 ** rng.integers(-7, 4, (140, 1)))
            .clip(0 if dtype.kind == "b" else None, 6e4)
            .astype(dtype)
        )
    unaligned = np.frombuffer(b"\0" + x.tobytes(), dtype, offset=1).reshape(x.shape)
    for view in (x, np.asfortranarray(x), x[::-2], x[:, ::-1], x[:, ::2], unaligned):
        centroids = view[:7].astype(float)
        _, distances = KernelStep(Rows.of(view)).nearest(centroids)
        np.testing.assert_allclose(distances, squared_distances(view, centroids).min(1), rtol=1e-12)


@kernels
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("fault", [np.nan, np.inf, -np.inf])
def test_kernels_notice_a_bad_value(quantized, dtype, fault):
    x = np.random.default_rng(4).normal(size=(300, 30)).astype(dtype)
    x[211, 29] = fault
    with pytest.raises(InputError, match="row 211, column 29"):
        KernelStep(Rows.of(x), quantized).search(
            x[:3].astype(float), labels=np.empty(300, np.int32), exact=False
        )


def test_the_route_follows_the_input():
    def route(x, k):
        step = step_for(Rows.of(x), k)
        step.adapt(x[:k])
        return getattr(step, "quantized", "numpy")

    spread_out = np.random.default_rng(5).normal(size=(3000, 64))
    assert route(spread_out[:100, :4], 8) == "numpy"
    assert route(spread_out[:, :4], 64) is False
    assert route(spread_out, 64) is (current_target().byte_dot is not None)
    assert route(blobs(3000, 64, 2, spread=0.01)[0], 64) is False  # Too fine for bytes.
