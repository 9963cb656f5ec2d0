"""`dedup` beside faiss and semhash: time, true recall and memory.

python benchmarks/dedup.py EMBEDDINGS
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
from measuring import measured_run
from pyarrow import parquet

THRESHOLDS = (0.9, 0.95)
CHECKED, RANKED, TIMED = 12_000, 2000, 3000  # Rows in a sample.

rng = np.random.default_rng(0)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def ours(path, *options):
    """Seconds, peak private megabytes, the summary, and the result's columns."""
    output = path.with_suffix(".parquet")
    done = measured_run("-m", "vqtools", "dedup", path, "-o", output, "--force", "--json", *options)
    keep = parquet.read_table(output)["keep"].to_numpy()
    return done.seconds, done.megabytes, json.loads(done.output), keep


def earlier_matches(x, rows, kept, threshold):
    """By brute force: each of the sorted `rows`, with each earlier kept row that it matches."""
    queries, found = x[rows], []
    for start in range(0, len(kept), 8192):
        some = kept[start : start + 8192]
        first = rows.searchsorted(some[0])
        a, b = np.nonzero(queries[first:] @ x[some].T >= threshold + 1e-6)
        found.append(np.c_[rows[first + a], some[b]])
    pairs = np.concatenate(found)
    return pairs[pairs[:, 1] < pairs[:, 0]]


def draw(rows, count):
    return np.sort(rng.choice(rows, min(count, len(rows)), replace=False))


def true_recall(x, keep, facts, threshold):
    kept, found = np.flatnonzero(keep), len(x) - facts["kept"] - facts["copies"]
    sample = draw(kept, CHECKED)
    missed = len(np.unique(earlier_matches(x, sample, kept, threshold)[:, 0]))
    return found / (found + missed * len(kept) / len(sample))


def search_seconds(index, x, threshold):
    """For every row, scaled from a sample."""
    return (
        timed(index.range_search, x[draw(np.arange(len(x)), TIMED)], threshold)[1] * len(x) / TIMED
    )


def ivf(x, lists):
    """Trained on far less than faiss's default, which would take longer than it saves."""
    index = faiss.index_factory(x.shape[1], f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.min_points_per_centroid = 4, 1
    index.train(x[draw(np.arange(len(x)), 25 * lists)])
    index.add(x)
    return index


def probes_for(index, x, pairs, recall):
    """The fewest with which that share of the rows finds a kept match, or is found by one."""
    rows, places = np.unique(pairs, return_inverse=True)
    ranks = index.quantizer.search(x[rows], index.nlist)[1].argsort(axis=1).astype(np.int16)
    homes, (a, b) = ranks.argmin(axis=1), places.reshape(-1, 2).T
    needed = np.full(len(rows), index.nlist)
    np.minimum.at(needed, a, np.minimum(ranks[a, homes[b]], ranks[b, homes[a]]) + 1)
    return int(np.quantile(needed[np.unique(a)], recall, method="lower"))


def best_ivf(x, wanted):
    """For each threshold, the least seconds, with their nlist and nprobe."""
    tried = {threshold: [] for threshold in wanted}
    for lists in (1024, 2048, 4096) if len(x) < 500_000 else (2048, 4096, 8192):
        index, building = timed(ivf, x, lists)
        for threshold, (pairs, recall) in wanted.items():
            index.nprobe = probes_for(index, x, pairs, recall)
            seconds = building + search_seconds(index, x, threshold)
            tried[threshold].append((seconds, lists, index.nprobe))
    return {threshold: min(found) for threshold, found in tried.items()}


def semhash(x, threshold):
    from semhash import SemHash

    records = [str(row) for row in range(len(x))]
    return SemHash.from_embeddings(x, records, model=object()).self_deduplicate(threshold)


def clusters_rows(path, x):
    firsts = np.unique(x @ rng.normal(size=x.shape[1]).astype("f4"), return_index=True)[1]
    cells, wanted = {}, {}
    for threshold in THRESHOLDS:
        seconds, memory, facts, keep = ours(path, "--threshold", threshold)
        recall = true_recall(x, keep, facts, threshold)
        cells[threshold] = seconds, f"{memory:.0f} | {facts['recall']:.4f} | {recall:.4f}"
        dropped = draw(firsts[~keep[firsts]], RANKED)
        pairs = earlier_matches(x, dropped, np.flatnonzero(keep), threshold)
        wanted[threshold] = pairs, min(recall, facts["recall"])
    peers = best_ivf(x, wanted) if len(x) > 100_000 else {}
    for threshold, (seconds, rest) in cells.items():
        peer, lists, probes = peers.get(threshold, (0, 0, 0))
        versus = f"{peer:.0f} ({lists}, {probes}) | {peer / seconds:.1f}×" if peer else " | "
        print(f"| {len(x):,} × {x.shape[1]} | {threshold} | {seconds:.1f} | {rest} | {versus} |")


def other_rows(path, x):
    flat = faiss.IndexFlatIP(x.shape[1])
    flat.add(x)
    rows = [
        ("`--search exact`, faiss flat", t, ["--search", "exact"], search_seconds(flat, x, t))
        for t in THRESHOLDS
    ]
    for name, threshold, options, peer in [
        *rows,
        ("Defaults, semhash", 0.9, [], timed(semhash, x, 0.9)[1]),
    ]:
        seconds = ours(path, "--threshold", threshold, *options)[0]
        times = f"{seconds:.1f} | {peer:.0f} | {peer / seconds:.0f}×"
        print(f"| {name} | {x.shape[1]} | {threshold} | {times} |")


def subsets(embeddings, folder, sizes):
    for name in ("static384", "all768"):
        whole = np.load(embeddings / f"{name}.npy", mmap_mode="r")
        for size in sizes:
            x = whole[np.sort(np.random.default_rng(size).permutation(len(whole))[:size])]
            np.save(folder / "x.npy", x)
            yield folder / "x.npy", x


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        places = Path(sys.argv[1]), Path(scratch)
        print("| Shape | Threshold | Seconds | MB | Recall, reported | By brute force ", end="")
        print("| faiss IVF, s (nlist, nprobe) | Ratio |\n" + "| --- " * 8 + "|")
        for path, x in subsets(*places, (100_000, 300_000, 1_000_000)):
            clusters_rows(path, x)
        print(
            "\n| 300,000 rows | Columns | Threshold | Ours, s | Peer, s | Ratio |\n"
            + "| --- " * 6
            + "|"
        )
        for path, x in subsets(*places, (300_000,)):
            other_rows(path, x)
