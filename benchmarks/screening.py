"""`outliers` and `drift`: quality, calibration and speed, beside scikit-learn, pandas and SciPy.

python benchmarks/screening.py DATA [ranking calibration alarms power time speed]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import best_time, row, table
from scipy.signal import lfilter
from scipy.stats import ks_2samp
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

from vqtools import check_drift, find_outliers

data = Path(sys.argv[1]).resolve()
rng = np.random.default_rng(0)
COMMAND = Path(sys.executable).with_name("vqtools")
PEER = """
import sys, numpy as np, pandas as pd
from sklearn.ensemble import IsolationForest
table = pd.read_csv(sys.argv[1])
x = table.select_dtypes("number").drop(columns="id", errors="ignore")
x = x.fillna(x.median())
score = -IsolationForest(random_state=0).fit(x).score_samples(x)
table.assign(score=score, outlier=score > np.percentile(score, 99)).to_csv("peer.csv")
"""


def labelled_sets():
    for path in sorted((data / "outliers").glob("*.npz")):
        with np.load(path) as arrays:
            yield path.stem, arrays["X"], arrays["y"].ravel()


def forest(x, seed=0):
    return -IsolationForest(random_state=seed).fit(x).score_samples(x)


def correlated(count, columns=10, rho=0.5):
    shared = rng.normal(size=(count, 1))
    return rho**0.5 * shared + (1 - rho) ** 0.5 * rng.normal(size=(count, columns))


def mixed_table(count):
    kind = rng.choice(["card", "cash", "wire"], count, p=[0.7, 0.25, 0.05])
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "day": np.datetime64("2024-01-01") + np.sort(rng.integers(366, size=count)),
            "kind": kind,
            "shop": np.char.add("shop ", (rng.zipf(1.5, count) % 300).astype(str)),
            "amount": (rng.lognormal(3, 1, count) * (1 + 9 * (kind == "wire"))).round(2),
            "items": rng.poisson(2, count),
            "age": np.where(rng.random(count) < 0.05, np.nan, rng.integers(18, 80, count)),
            **{f"sensor {n}": values for n, values in enumerate(correlated(count, 5).round(3).T)},
        }
    )


def ranking():
    table("Set", "Forest AUC", "vqtools AUC", "Forest AP", "vqtools AP")
    results = []
    for name, x, y in labelled_sets():
        scores = [[forest(x, s), find_outliers(x, seed=s).score] for s in range(3)]
        measures = (roc_auc_score, average_precision_score)
        results.append([np.mean([m(y, s[n]) for s in scores]) for m in measures for n in (0, 1)])
        row(name, *(f"{value:.3f}" for value in results[-1]))
    row("Mean", *(f"{value:.3f}" for value in np.mean(results, axis=0)))


def calibration():
    normals = [x[y == 0] for _, x, y in labelled_sets() if len(x) > 5000]

    def real(count):
        return rng.permutation(rng.permutation(normals[rng.integers(len(normals))])[:count])

    makers = {
        "Normal, 3 columns": lambda count: rng.normal(size=(count, 3)),
        "Normal, 100 columns": lambda count: rng.normal(size=(count, 100)),
        "Log-normal, 10 columns": lambda count: np.exp(correlated(count)),
        "Mixed table": lambda count: mixed_table(count).sample(frac=1, random_state=0),
        "ADBench's normal rows": real,
    }
    table("Fresh rows flagged at 99", "200 rows", "500", "2,000")
    for name, make in makers.items():
        shares = []
        for count, trials in ((200, 150), (500, 60), (2000, 30)):
            samples = (make(count + 2000) for _ in range(trials))
            flags = [find_outliers(x[count:], reference=x[:count]).flagged for x in samples]
            shares.append(f"{np.mean(flags) / 2000:.2%}")
        row(name, *shares)


def alarms():
    sizes = [(80, 20, 300), (100, 100, 300), (200, 5000, 200), (2000, 1000, 200)]
    sizes += [(50_000, 200, 50), (1_000_000, 1_000_000, 5)]
    makers = {
        "10 correlated columns": correlated,
        "Log-normal": lambda count: np.exp(correlated(count)),
        "Mixed table": lambda count: mixed_table(count).sample(frac=1, random_state=0),
        "128 columns": lambda count: rng.standard_normal((count, 128), np.float32),
    }
    table("False alarms", *(f"{first:,} v {second:,}" for first, second, _ in sizes))
    for name, make in makers.items():
        rates = []
        for first, second, trials in sizes:
            samples = (make(first + second) for _ in range(trials))
            count = sum(check_drift(x[:first], x[first:]).drift for x in samples)
            rates.append(f"{count} of {trials}")
        row(name, *rates)


def power():
    one = np.arange(10) == 0

    def with_pair(count, sign):
        x = rng.normal(size=(count, 10))
        x[:, 1] = sign * 0.3 * x[:, 0] + 0.91**0.5 * x[:, 1]
        return x

    def with_cluster(x, centre):
        x[:20] = centre + 0.3 * rng.normal(size=(20, 10))
        return x

    cases = {
        "One mean +0.3σ": lambda x: x + 0.3 * one,
        "One spread × 1.2": lambda x: x * (1 + 0.2 * one),
        "Every spread × 1.2": lambda x: x * 1.2,
        "One column's correlations flipped": lambda x: x * (1 - 2 * one),
        "A new cluster of 2%, 4σ off in one column": lambda x: with_cluster(x, 4 * one),
        "A new cluster of 2%, 3σ off in every column": lambda x: with_cluster(x, 3),
    }
    table("2,000 against 1,000 rows", "Found, of 200")
    for name, change in cases.items():
        row(
            name,
            sum(check_drift(correlated(2000), change(correlated(1000))).drift for _ in range(200)),
        )
    found = sum(check_drift(with_pair(2000, 1), with_pair(1000, -1)).drift for _ in range(200))
    row("One correlation from 0.3 to −0.3, and no other", found)


def in_time():
    bikes = pd.read_csv(data / "tables" / "bike_hour.csv")
    first, second = (bikes[bikes.yr == year].drop(columns="yr") for year in (0, 1))

    def by_days():
        is_drawn = first.dteday.isin(rng.permutation(first.dteday.unique())[:182])
        return first[is_drawn], first[~is_drawn]

    def busier():
        before, now = by_days()
        return before, now.assign(registered=now.registered * 1.3)

    def wandering(rho, shift=0.0):
        x = lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=(4000, 5)), axis=0)[1000:]
        x[2000:, 0] += shift
        frame = pd.DataFrame(x, columns=list("abcde")).assign(dteday=np.arange(3000))
        return frame[:2000], frame[2000:]

    cases = {
        "Bike sharing, 2011 split by random days": (by_days, 100),
        "AR(1), ρ = 0.9": (lambda: wandering(0.9), 100),
        "AR(1), ρ = 0.98": (lambda: wandering(0.98), 100),
        "Real drift: those days, with one column × 1.3": (busier, 100),
        "Real drift: ρ = 0.9, one mean +1.5σ": (lambda: wandering(0.9, 1.5), 100),
        "Real drift: ρ = 0, one mean +0.3σ": (lambda: wandering(0, 0.3), 100),
        "Real drift: 2011 against 2012, less the year": (lambda: (first, second), 5),
    }
    table("Alarms", "Without `--time`", "With")
    for name, (make, trials) in cases.items():
        pairs = [make() for _ in range(trials)]
        counts = [
            sum(check_drift(*pair, seed=seed, **way).drift for seed, pair in enumerate(pairs))
            for way in ({"ignore": "dteday"}, {"time": "dteday"})
        ]
        row(name, *(f"{count} of {trials}" for count in counts))


def speed():
    def compare(name, ours, theirs):
        own, peer = best_time(ours, 5), best_time(theirs, 1)
        row(name, f"{own:.3f}", f"{peer:.2f}", f"{peer / own:.1f}×")

    def process(*command):
        return lambda: subprocess.run(command, check=True, capture_output=True)

    def each_column(a, b):
        return lambda: [ks_2samp(a[:, n], b[:, n]) for n in range(a.shape[1])]

    table("Seconds", "vqtools", "Peer", "Ratio")
    x, later = correlated(1_000_000, 30), correlated(1_000_000, 30)
    frame, small = pd.DataFrame(x).add_prefix("x"), x[:2000]
    compare("`find_outliers`, 1M × 30", lambda: find_outliers(x), lambda: forest(x))
    compare("The same, and every reason", lambda: find_outliers(x).reason, lambda: forest(x))
    compare("The same, from a DataFrame", lambda: find_outliers(frame), lambda: forest(frame))
    compare("`find_outliers`, 2,000 × 30", lambda: find_outliers(small), lambda: forest(small))
    compare(
        "`check_drift`, 1M against 1M × 30", lambda: check_drift(x, later), each_column(x, later)
    )
    pair = small, later[:1000]
    compare(
        "`check_drift`, 2,000 against 1,000 × 30", lambda: check_drift(*pair), each_column(*pair)
    )
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, cells in {
            "1M × 30 numbers": frame.round(4),
            "1M × 12 mixed": mixed_table(1_000_000),
            "2,000 × 12 mixed": mixed_table(2000),
        }.items():
            cells.to_csv("in.csv", index=False)
            ours = process(COMMAND, "outliers", "in.csv", "-o", "out.csv", "--force")
            compare(
                f"`outliers`, CSV of {name}", ours, process(sys.executable, "-c", PEER, "in.csv")
            )


PARTS = {"ranking": ranking, "calibration": calibration, "alarms": alarms, "power": power}
PARTS |= {"time": in_time, "speed": speed}
for part in sys.argv[2:] or PARTS:
    PARTS[part]()
