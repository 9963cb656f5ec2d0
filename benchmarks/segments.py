"""`cluster` and `assign`: the choice of k, and speed beside scikit-learn.

python benchmarks/segments.py DATA [k speed]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import best_time, row, table

from vqtools import segment

data = Path(sys.argv[1]).resolve()
rng = np.random.default_rng(0)
COMMAND = Path(sys.executable).with_name("vqtools")
READ = """
import sys, numpy as np, pandas as pd
path = sys.argv[1]
read = {"npy": np.load, "parquet": pd.read_parquet, "csv": pd.read_csv}[path.split(".")[1]]
x = read(path)
def write(**results):
    own = x if hasattr(x, "columns") else pd.DataFrame()
    own.assign(**results).to_parquet("peer.parquet")
"""
PEER_AUTO = f"""{READ}
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler
scaled = StandardScaler().fit_transform(x)
fits = [KMeans(k, random_state=0).fit(scaled) for k in range(2, 13)]
best = max(fits, key=lambda fit: silhouette_score(scaled, fit.labels_, sample_size=2000))
write(cluster=best.labels_)
"""
PEER_ASSIGN = f"""{READ}
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
scaler, centroids = StandardScaler().fit(x[:1000]), np.load("centroids.npy")
model = KMeans(8, init=centroids, n_init=1, max_iter=1).fit(centroids)
write(cluster=model.predict(scaler.transform(x)))
"""


def groups(count, columns, k=6):
    centres = np.random.default_rng(1).normal(0, 2, (k, columns))
    x = centres[rng.integers(k, size=count)] + rng.standard_normal((count, columns))
    return x * np.geomspace(1, 1000, columns)


def choice_of_k():
    table("Set", "True k", "Chosen, scaled (three seeds)", "Unscaled")
    for name in ("a1", "a3", "s1", "s3", "unbalance"):
        path = data / "clusters" / f"{name}.data"
        chosen = [
            ", ".join(str(segment(path, k_range="2:60", scale=scale, seed=s).k) for s in range(3))
            for scale in ("auto", "none")
        ]
        row(name, len(set(np.loadtxt(path.with_suffix(".labels0")))), *chosen)


def speed():
    def compare(name, path, command, peer):
        def process(*words):
            return lambda: subprocess.run(words, check=True, capture_output=True)

        own = best_time(process(COMMAND, *command, path, "-o", "out.parquet", "--force"))
        theirs = best_time(process(sys.executable, "-c", peer, path), 1)
        row(name, f"{own:.2f}", f"{theirs:.2f}", f"{theirs / own:.1f}×")

    table("Seconds, whole process", "vqtools", "scikit-learn", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        np.save("x.npy", groups(1_000_000, 20))
        pd.DataFrame(np.load("x.npy")).add_prefix("x").to_parquet("x.parquet")
        pd.DataFrame(groups(2000, 8)).add_prefix("x").to_csv("x.csv", index=False)
        compare("`cluster`, 1M × 20 `.npy`", "x.npy", ["cluster"], PEER_AUTO)
        compare("`cluster`, 1M × 20 Parquet", "x.parquet", ["cluster"], PEER_AUTO)
        compare("`cluster`, 2,000 × 8 CSV", "x.csv", ["cluster"], PEER_AUTO)
        x = groups(10_000_000, 16).astype(np.float32)
        frame = pd.DataFrame(x).add_prefix("x")
        np.save("x.npy", x)
        frame.to_parquet("x.parquet")
        for path, rows in (("x.npy", x[:50_000]), ("x.parquet", frame[:50_000])):
            model = segment(rows, k=8, save_model="model").model
            np.save("centroids.npy", model.centroids.astype(np.float32))
            compare(f"`assign`, 10M × 16 `{path[1:]}`", path, ["assign", "model"], PEER_ASSIGN)


PARTS = {"k": choice_of_k, "speed": speed}
for part in sys.argv[2:] or PARTS:
    PARTS[part]()
