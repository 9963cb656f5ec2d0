"""The three commands, as processes."""

import numpy as np
import pandas as pd
import pytest
from support import blobs, facts, vqtools

from vqtools import compress_vectors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compress")
    x = blobs(1000, 24, 30, spread=8)[0].astype(np.float32)
    for name, array in {
        "x": x,
        "queries": x[:7],
        "narrow": x[:, :20],
        "few": x[:100],
        "shuffled": x[np.random.default_rng(0).permutation(1000)],
    }.items():
        np.save(folder / f"{name}.npy", array)
    compress_vectors(x, 8, output=folder / "x.faiss")
    whole = (folder / "x.faiss").read_bytes()
    (folder / "cut.faiss").write_bytes(whole[:-100])
    return folder


def test_there_and_back(folder, tmp_path):
    x, index = np.load(folder / "x.npy"), tmp_path / "new.faiss"
    pd.DataFrame({"name": "a", "vector": list(x)}).to_parquet(tmp_path / "x.parquet")
    made = facts("compress", tmp_path / "x.parquet", "--bytes", 8, "-o", index)
    assert index.read_bytes() == (folder / "x.faiss").read_bytes()
    assert (made["bytes_per_vector"], made["file_bytes"]) == (8, index.stat().st_size)
    assert 0.5 < made["recall"] < made["recall_reranked"]

    rerank = "--rerank", folder / "x.npy", "-o", tmp_path / "hits.csv"
    assert facts("search", index, folder / "queries.npy", "--top", 3, *rerank)["queries"] == 7
    hits = pd.read_csv(tmp_path / "hits.csv")
    assert list(hits) == ["query", "rank", "neighbor", "distance"]
    assert hits["rank"].tolist() == [1, 2, 3] * 7
    exact = np.linalg.norm(x[hits["query"]] - x[hits["neighbor"]], axis=1)
    np.testing.assert_allclose(hits["distance"], exact, rtol=1e-5)

    assert facts("decompress", index, "-o", tmp_path / "back.npy")["rows"] == 1000
    error = np.square(np.load(tmp_path / "back.npy") - x).sum(axis=1).mean()
    assert error == pytest.approx(made["error"], rel=1e-3)


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("compress few.npy", 1, "few.npy has 100 rows, and training needs at least 256"),
        ("compress x.npy -o x.faiss", 1, "x.faiss already exists"),
        ("search x.faiss narrow.npy", 1, "narrow.npy has 20 dimensions, but x.faiss has 24"),
        ("search x.faiss queries.npy --rerank few.npy", 1, "few.npy has 100 rows of 24"),
        ("search x.faiss queries.npy --rerank shuffled.npy", 1, "does not hold the rows"),
        (
            "search cut.faiss queries.npy",
            1,
            "cut.faiss: cannot be read as a faiss index (it is cut",
        ),
        ("decompress x.npy -o back.npy", 1, "x.npy: cannot be read as a faiss index"),
        ("decompress x.faiss -o back.csv", 2, "Name the output .npy"),
    ],
)
def test_refusals(folder, command, code, message):
    done = vqtools(*command.split(), cwd=folder)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
