"""A job that stops goes on from its work folder, and from nothing else."""

import os
import resource
import signal

import numpy as np
import pandas as pd
import pytest
from support import blobs, python
from support import vqtools as command

import vqtools
from vqtools.runtime.journal import Journal

KILLED = """
import os, signal, sys
from vqtools.cli import main
from vqtools.runtime.journal import Journal
write, count = Journal.write, iter(range(4))
def dying(*arguments):
    write(*arguments)
    if next(count, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
Journal.write = dying
main()
"""


class StopError(Exception):
    pass


@pytest.fixture
def saves(monkeypatch):
    """Counts the steps that are saved, and stops the job once there are `saves.limit`."""
    write = Journal.write

    def counted(*arguments):
        write(*arguments)
        counted.count += 1
        if counted.count == counted.limit:
            raise StopError

    counted.count, counted.limit = 0, None
    monkeypatch.setattr(Journal, "write", counted)
    return counted


def test_a_killed_dedup_goes_on(shards, tmp_path):
    job = "dedup", shards / "vectors", "--search", "clusters", "--threshold", 0.9, "-o"
    resumable = *job, tmp_path / "b.csv", "--work-dir", tmp_path / "work", "--memory", "2MB"
    assert python("-c", KILLED, *resumable).returncode == -signal.SIGKILL
    assert not (tmp_path / "b.csv").exists()
    resumed, whole = command(*resumable), command(*job, tmp_path / "a.csv")
    assert "Resuming" in resumed.stderr
    assert resumed.stdout == whole.stdout
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert not any((tmp_path / "work").iterdir())


@pytest.mark.parametrize("limit", [1, 3])
def test_a_fit_goes_on(limit, saves, tmp_path, monkeypatch):
    monkeypatch.setattr("vqtools.engine.bookmark._SPACING", 0)
    x = blobs(200_000, 16, 200, spread=30)[0]
    expected = vqtools.kmeans(x, 60, max_iter=30, work_dir=tmp_path)
    steps, saves.count, saves.limit = saves.count, 0, limit
    with pytest.raises(StopError):
        vqtools.kmeans(x, 60, max_iter=30, work_dir=tmp_path)
    resumed = vqtools.kmeans(x, 60, max_iter=30, work_dir=tmp_path)
    assert saves.count == steps
    np.testing.assert_array_equal(resumed.centroids, expected.centroids)
    np.testing.assert_array_equal(resumed.errors, expected.errors)


@pytest.mark.parametrize("change", ["data", "threshold", "damage"])
def test_stale_work_is_not_used(change, vectors, saves, tmp_path):
    path, work, options = tmp_path / "x.npy", tmp_path / "work", {"threshold": 0.9}
    np.save(path, x := vectors[:15_000].copy())
    saves.limit = 3
    with pytest.raises(StopError):
        vqtools.find_duplicates(path, work_dir=work, **options)
    if change == "data":  # With the same size and modification time.
        before, x[7] = path.stat(), x[3]
        np.save(path, x)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "threshold":
        options["threshold"] = 0.95
    else:
        for step in work.glob("*/*.step"):
            step.write_bytes(step.read_bytes()[:-999])
    np.testing.assert_array_equal(
        vqtools.find_duplicates(path, work_dir=work, **options).duplicate_of,
        vqtools.find_duplicates(x, **options).duplicate_of,
    )


def test_a_full_disk_is_one_error_and_loses_nothing(shards, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    pd.DataFrame({"row": [1]}).to_csv(out := tmp_path / "out.csv")
    earlier, options = out.read_bytes(), ("--memory", "1MB", "--work-dir", tmp_path / "work")
    vqtools.find_duplicates(np.eye(3))  # The kernels' own cache is larger than the limit.
    done = command("dedup", shards / "npy", "-o", out, "--force", *options, preexec_fn=limit_files)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "work: there is no room for working files" in done.stderr
    assert out.read_bytes() == earlier
