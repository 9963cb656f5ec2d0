"""Nearest neighbours: faiss screens on the codes, and the originals may then settle the order."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vqtools.compress.index import Opened
from vqtools.compress.kernels import MODULE
from vqtools.compress.vectors import Floats, Metric, Vectors
from vqtools.data.dataset import Reading
from vqtools.engine.rows import Doubles, Indices
from vqtools.errors import InputError, reading, require, require_whole
from vqtools.native.faiss_library import load_faiss, one_thread
from vqtools.runtime import progress
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable
from vqtools.runtime.memory import machine_memory
from vqtools.runtime.parallel import run, spans

_WIDER_PROBE = 3  # When re-ranking, a list that is passed over is most of what is lost.


@dataclass(frozen=True)
class Hits:
    neighbor: Indices  # (query, rank): rows of the compressed data, nearest first.
    distance: Doubles  # Euclidean, 1 - cosine, or minus the inner product.
    metric: Metric
    reranked: bool  # If so, distances are exact. If not, they are estimates.

    @property
    def queries(self) -> int:
        return len(self.neighbor)

    @property
    def top(self) -> int:
        return self.neighbor.shape[1]

    @property
    def query(self) -> Indices:
        return np.broadcast_to(np.arange(self.queries)[:, None], self.neighbor.shape)

    @property
    def rank(self) -> Indices:
        """The nearest is 1."""
        return np.broadcast_to(np.arange(1, self.top + 1), self.neighbor.shape)

    def columns(self) -> dict[str, Any]:
        names = "query", "rank", "neighbor", "distance"
        return {name: getattr(self, name).ravel() for name in names}


class Found(NamedTuple):
    rows: Indices
    distances: Doubles  # As `Vectors.distances` gives them.
    screened: Indices  # The best rows before any re-ranking.


@scalable
def search_index(
    index: Any,
    queries: Any,
    *,
    top: int = 10,
    rerank: Any = None,
    candidates: int | None = None,
    probe: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Hits:
    """The `top` nearest rows to each query, or all rows if there are fewer.

    index: a path, a faiss index, or the result of `compress_vectors`.
    rerank: the data that was compressed, by which the best `candidates` are put in exact order.
    probe: how many coarse clusters to look in, if the index has them.
    `reading` takes the fields of `Reading`: vector, columns, text, encoder and so on.
    """
    for name, value in (("top", top), ("candidates", candidates), ("probe", probe)):
        if value is not None:
            require_whole(name, value, 1)
    require(
        candidates is None or rerank is not None, "candidates are for rerank, which is not set."
    )
    require(candidates is None or candidates >= top, "candidates must be at least top.")
    options = Reading(**reading)
    with own_threads(threads):
        opened = Opened(index)
        asked = _queries(queries, opened, options)
        top, originals = min(int(top), opened.rows), None
        if 64 * top * len(asked) > machine_memory():
            raise InputError(f"{top * len(asked):,} hits do not fit in memory. Lower --top.")
        if rerank is not None:
            MODULE.compile_if_needed()
            originals = Vectors.of(rerank, opened.metric, options, "the rerank data")
            _check_originals(opened, originals)
        with progress.stage("Searching"):
            rows, distances, _ = search(opened, asked, top, originals, candidates, probe)
    if opened.metric != "ip":
        distances = distances.clip(0)
        distances = distances / 2 if opened.metric == "cosine" else np.sqrt(distances)
    return Hits(rows, distances, opened.metric, originals is not None)


def search(
    opened: Opened,
    queries: Vectors,
    top: int,
    originals: Vectors | None = None,
    candidates: int | None = None,
    probe: int | None = None,
) -> Found:
    count = top if originals is None else min(candidates or _enough(opened, top), opened.rows)
    if opened.lists:
        probe = probe or opened.inner.nprobe * (1 if originals is None else _WIDER_PROBE)
    rows, screened = np.empty((2, len(queries), top), np.int64)
    distances = np.empty((len(queries), top))

    def search_span(span: tuple[int, int]) -> None:
        some = slice(*span)
        asked = queries.read(some)
        with one_thread(), reading(opened.name, "an index to search"):
            turned = opened.turn(asked)
            scores, found = _screen(opened, turned, count, probe)
            screened[some] = found[:, :top]
            if originals is None:
                rows[some], distances[some] = found, _distances(opened, asked, turned, scores)
                return
        found.sort(axis=1)  # Kinder to the disk, and ties go to the earlier row.
        owners = np.arange(len(asked)).repeat(count)
        exact = originals.distances(asked, owners, found.ravel()).reshape(found.shape)
        order = exact.argsort(axis=1, kind="stable")[:, :top]
        rows[some], distances[some] = (np.take_along_axis(a, order, 1) for a in (found, exact))

    run(search_span, spans(len(queries), max(min(16, 2**20 // count), 1)))
    return Found(rows, distances, screened)


def _enough(opened: Opened, top: int) -> int:
    """The fewer bits a dimension has, the farther down a true neighbour may be."""
    sparsity = opened.dimensions / getattr(opened.inner, "code_size", opened.dimensions)
    return int((top + 5) * min(max(sparsity**1.5, 6), 200) * max(opened.rows / 30_000, 1) ** 0.25)


def _screen(
    opened: Opened, turned: Floats, count: int, probe: int | None
) -> tuple[Floats, Indices]:
    if not opened.lists:
        return opened.inner.search(turned, count)
    assert probe
    options = load_faiss().SearchParametersIVF(nprobe=min(int(probe), opened.lists))
    scores, found = opened.inner.search(turned, count, params=options)
    is_short = found[:, -1] < 0
    if is_short.any() and probe < opened.lists:
        scores[is_short], found[is_short] = _screen(opened, turned[is_short], count, 4 * probe)
    return scores, found


def _distances(opened: Opened, asked: Doubles, turned: Floats, scores: Floats) -> np.ndarray:
    if opened.is_product:
        return 2 - 2 * scores if opened.metric == "cosine" else -scores
    # faiss leaves out the part of a query that lies off the kept axes.
    missed = np.square(asked - opened.turn_back(turned)).sum(axis=1, keepdims=True)
    return scores + missed - opened.usual_correction


def _queries(queries: Any, opened: Opened, options: Reading) -> Vectors:
    asked = Vectors.of(queries, opened.metric, options, "the queries", opened.dimensions)
    if asked.dimensions != opened.dimensions:
        raise InputError(
            f"{asked.name} has {asked.dimensions} dimensions, "
            f"but {opened.name} has {opened.dimensions}."
        )
    return asked


def _check_originals(opened: Opened, originals: Vectors) -> None:
    """Other data of the same shape would give wrong answers that look right."""
    if (len(originals), originals.dimensions) != (opened.rows, opened.dimensions):
        raise InputError(
            f"{originals.name} has {len(originals):,} rows of {originals.dimensions} dimensions, "
            f"but {opened.name} has {opened.rows:,} of {opened.dimensions}. "
            "Give the data that was compressed."
        )
    length = min(32, opened.rows)
    starts = np.linspace(0, opened.rows - length, 4).astype(int).tolist()
    with one_thread(), reading(opened.name, "an index that can give its vectors back"):
        restored = np.concatenate([opened.whole.reconstruct_n(start, length) for start in starts])
    rows = np.concatenate([originals.read(slice(start, start + length)) for start in starts])
    own, other = (
        np.square(rows - np.roll(restored, shift, axis=0)).sum(axis=1)
        for shift in (0, 2 * length + 1)
    )
    if (other < own).mean() > 0.3:
        raise InputError(
            f"{originals.name} does not hold the rows of {opened.name} in their order. "
            "Give the data that was compressed."
        )
