"""compress against faiss's OPQ+PQ: `python benchmarks/compression.py FILE.npy:ROWS:BYTES...`.

The queries are 1,000 rows that neither tool is given. Both run as whole processes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import faiss
import numpy as np
from measuring import measured_run, row, table

import vqtools

# "np" leaves out polysemous training, which takes long and does nothing for a plain search.
PEER = """
import sys, faiss, numpy as np
x, size = np.load(sys.argv[1], mmap_mode="r"), sys.argv[2]
index = faiss.index_factory(x.shape[1], f"OPQ{size},PQ{size}np")
index.train(x[np.sort(np.random.default_rng(0).permutation(len(x))[:65536])])
index.add(x)
faiss.write_index(index, sys.argv[3])
"""


def recall(x, queries, truth, found):
    """A tie with the tenth true neighbour is a hit."""
    tenth, distances = (
        np.square(x[rows] - queries[:, None].astype(float)).sum(axis=2) for rows in (truth, found)
    )
    return (distances <= tenth.max(axis=1, keepdims=True) + 1e-9).mean()


def compare(path, count, size, folder):
    everything = np.load(path, mmap_mode="r")
    order = np.random.default_rng(1).permutation(len(everything))
    queries, x = everything[order[:1000]], everything[np.sort(order[1000 : 1000 + count])]
    data, ours, theirs = (folder / name for name in ("x.npy", "ours.faiss", "theirs.faiss"))
    np.save(data, x)
    truth = faiss.knn(queries, x, 10)[1]
    own = measured_run(
        "-m", "vqtools", "compress", data, "--bytes", size, "-o", ours, "--force", "--json"
    )
    peer = measured_run("-c", PEER, data, size, theirs)
    plain, peers = (
        recall(x, queries, truth, vqtools.search_index(index, queries).neighbor)
        for index in (ours, theirs)
    )
    reranked = recall(x, queries, truth, vqtools.search_index(ours, queries, rerank=x).neighbor)
    row(
        f"{Path(path).stem}, {len(x):,} × {x.shape[1]}",
        size,
        f"{plain:.3f} ({json.loads(own.output)['recall']:.3f})",
        f"{peers:.3f}",
        f"{reranked:.3f}",
        f"{own.seconds:.1f}",
        f"{peer.seconds:.0f}",
        f"{peer.seconds / own.seconds:.0f}×",
        f"{own.megabytes:.0f}",
    )


if __name__ == "__main__":
    subprocess.run([sys.executable, "-m", "compileall", "-q", *vqtools.__path__], check=True)
    vqtools.compress_vectors(np.random.default_rng(0).random((999, 8)))  # Compiles the kernels.
    table(
        "Data",
        "Bytes",
        "Recall (reported)",
        "faiss",
        "Re-ranked",
        "Seconds",
        "faiss",
        "Ratio",
        "MB",
    )
    for case in sys.argv[1:]:
        name, *numbers = case.rsplit(":", 2)
        with tempfile.TemporaryDirectory() as temporary:
            compare(name, *map(int, numbers), Path(temporary))
