"""Past memory, and on Dask: `python benchmarks/scale.py SCRATCH PART... --embeddings FILE.npy`.

The parts are memory, dask and dask-ml. SCRATCH needs 12 GB.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
from measuring import measured_run, row, table

import vqtools

ROWS, SHARDS, COLUMNS = 10_000_000, 100, 128
MEMORY_JOBS = [f"{name}:100:1GB+" for name in ("outliers", "drift", "cluster", "cluster -k 64")]
MEMORY_JOBS += ["compress:100:1GB", "dedup:20:200MB+", "dedup:100:1GB"]


def make_shards(embeddings, folder):
    """Each row blends two real embeddings. One in fifty is a near copy of another."""
    folder.mkdir(parents=True)
    real, rng = np.array(np.load(embeddings, mmap_mode="r")[:, :COLUMNS]), np.random.default_rng(0)
    for number in range(SHARDS):
        first, second = rng.integers(len(real), size=(2, ROWS // SHARDS))
        rows = real[first] + 0.8 * real[second]
        rows[::50] = rows[1::50] + 0.1 * real[second[::50]]
        np.save(folder / f"{number}.npy", rows / np.linalg.norm(rows, axis=1, keepdims=True))


def command(name, data, scratch, *options):
    output = "-o", scratch / "result.parquet", "--force", "--json", "-q"
    done = measured_run("-m", "vqtools", *name.split(), data, *output, *options)
    return done, json.loads(done.output)


def cluster():
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def first_shards(scratch, count):
    folder = scratch / f"first-{count}"
    if not folder.exists():
        folder.mkdir()
        for name in (f"{n}.npy" for n in range(int(count))):
            (folder / name).hardlink_to(scratch / "shards" / name)
    return folder


def memory(scratch, jobs):
    """A job is COMMAND:SHARDS:MEMORY. With a "+" after it, it also runs on one array, unbounded."""
    table(
        "Job", "Rows", "--memory", "Seconds", "Private MB", "Time against one array", "Same result"
    )
    for job in jobs or MEMORY_JOBS:
        name, count, size = job.rstrip("+").split(":")
        tight, found = command(name, first_shards(scratch, count), scratch, "--memory", size)
        against = "", ""
        if job.endswith("+"):
            if not (whole := scratch / f"whole-{count}.npy").exists():
                parts = (np.load(scratch / "shards" / f"{n}.npy") for n in range(int(count)))
                np.save(whole, np.concatenate(list(parts)))
                os.sync()
            free, expected = command(name, whole, scratch)
            against = f"{tight.seconds / free.seconds:.2f}", found == expected
        rows = f"{int(count) * ROWS // SHARDS:,}"
        row(name, rows, size, f"{tight.seconds:.1f}", f"{tight.megabytes:.0f}", *against)


def dask(scratch, jobs):
    """A job is COMMAND:SHARDS."""
    table("Job", "Rows", "Two threads, s", "Two workers, s", "Ratio", "Same result")
    with cluster() as workers:
        for name, count in (job.split(":") for job in jobs or ("cluster -k 256:100", "dedup:20")):
            data = first_shards(scratch, count)
            near, expected = command(name, data, scratch)
            far, found = command(name, data, scratch, "--scheduler", workers.scheduler_address)
            figures = [f"{run.seconds:.1f}" for run in (near, far)] + [
                f"{far.seconds / near.seconds:.2f}"
            ]
            row(name, f"{int(count) * ROWS // SHARDS:,}", *figures, found == expected)


def dask_ml(scratch, jobs):
    import dask.array
    from dask_ml.cluster import KMeans

    table("Rows", "k", "vqtools, s", "dask-ml, s", "Ratio", "Our inertia over theirs")
    x = np.concatenate([np.load(scratch / "shards" / f"{n}.npy") for n in range(5)])
    with cluster() as workers, workers.get_client() as client:
        vqtools.kmeans(x[:9999], 8, client=client)  # Workers import and load what they need.
        spread = dask.array.from_array(x, chunks=(50_000, COLUMNS)).persist()
        spread.sum().compute()
        start = time.perf_counter()
        theirs = KMeans(32, random_state=0, max_iter=30).fit(spread).cluster_centers_
        middle = time.perf_counter()
        ours = vqtools.kmeans(x, 32, client=client)
        own, peer = time.perf_counter() - middle, middle - start
    inertia = vqtools.nearest_centroids(x, theirs).squared_distances.sum()
    row(
        len(x),
        32,
        f"{own:.1f}",
        f"{peer:.1f}",
        f"{peer / own:.0f}×",
        f"{ours.inertia / inertia:.4f}",
    )


if __name__ == "__main__":
    parts = {"memory": memory, "dask": dask, "dask-ml": dask_ml}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--embeddings", type=Path)
    parser.add_argument("--job", action="append")
    given = parser.parse_args()
    if not (given.scratch / "shards").exists():
        make_shards(given.embeddings, given.scratch / "shards")
    for part in given.parts:
        parts[part](given.scratch, given.job)
