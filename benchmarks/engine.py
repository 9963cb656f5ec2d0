"""The engine beside its peers, in one run. Prints Markdown tables.

python benchmarks/engine.py DATA EMBEDDINGS [--only scikit-learn|reach|superkmeans]
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from inputs import load

import vqtools

DEFAULT_CASES = [  # Input, rows to sample, k.
    ("table:letter", 1000, 8),
    ("points:a1", None, 20),
    ("table:satellite", None, 32),
    ("pixels:kodim15", 10_000, 8),
    ("tablez:magic.gamma", None, 16),
    ("vectors:banking", None, 64),
    ("tablez:shuttle", None, 32),
    ("tablez:aloi", None, 128),
    ("points:birch1", None, 100),
    ("table:celeba", None, 16),
    ("tablez:http", None, 32),
    ("tablez:donors", None, 8),
    ("pixels:kodim04", 100_000, 4096),
    ("pixels:Louvre_orig", 4_000_000, 64),
    ("vectors:static1024", 30_000, 128),
    ("vectors:minilm384", 64_000, 256),
    ("vectors:static384", 1_000_000, 16),
    ("vectors:static384", 50_000, 1024),
]
REACH_CASES = [DEFAULT_CASES[number] for number in (2, 4, 5, 7, 8, 9, 11, 13, 14, 15, 17)]
LARGE_CASES = [
    ("vectors:static384", 200_000, 1024),
    ("vectors:minilm384", None, 1024),
    ("vectors:static768", 150_000, 2048),
    ("vectors:static1024", None, 4096),
]
# From cheap to dear, roughly. The first that reaches a peer's inertia counts.
EFFORTS = [
    {"max_iter": 0, "init": "random", "relocate": False},
    *({"max_iter": n, "relocate": False} for n in (0, 1, 2, 4, 6, 10, 20)),
    {"tol": 1e-3},
    {},
    {"n_init": 3},
]
TWO_LEVEL_EFFORTS = [
    {"method": "two-level", "init": init, "max_iter": n}
    for init in ("random", "k-means++")
    for n in (1, 3, 4)
]


def measure(fit, x):
    """Median seconds and inertia over up to five seeds. `fit(seed)` returns centroids."""
    runs = []
    while len(runs) < 5 and sum(seconds for seconds, _ in runs) < 3:
        time.sleep(0.03)  # Let the previous run's threads stop spinning.
        start = time.perf_counter()
        centroids = fit(len(runs))
        seconds = time.perf_counter() - start
        runs.append((seconds, vqtools.nearest_centroids(x, centroids).squared_distances.sum()))
    return np.median(runs, axis=0)


def ours(x, k, **options):
    return measure(lambda seed: vqtools.kmeans(x, k, seed=seed, **options).centroids, x)


def estimator(kind, x, k):
    return measure(lambda seed: kind(k, random_state=seed).fit(x).cluster_centers_, x)


def time_to_reach(inertias, x, k, efforts):
    """For each inertia, the least time of the efforts tried that come within 0.2% of it."""
    best = np.full(len(inertias), np.inf)
    for options in efforts:
        seconds, inertia = ours(x, k, **options)
        best = np.where(inertia <= 1.002 * np.array(inertias), np.minimum(best, seconds), best)
        if np.isfinite(best).all():
            break
    return best


def against_scikit_learn(x, k):
    from sklearn.cluster import KMeans

    (theirs, their_inertia), (seconds, inertia) = estimator(KMeans, x, k), ours(x, k)
    return {
        "scikit-learn, s": theirs,
        "vqtools, s": seconds,
        "Ratio": theirs / seconds,
        "Inertia": f"{inertia / their_inertia - 1:+.2%}",
    }


def against_intelex_and_faiss(x, k):
    import faiss
    from sklearnex.cluster import KMeans

    x = x.astype(np.float32, copy=False)  # All that faiss takes.

    def with_faiss(seed, labels):
        model = faiss.Kmeans(x.shape[1], k, seed=seed, min_points_per_centroid=1)
        model.train(x)
        if labels:
            model.assign(x)
        return model.centroids

    intelex = estimator(KMeans, x, k)
    labelled, unlabelled = (measure(partial(with_faiss, labels=on), x) for on in (True, False))
    seconds = time_to_reach([intelex[1], labelled[1]], x, k, EFFORTS)
    return {
        "intelex, s": intelex[0],
        "Ratio to intelex": intelex[0] / seconds[0],
        "faiss, s": labelled[0],
        "Ratio to faiss": labelled[0] / seconds[1],
        "Ratio to faiss without labels": unlabelled[0] / seconds[1],
    }


def against_superkmeans(x, k):
    from superkmeans import SuperKMeans

    def fit(seed, hierarchical):
        options = {"sampling_fraction": 1.0, "max_points_per_cluster": len(x), "seed": seed}
        return SuperKMeans(k, x.shape[1], hierarchical, iters=10, **options).train(x)

    flat, tree = (measure(partial(fit, hierarchical=on), x) for on in (False, True))
    seconds, inertia = ours(x, k, max_iter=10)
    return {
        "Flat, s": flat[0],
        "Ratio to flat": flat[0] / seconds,
        "Inertia": f"{inertia / flat[1] - 1:+.2%}",
        "Hierarchical, s": tree[0],
        "Ratio to hierarchical": tree[0] / time_to_reach([tree[1]], x, k, TWO_LEVEL_EFFORTS)[0],
    }


def print_table(compare, cases, data, embeddings):
    def line(*cells):
        shown = (cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells)
        print(f"| {' | '.join(shown)} |", flush=True)

    compare(np.random.default_rng(0).random((5000, 128), np.float32), 256)  # Warm up.
    results = []
    for name, rows, k in cases:
        x = load(name, rows, data, embeddings)
        results.append(compare(x, k))
        if len(results) == 1:
            line("Input", "Shape", "k", *results[0])
            line(*["---"] * (3 + len(results[0])))
        line(name.split(":")[1], f"{len(x):,} × {x.shape[1]}", str(k), *results[-1].values())
    means = (
        geometric_mean(max(result[key], 1e-9) for result in results) if "Ratio" in key else ""
        for key in results[0]
    )
    line("**Geometric mean**", "", "", *means)
    print()


if __name__ == "__main__":
    tables = {
        "scikit-learn": (against_scikit_learn, DEFAULT_CASES),
        "reach": (against_intelex_and_faiss, REACH_CASES),
        "superkmeans": (against_superkmeans, LARGE_CASES),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--only", choices=tables)
    arguments = parser.parse_args()
    for table in [arguments.only] if arguments.only else tables:
        print_table(*tables[table], arguments.data, arguments.embeddings)
