"""Every feature beside its fastest peer: `python benchmarks/speed.py IMAGES EMBEDDINGS.npy`.

IMAGES is a folder of photographs. Each feature runs on a small input, a large one, and one ten
times as large: as a command, and as a call in a Python that has already made one small call.
Peers are left out at the largest size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measuring import measured_run, row, table
from PIL import Image

import vqtools


class Feature(NamedTuple):
    name: str
    kind: str  # Of input.
    command: str  # {x} is the input, {y} another like it, and {made} what is made beforehand.
    call: str
    peer: str
    imports: str
    code: str
    before: str = ""


READ = {"csv": "pd.read_csv(x, engine='pyarrow')", "xlsx": "pd.read_excel(x, engine='calamine')"}
NUMBERS = "n = t.select_dtypes('number').iloc[:, 1:]; n = ((n - n.mean()) / n.std()).to_numpy()"
SCIKIT = "import pandas as pd; from sklearn import cluster, ensemble, metrics"


def outliers(kind):
    read = READ.get(kind, "pd.read_parquet(x)")
    written = "parquet" if kind == "parquet" else "csv"
    code = f"""t = {read}; {NUMBERS}
t['score'] = ensemble.IsolationForest(n_jobs=-1).fit(n).score_samples(n)
if is_command: t.to_{written}('out.{written}')"""
    command = f"outliers {{x}} -o out.{written}"
    return Feature(
        f"outliers, {kind}", kind, command, "find_outliers(x)", "isolation forest", SCIKIT, code
    )


FEATURES = [
    Feature(
        "quantize",
        "images",
        "quantize {x} -o out",
        "quantize_files(x, 'out', force=True)",
        "pngquant",
        "import os",
        "os.system(f'find {x} -name \"*[0-9].png\" | OMP_NUM_THREADS=1 xargs -P $(nproc) -I@ '"
        "'sh -c \"pngquant 64 - < @ > out/\\\\$(basename @)\"')",
    ),
    Feature(
        "dedup",
        "npy",
        "dedup {x} -o out.parquet",
        "find_duplicates(x)",
        "faiss IVF",
        "import faiss, numpy as np",
        """v = np.load(x); lists = int(len(v) ** 0.5)
index = faiss.index_factory(v.shape[1], f'IVF{lists},Flat', faiss.METRIC_INNER_PRODUCT)
index.cp.max_points_per_centroid, index.nprobe = 64, 4
index.train(v); index.add(v); index.range_search(v, 0.95)""",
    ),
    *map(outliers, ("csv", "parquet", "xlsx")),
    Feature(
        "drift",
        "parquet",
        "drift {x} {y}",
        "check_drift(x, y)",
        "SciPy KS",
        "import pandas as pd; from scipy import stats",
        """a, b = (pd.read_parquet(p).select_dtypes('number').iloc[:, 1:] for p in (x, y))
[stats.ks_2samp(a[name], b[name], method='asymp') for name in a]""",
    ),
    Feature(
        "cluster",
        "parquet",
        "cluster {x} -o out.parquet",
        "segment(x)",
        "scikit-learn",
        SCIKIT,
        f"""t = pd.read_parquet(x); {NUMBERS}
fits = [cluster.KMeans(k).fit_predict(n) for k in range(2, 13)]
t['cluster'] = max(fits, key=lambda labels: metrics.calinski_harabasz_score(n, labels))
if is_command: t.to_parquet('out.parquet')""",
    ),
    Feature(
        "assign",
        "parquet",
        "assign model.json {x} -o out.parquet",
        "Model.assign(model, x)",
        "scikit-learn",
        SCIKIT,
        f"""t = pd.read_parquet(x); {NUMBERS}
t['cluster'], t['distance'] = metrics.pairwise_distances_argmin_min(n, n[:8])
if is_command: t.to_parquet('out.parquet')""",
        "cluster {y} -k 8 --save-model model.json",
    ),
    Feature(
        "compare",
        "parquet",
        "compare model.json model.json {x}",
        "compare_models(model, model, x)",
        "scikit-learn",
        SCIKIT,
        f"""t = pd.read_parquet(x); {NUMBERS}
a, b = (metrics.pairwise_distances_argmin(n, n[at : at + 8]) for at in (0, 8))
metrics.adjusted_rand_score(a, b), metrics.normalized_mutual_info_score(a, b)""",
        "cluster {y} -k 8 --save-model model.json",
    ),
    Feature("compress", "npy", "compress {x} -o out.faiss", "compress_vectors(x)", "", "", ""),
    Feature(
        "search",
        "npy",
        "search made.faiss queries.npy -o out.parquet",
        "search_index('made.faiss', 'queries.npy')",
        "faiss",
        "import faiss, numpy as np",
        "faiss.read_index('made.faiss').search(np.load('queries.npy'), 10)",
        "compress {x} -o made.faiss",
    ),
    Feature(
        "decompress",
        "npy",
        "decompress made.faiss -o out.npy",
        "decompress_vectors('made.faiss')",
        "faiss",
        "import faiss, numpy as np",
        """index = faiss.read_index('made.faiss'); v = index.reconstruct_n(0, index.ntotal)
