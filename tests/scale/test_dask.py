"""On a real scheduler and two worker processes, results equal the local ones."""

import socket

import numpy as np
import pytest
from PIL import Image
from support import blobs, facts
from support import vqtools as command

import vqtools
from vqtools.runtime import progress, remote

# They share one cluster, whose worker the last of them kills.
pytestmark = pytest.mark.xdist_group("dask")


def tasks_done(cluster):
    return cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture
def workers_work(cluster, monkeypatch):
    monkeypatch.setattr("vqtools.engine.far_step._WORTH_SENDING", 5e6)
    before = tasks_done(cluster)
    yield
    assert sum(n - before.get(worker, 0) for worker, n in tasks_done(cluster).items()) > 1


JOBS = {
    "dedup": lambda x, **how: vqtools.find_duplicates(x, search="clusters", **how).duplicate_of,
    "outliers": lambda x, **how: vqtools.find_outliers(x, **how).score,
    "drift": lambda x, **how: vqtools.check_drift(x, **how).model.census.sums,
    "cluster": lambda x, **how: vqtools.segment(x, k=5, **how).distance,
    "assign": lambda x, **how: vqtools.segment(x, k=2).model.assign(x, **how).distance,
    "compress": lambda x, **how: vqtools.compress_vectors(x, 24, **how).recall,
}


@pytest.mark.parametrize(
    ("job", "kind"),
    [
        *((job, "npy") for job in JOBS),
        ("dedup", "vectors"),
        ("drift", "csv"),
        ("assign", "parquet"),
    ],
)
def test_the_result_is_the_local_one(job, kind, cluster, shards, workers_work):
    far = JOBS[job](shards / kind, client=cluster.client)
    np.testing.assert_array_equal(far, JOBS[job](shards / kind))


def test_kmeans_takes_an_array_in_memory(cluster, workers_work):
    x, weights = blobs(60_000, 20, 30, spread=20)[0], np.arange(60_000) % 3
    far, near = (vqtools.kmeans(x, 30, weights=weights, client=c) for c in (cluster.client, None))
    np.testing.assert_array_equal(far.centroids, near.centroids)


def test_images_are_written_by_workers(cluster, tmp_path, workers_work):
    (tmp_path / "in").mkdir()
    for seed in range(3):
        pixels = np.random.default_rng(seed).integers(256, size=(40, 40, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "in" / f"{seed}.png")
    facts("quantize", tmp_path / "in", "-o", tmp_path / "near")
    done = command("quantize", "in", "-o", "far", "--scheduler", cluster.address, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for path in (tmp_path / "near").iterdir():
        assert (tmp_path / "far" / path.name).read_bytes() == path.read_bytes()


def test_a_bad_row_is_named_as_it_is_locally(cluster, vectors):
    x = vectors.copy()
    x[31_234, 5] = np.nan
    for job in JOBS["outliers"], JOBS["dedup"]:
        with pytest.raises(vqtools.InputError, match="row 31234, column 5 is NaN"):
            job(x, client=cluster.client)


def test_a_worker_of_another_version_is_refused(cluster, vectors, monkeypatch):
    monkeypatch.setattr(vqtools, "__version__", "99")
    with pytest.raises(vqtools.InputError, match=r"worker at .* but this is vqtools 99"):
        vqtools.find_outliers(vectors, client=cluster.client)


def test_a_worker_that_cannot_see_a_shard_is_named(cluster, shards, monkeypatch):
    look = remote._first_unseen

    def with_another_mount(sizes):
        return look({path.replace("part-11", "gone"): size for path, size in sizes.items()})

    monkeypatch.setattr(remote, "_first_unseen", with_another_mount)
    with pytest.raises(vqtools.InputError, match=r"worker at .* cannot see .*gone\.npy"):
        vqtools.find_outliers(shards / "npy", client=cluster.client)


def test_no_scheduler(vectors, monkeypatch):
    monkeypatch.setattr(remote, "_PATIENCE", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(vqtools.InputError, match="No Dask scheduler answers"):
            vqtools.find_outliers(vectors, client=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_worker_may_die_mid_job(cluster, shards, workers_work):
    victim = cluster.processes[1]

    def kill_once_comparing(stage, done, total):
        if stage == "Comparing" and 0 < done < total:
            victim.kill()

    with progress.listen(kill_once_comparing):
        far = JOBS["dedup"](shards / "npy", client=cluster.client)
    assert victim.wait(5) == -9
    np.testing.assert_array_equal(far, JOBS["dedup"](shards / "npy"))
