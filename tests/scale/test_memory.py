"""Shards and a tight budget give what one array in memory gives."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import blobs, facts
from support import vqtools as command

import vqtools
from vqtools.engine import stack
from vqtools.engine.stack import Stack

JOBS = {
    "dedup": lambda x, **how: vqtools.find_duplicates(x, search="clusters", **how).duplicate_of,
    "outliers": lambda x, **how: vqtools.find_outliers(x, **how).score,
    "plain": lambda x, **how: vqtools.find_outliers(x, method="plain", **how).model.scores,
    "drift": lambda x, **how: vqtools.check_drift(x, split="random", **how).model.census.above,
    "cluster": lambda x, **how: vqtools.segment(x, k_range="2:4", **how).distance,
    "sized": lambda x, **how: vqtools.segment(x, k=3, min_size="33%", pca=3, **how).cluster,
    "compress": lambda x, **how: vqtools.compress_vectors(x, 24, **how).error,
}


@pytest.fixture(autouse=True)
def select_lazily(monkeypatch):
    """As in a set that is ten times as large."""
    monkeypatch.setattr(stack, "_MOST_COPIED", 3 << 20)


@pytest.mark.parametrize("job", JOBS)
def test_vectors_in_shards(job, shards, vectors):
    expected = JOBS[job](vectors)
    np.testing.assert_array_equal(JOBS[job](shards / "npy", memory="1MB"), expected)
    if job in ("dedup", "outliers"):
        np.testing.assert_array_equal(JOBS[job](shards / "vectors", memory="1MB"), expected)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("job", ["outliers", "drift", "cluster"])
def test_tables_in_shards(job, kind, shards, table):
    np.testing.assert_array_equal(JOBS[job](shards / kind, memory="1MB"), JOBS[job](table))


@pytest.mark.parametrize("name", ["x.csv", "x.csv.gz", "x.jsonl", "x.npz"])
def test_one_large_file_is_streamed(name, tmp_path, table, monkeypatch):
    monkeypatch.setattr("vqtools.data.textfile._BLOCK", 100_001)
    path = tmp_path / name
    if name == "x.npz":
        np.savez_compressed(path, x=table[["a", "c", "d"]].to_numpy())
    elif name == "x.jsonl":
        table.to_json(path, orient="records", lines=True, force_ascii=False)
    else:
        text = f"Readings\n{table.to_csv(index=False, sep=';')};;;;\n".encode("utf-16")
        path.write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    np.testing.assert_array_equal(JOBS["outliers"](path, memory="1MB"), JOBS["outliers"](path))


def test_a_bad_cell_is_placed_in_a_streamed_file(tmp_path, table, monkeypatch):
    monkeypatch.setattr("vqtools.data.textfile._BLOCK", 100_001)
    spoiled = table.astype({"c": object})
    spoiled.loc[29_000, "c"] = "12..5"
    spoiled.to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(vqtools.InputError, match='line 29002, column "c"'):
        vqtools.find_outliers(tmp_path / "x.csv", memory="1MB")


def test_scaled_rows_stay_out_of_memory(tmp_path):
    x = (blobs(200_000, 100, 4)[0] * np.geomspace(1, 999, 100)).astype("f4")
    for number, part in enumerate(np.split(x, 4)):
        np.save(tmp_path / f"{number}.npy", part)

    def peak(memory):
        tracemalloc.start()
        vqtools.find_outliers(tmp_path, memory=memory)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak("40MB") < 40e6 < x.nbytes < peak("4GB")


def test_a_stack_is_indexed_like_its_rows_joined():
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=(n, 5)).astype(kind) for n, kind in ((7, "f2"), (1, "f8"), (9, "f4"))]
    parts[2] = np.asfortranarray(parts[2])
    whole, stacked, picks = np.concatenate(parts), Stack(parts), rng.integers(17, size=30)
    for key in (3, slice(2, 6), slice(5, 12), slice(None, None, 3), picks, whole[:, 0] > 0):
        np.testing.assert_array_equal(stacked[key], whole[key], strict=True)
    np.testing.assert_array_equal(stacked.lazily(picks)[4:9, 1:3], whole[picks][4:9, 1:3])
    many = Stack(parts * 40)
    fits = (vqtools.kmeans(x, 4) for x in (many, np.asarray(many)))
    np.testing.assert_array_equal(*(fit.centroids for fit in fits))


def test_results_name_each_rows_shard(shards, tmp_path):
    model, out = tmp_path / "model.json", tmp_path / "out.parquet"
    facts("cluster", shards / "csv", "-k", 3, "--save-model", model)
    facts("assign", model, shards / "parquet", "--memory", "1MB", "-o", out)
    rows = pd.read_parquet(out)
    assert rows["shard"].unique().tolist() == [f"part-{n}.parquet" for n in (8, 10, 11, 12)]
    for name, own in rows.groupby("shard"):
        given = pd.read_parquet(shards / "parquet" / name)
        np.testing.assert_array_equal(given["a"][own["shard_row"]], own["a"])


@pytest.mark.parametrize("fault", ["cut", "wide", "other column"])
def test_an_odd_shard_is_named_before_any_is_decoded(fault, tmp_path, monkeypatch):
    for number in range(3):
        is_odd = number == 2
        frame = pd.DataFrame({"vector": list(np.ones((50, 4 + (is_odd and fault == "wide"))))})
        frame["new" if is_odd and fault == "other column" else "name"] = "a"
        frame.to_parquet(path := tmp_path / f"{number}.parquet")
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-20])
    monkeypatch.delattr("vqtools.data.parquet._read_piece")
    with pytest.raises(vqtools.InputError, match=r"2\.parquet"):
        vqtools.find_duplicates(tmp_path)


def test_a_size_must_be_one(shards):
    done = command("outliers", shards / "npy", "--memory", "4")
    assert (done.returncode, "such as 500MB" in done.stderr) == (2, True)
