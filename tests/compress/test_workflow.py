"""Compress, search and decompress, against brute force and faiss."""

import faiss
import numpy as np
import pytest
from support import unit

import vqtools
from vqtools.compress.budget import Shape, shape_for
from vqtools.native.faiss_library import one_thread


def topics(count, columns, seed=0):
    """Like embeddings: a few of many topics in each row, a falling spectrum, and a mean."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(200, columns)) / np.arange(1, columns + 1) ** 0.4
    rows = sum(directions[rng.integers(200, size=count)] * weight for weight in (1, 0.7, 0.5))
    rows += rng.normal(0.1, 0.1, rows.shape)
    return (rows @ np.linalg.qr(rng.normal(size=(columns, columns)))[0]).astype(np.float32)


def distances(x, queries, metric="euclidean"):
    x, queries = np.asarray(x, float), np.asarray(queries, float)
    if metric != "euclidean":
        return 1 - unit(queries) @ unit(x).T if metric == "cosine" else -queries @ x.T
    x, queries = x - np.median(x, axis=0), queries - np.median(x, axis=0)
    return np.sqrt(((x**2).sum(1) - 2 * queries @ x.T + (queries**2).sum(1)[:, None]).clip(0))


def recall(exact, found):
    return (np.take_along_axis(exact, found, 1) <= np.sort(exact)[:, 9:10] + 1e-9).mean()


@pytest.mark.parametrize("lists", [0, 16])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
@pytest.mark.parametrize(("columns", "subspaces"), [(50, 12), (150, 5)], ids=["corrected", "cut"])
def test_what_is_reported_is_what_faiss_gives(metric, lists, columns, subspaces, tmp_path):
    queries, x = np.split(topics(3300, columns), [300])
    size, path = subspaces + 8 * bool(lists), tmp_path / "x.faiss"
    result = vqtools.compress_vectors(x, size, metric=metric, lists=lists, output=path)
    assert (result.bytes_per_vector, result.file_bytes) == (size, path.stat().st_size)
    index, exact = faiss.read_index(str(path)), distances(x, queries, metric)
    found = index.search(queries, 10)[1]
    assert result.recall == pytest.approx(recall(exact, found), abs=0.04)

    restored = vqtools.decompress_vectors(path).vectors
    np.testing.assert_allclose(restored, index.reconstruct_n(0, len(x)), atol=1e-5)
    originals = unit(x) if metric == "cosine" else x
    assert result.error == pytest.approx(np.square(restored - originals).sum(1).mean(), rel=1e-3)
    assert result.relative_error < 0.4

    hits = vqtools.search_index(path, queries)
    assert (hits.neighbor == found).mean() > 0.99
    if metric == "cosine":
        expected = distances(restored, unit(queries)) ** 2 / 2
    else:
        expected = distances(restored, queries, metric)
    expected, true = (np.take_along_axis(a, hits.neighbor, 1) for a in (expected, exact))
    if subspaces < 12:
        np.testing.assert_allclose(hits.distance, expected, atol=1e-4)
    else:
        assert np.abs(hits.distance - true).mean() < 1.2 * np.abs(expected - true).mean()

    hits = vqtools.search_index(result, queries, rerank=x)
    assert min(recall(exact, hits.neighbor), result.recall_reranked) > 0.99
    np.testing.assert_allclose(
        hits.distance, np.take_along_axis(exact, hits.neighbor, 1), atol=1e-9
    )
    assert (np.diff(hits.distance) >= 0).all()


def test_it_finds_more_than_faiss_opq():
    queries, x = np.split(unit(topics(5000, 128)).astype(np.float32), [1000])
    peer, exact = faiss.index_factory(128, "OPQ12_132,PQ12np"), distances(x, queries)
    faiss.downcast_VectorTransform(peer.chain.at(0)).niter = 10
    with one_thread():
        peer.train(x)
        peer.add(x)
    ours = vqtools.compress_vectors(x, 12).index
    own, theirs = (recall(exact, index.search(queries, 10)[1]) for index in (ours, peer))
    assert own > theirs + 0.02


@pytest.mark.parametrize("metric", ["euclidean", "ip"])
def test_the_correction_ranks_better_than_the_decompressed_vectors(metric):
    queries, x = np.split(unit(topics(4000, 128)), [1000])
    result, exact = vqtools.compress_vectors(x, 12, metric=metric), distances(x, queries, metric)
    plain = distances(vqtools.decompress_vectors(result), queries, metric).argsort()[:, :10]
    assert recall(exact, vqtools.search_index(result, queries).neighbor) > recall(exact, plain)


def test_short_codes_get_a_rotation_that_follows_the_data(monkeypatch):
    """Each of four hidden subspaces holds 16 points. The covariance cannot show them."""
    rng = np.random.default_rng(0)
    corners = np.vstack([np.eye(8), -np.eye(8)])
    x = np.hstack([corners[rng.integers(16, size=6000)] for _ in range(4)])
    x = x @ np.linalg.qr(rng.normal(size=(32, 32)))[0]
    refined = vqtools.compress_vectors(x, 2).error
    monkeypatch.setattr("vqtools.compress.rotation._MOST_REFINED", 0)
    assert refined < 0.9 * vqtools.compress_vectors(x, 2).error


@pytest.mark.parametrize(
    ("columns", "size"), [(1, 1), (2, 48), (3, 2), (7, 5), (33, 1), (33, 13), (33, 32), (1100, 3)]
)
def test_any_dimension_goes_with_any_budget(columns, size):
    x = topics(400, columns)
    result = vqtools.compress_vectors(x, size)
    assert result.bytes_per_vector == result.index.sa_code_size() == min(size, columns)
    error = np.square(np.asarray(vqtools.decompress_vectors(result)) - x).sum(axis=1).mean()
    assert error == pytest.approx(result.error, rel=0.01, abs=1e-6)
    assert error < 0.7 * x.var(axis=0).sum()


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 1000,
        lambda x: x * 1e9,
        lambda x: x * 1e-9,
        lambda x: (x * 30).astype(np.int16),
        lambda x: np.asfortranarray(x, np.float16),
        lambda x: np.vstack([x[:3] * 1e6, x[3:]]),
        lambda x: np.hstack([x, np.ones((len(x), 9))]),
    ],
    ids=["shifted", "large", "small", "whole", "half", "wild rows", "constant columns"],
)
def test_how_the_values_are_held_changes_little(change):
    x = topics(2000, 32)
    usual = vqtools.compress_vectors(x, 8).recall
    assert vqtools.compress_vectors(change(x), 8).recall == pytest.approx(usual, abs=0.04)


@pytest.mark.parametrize("distinct", [1, 20])
def test_copies_are_kept_exactly_and_tie(distinct):
    x = topics(distinct, 24)[np.arange(1000) % distinct]
    result = vqtools.compress_vectors(x, 4)
    assert result.recall == result.recall_reranked == 1
    np.testing.assert_allclose(vqtools.decompress_vectors(result), x, atol=1e-4)


def test_threads_change_no_bit():
    x = topics(9000, 40)
    one, two = (vqtools.compress_vectors(x, 4, threads=n).index for n in (1, 2))
    assert faiss.serialize_index(one).tobytes() == faiss.serialize_index(two).tobytes()


def test_other_budgets():
    queries, x = np.split(topics(2500, 64), [500])
    assert vqtools.compress_vectors(x).bytes_per_vector == 8
    assert vqtools.compress_vectors(x, ratio=20).bytes_per_vector == 12
    result = vqtools.compress_vectors(x, recall=0.85)
    assert recall(distances(x, queries), result.index.search(queries, 10)[1]) >= 0.85
    assert vqtools.compress_vectors(x, result.bytes_per_vector * 2 // 3).recall < 0.85
    with pytest.raises(vqtools.InputError, match="out of reach"):
        vqtools.compress_vectors(x[:, :2], recall=0.9999)


def test_large_sets_get_lists_within_the_budget():
    assert shape_for(48, 10**6, 384, None) == Shape(47, 0, True)
    assert shape_for(48, 4 * 10**6, 384, None) == Shape(39, 2048, True)
    assert shape_for(16, 4 * 10**6, 384, None) == Shape(15, 0, True)
    assert shape_for(16, 10**8, 384, None) == Shape(8, 4096)


def test_a_search_never_comes_back_short():
    x = topics(600, 16)
    result = vqtools.compress_vectors(x, 12, lists=64)
    for options in ({"probe": 1}, {"rerank": x}):
        hits = vqtools.search_index(result, x[0], top=9999, **options)
        assert sorted(hits.neighbor[0]) == list(range(600))


def test_an_index_made_by_faiss_can_be_searched():
    x, index = topics(300, 8), faiss.IndexFlatIP(8)
    index.add(x)
    hits = vqtools.search_index(index, x[:5], top=3)
    assert (hits.neighbor == distances(x, x[:5], "ip").argsort()[:, :3]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bytes": 0}, "1 or more"),
        ({"bytes": 4, "ratio": 8}, "just one"),
        ({"ratio": 500}, "under a byte"),
        ({"recall": 1}, "below 1"),
        ({"bytes": 8, "lists": 4}, "leaves nothing"),
        ({"bytes": 12, "lists": 200}, "too many"),
        ({"metric": "manhattan"}, "euclidean, cosine or ip"),
        ({"text": "title"}, "needs an encoder"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(vqtools.OptionError, match=message):
        vqtools.compress_vectors(topics(300, 16), **options)


@pytest.mark.parametrize(
    ("value", "metric", "message"),
    [
        (np.nan, "euclidean", "row 777, column 0 is NaN"),
        (1e30, "ip", "row 777 holds 1e\\+30"),
        (0, "cosine", "row 777 is all zeros"),
    ],
)
def test_a_bad_row_is_named(value, metric, message):
    x = topics(1000, 16)
    x[777] = value
    with pytest.raises(vqtools.InputError, match=message):
        vqtools.compress_vectors(x, 4, metric=metric)