if is_command: np.save('out.npy', v)""",
        "compress {x} -o made.faiss",
    ),
    Feature(
        "cluster --report",
        "parquet",
        "cluster {x} --report out.html",
        "write_report(vqtools.segment(x), 'out.html')",
        "",
        "",
        "",
    ),
]
SIZES = {"images": (1, 20), "npy": (5000, 100_000), "xlsx": (1000, 20_000)}
TABLE_SIZES = (2000, 300_000)

TIMED = """
import sys, time
imports, code, x, y, warm = sys.argv[1:]
exec(imports)
is_command = not warm
if warm:
    exec(code, globals() | {"x": warm, "y": warm})
times = []
while not times or (warm and len(times) < 3 and times[0] < 1):
    start = time.perf_counter()
    exec(code)
    times.append(time.perf_counter() - start)
print(min(times))
"""


def orders(count, seed):
    """Skewed amounts, counts and a category, in five kinds of customer."""
    rng, kinds = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(5, 11))
    kind = rng.choice(5, count, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    logs = 2 + kinds[kind] + rng.normal(0, 0.3, (count, 11))
    frame = pd.DataFrame(np.exp(logs).round(2)).add_prefix("amount_")
    frame.insert(0, "order_id", np.arange(count))
    channel = np.array(["web", "shop", "phone"])[(kind + (rng.random(count) < 0.2)) % 3]
    return frame.assign(items=rng.poisson(1 + 2 * kind), channel=channel)


def made(kind, count, given, seed=1):
    path = Path(f"{count}-{seed}.{kind}")
    if path.exists():
        return path
    if kind == "images":
        path.mkdir()
        photographs, rng = sorted(given.images.iterdir()), np.random.default_rng(seed)
        for first, photograph in enumerate(photographs[:count]):
            whole = Image.open(photograph).convert("RGB")
            whole.thumbnail((1920, 1920))
            for number in range(first, count, len(photographs)):
                left, top = (
                    int(rng.integers(max(n, 1))) for n in np.subtract(whole.size, (1024, 768))
                )
                whole.crop((left, top, left + 1024, top + 768)).save(
                    path / f"{number}.png", compress_level=3
                )
    elif kind == "npy":
        rows = np.load(given.embeddings, mmap_mode="r")
        np.save(path, rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:count])])
    else:
        write = getattr(orders(count, seed), f"to_{'excel' if kind == 'xlsx' else kind}")
        write(path, index=False)
    return path


def best(*arguments):
    """Short runs are repeated."""
    runs = [measured_run(*arguments)]
    while len(runs) < 3 and runs[0].seconds < 1.5:
        runs.append(measured_run(*arguments))
    return min(runs, key=lambda run: run.seconds)


def measure(feature, given):
    small, large = SIZES.get(feature.kind, TABLE_SIZES)
    for count in (small, large, 10 * large):
        x, warm = (made(feature.kind, n, given) for n in (count, small))
        y = made("parquet", count, given, 2) if feature.kind == "parquet" else x
        before, command = (
            ["-m", "vqtools", *text.format(x=x, y=y).split(), "--force", "-q"]
            for text in (feature.before, feature.command)
        )
        if feature.before:
            measured_run(*before)
        own, imports = best(*command), "import vqtools"
        if "model" in feature.call:
            imports += "; model = vqtools.load_model('model.json')"
        call = float(
            measured_run("-c", TIMED, imports, f"vqtools.{feature.call}", x, y, warm).output
        )
        ratios = ["", ""]
        if feature.peer and count <= large:
            peer = "-c", TIMED, feature.imports, feature.code, x, y
            theirs = best(*peer, "").seconds, float(measured_run(*peer, warm).output)
            ratios = [f"{a / b:.1f}×" for a, b in zip(theirs, (own.seconds, call), strict=True)]
        name, peer = (feature.name, feature.peer) if count == small else ("", "")
        row(
            name,
            f"{count:,}",
            f"{own.seconds:.2f}",
            ratios[0],
            f"{call:.3f}",
            ratios[1],
            f"{own.megabytes:.0f}",
            peer,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=lambda name: Path(name).resolve())
    parser.add_argument("embeddings", type=lambda name: Path(name).resolve())
    parser.add_argument("--only", nargs="*", help="Features whose names start so.")
    parser.add_argument("--inputs", help="Keep the inputs in this folder, for another run.")
    given = parser.parse_args()
    subprocess.run([sys.executable, "-m", "compileall", "-q", *vqtools.__path__], check=True)
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(given.inputs or temporary)
        Path("out").mkdir(exist_ok=True)
        np.save("queries.npy", np.load(made("npy", 5000, given, 3))[:200])
        table("Feature", "Size", "Command, s", "Ratio", "Python, s", "Ratio", "MB", "Peer")
        for feature in FEATURES:
            if feature.name.startswith(tuple(given.only or [""])):
                measure(feature, given)
