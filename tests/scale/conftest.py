"""Sharded data sets, and a Dask cluster on this machine's loopback."""

import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from embeddings import families
from support import blobs

CUTS = [9000, 9000, 9001, 25_000]  # Gives an empty shard, and one of a single row.


@pytest.fixture(scope="session")
def vectors():
    return families(40_000, columns=48)


@pytest.fixture(scope="session")
def table():
    x, truth = blobs(30_000, 4, 3, spread=6)
    frame = pd.DataFrame(x.round(3), columns=list("abcd"))
    frame["kind"] = np.array(["red", "green", "café"])[truth]
    frame.loc[::97, "b"] = np.nan
    return frame


@pytest.fixture(scope="session")
def shards(tmp_path_factory, vectors, table):
    """A folder of each kind. Shards are numbered so that the alphabet would misorder them."""
    root = tmp_path_factory.mktemp("shards")
    for kind in ("npy", "vectors", "csv", "parquet"):
        (root / kind).mkdir()
    for number, (start, stop) in enumerate(zip([0, *CUTS], [*CUTS, None], strict=True), 8):
        np.save(root / "npy" / f"part-{number}.npy", some := vectors[start:stop])
        frame = pd.DataFrame({"name": [f"n{n}" for n in range(len(some))], "vector": list(some)})
        frame.to_parquet(root / "vectors" / f"part-{number}.parquet", row_group_size=5000)
        table[start:stop].to_csv(root / "csv" / f"part-{number}.csv", index=False)
        table[start:stop].to_parquet(root / "parquet" / f"part-{number}.parquet", index=False)
    return root


class Cluster:
    def __init__(self, folder):
        self.file, self.processes = folder / "scheduler.json", []
        self._start("dask_scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
        while not (self.file.exists() and self.file.read_text().endswith("}")):
            assert self.processes[0].poll() is None
            time.sleep(0.05)
        self.address = json.loads(self.file.read_text())["address"]

    def add_worker(self):
        options = "--nthreads", 1, "--no-nanny", "--local-directory", self.file.parent
        return self._start("dask_worker", *options, "--dashboard-address", "127.0.0.1:0")

    def _start(self, program, *options):
        shared = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", self.file
        command = [sys.executable, "-m", f"distributed.cli.{program}", *shared, *options]
        self.processes.append(
            subprocess.Popen(map(str, command), cwd=self.file.parent, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_worker(), cluster.add_worker()
        with distributed.Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(2, timeout=60)
            yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
