"""Start-up, first-run compilation, Ctrl-C, memory, and each command as a whole process.

python benchmarks/commands.py DATA EMBEDDINGS
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import numpy as np
from inputs import load

import vqtools

data, embeddings = (Path(argument).resolve() for argument in sys.argv[1:])
COMMAND = Path(sys.executable).with_name("vqtools")


def seconds(arguments, repeats=7, **env):
    def once():
        start = time.perf_counter()
        subprocess.run([COMMAND, *arguments], check=True, capture_output=True, env=os.environ | env)
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def seconds_to_stop(arguments, after):
    process = subprocess.Popen([COMMAND, *arguments], stderr=subprocess.DEVNULL)
    time.sleep(after)
    start = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - start


def working_megabytes(x, k, **options):
    """All of the engine's memory is NumPy's, so tracemalloc sees it."""
    tracemalloc.start()
    result = vqtools.kmeans(x, k, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - result.labels.nbytes - result.squared_distances.nbytes) / 1e6


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    np.save("300k.npy", np.load(embeddings / "static384.npy", mmap_mode="r")[:300_000])
    photo = data / "images/kodak/kodim23.png"
    csv, png = ["-o", "out.csv", "--force"], ["-o", "out.png", "--force"]
    print("| Whole process | Seconds |\n| --- | --- |")
    first = seconds(["quantize", photo, *png], 1, NUMBA_CACHE_DIR=folder)
    print(f"| First `quantize`, compiling its kernels | {first:.1f} |")
    for name, arguments, repeats in [
        ("`--help`", ["--help"], 15),
        ("`dedup`, 13,083 × 384", ["dedup", embeddings / "banking.npy", *csv], 3),
    ]:
        print(f"| {name} | {seconds(arguments, repeats):.2f} |", flush=True)
    slowest = max(
        seconds_to_stop(["dedup", "300k.npy", *csv], after) for after in (0.5, 1, 1.5, 2, 2.5)
    )
    print(f"| Ctrl-C during `dedup`, slowest of five | {slowest:.2f} |\n")

print("| `kmeans` | MB beyond the input and per-row results |\n| --- | --- |")
for x, k, options in [
    (np.load(embeddings / "static384.npy", mmap_mode="r"), 256, {}),
    (np.load(embeddings / "static1024.npy", mmap_mode="r"), 4096, {"max_iter": 10}),
    (np.load(embeddings / "static1024.npy", mmap_mode="r")[:30_000], 4096, {}),
    (load("pixels:Louvre_orig", None, data, embeddings), 64, {}),
]:
    name = ", ".join(
        [f"{len(x):,} × {x.shape[1]}", *(f"{a}={b}" for a, b in {"k": k, **options}.items())]
    )
    print(f"| {name} | {working_megabytes(x, k, **options):.0f} |", flush=True)
