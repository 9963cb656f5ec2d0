"""Says which rows to compare with which: all pairs, or only those in nearby clusters."""

from dataclasses import dataclass

import faiss
import numpy as np
from numpy.typing import NDArray

from vqtools.dedup.directions import Directions
from vqtools.engine.fit import kmeans
from vqtools.engine.rows import Indices, Labels
from vqtools.engine.two_level import members
from vqtools.runtime.parallel import run, spans

Block = tuple[Indices, Indices]  # Query rows, and the base rows to compare them with.

_SIDE = 1024  # A block's scores fit in 4 MB.


def squared_distances(
    rows: NDArray[np.float32], others: NDArray[np.float32]
) -> NDArray[np.float32]:
    """On this thread: jobs already run side by side, so faiss must not start threads of its own."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return faiss.pairwise_distances(rows, others)
    finally:
        faiss.omp_set_num_threads(before)


def all_pairs(queries: Indices, base: Indices) -> list[Block]:
    return [
        (queries[slice(*some)], base[slice(*others)])
        for some in spans(len(queries), _SIDE)
        for others in spans(len(base), _SIDE)
    ]


@dataclass(frozen=True)
class Cells:
    """Many small clusters of the base rows."""

    centroids: NDArray[np.float32]
    homes: Labels  # Each base row's cluster.

    @staticmethod
    def fit(base: Directions, places: Indices, cluster_size: int, seed: int) -> "Cells":
        k = max(1, len(places) // cluster_size)
        weights = np.zeros(len(base))
        weights[places] = 1
        usable = np.flatnonzero(~base.is_zero)
        vectors = base.vectors if len(usable) == len(base) else base.vectors[usable]
        fit = kmeans(
            vectors,
            k,
            weights=weights[usable],
            metric="cosine",
            method="two-level",
            seed=seed,
            drop_empty=True,
        )
        homes = np.zeros(len(base), np.int32)
        homes[usable] = fit.labels
        return Cells(fit.centroids.astype(np.float32), homes)

    def nearest(self, queries: Directions, count: int) -> NDArray[np.int32]:
        """The `count` nearest clusters of each query row, nearest first."""

        def search(span: tuple[int, int]) -> NDArray[np.int32]:
            squared = squared_distances(queries.unit(np.arange(*span)), self.centroids)
            some = np.argpartition(squared, count - 1, axis=1)[:, :count]
            order = np.take_along_axis(squared, some, axis=1).argsort(axis=1, kind="stable")
            return np.take_along_axis(some, order, axis=1).astype(np.int32)

        return np.concatenate(run(search, spans(len(queries), _SIDE // 2)))

    def blocks(self, probes: NDArray[np.int32], queries: Indices, base: Indices) -> list[Block]:
        """Each cluster's base rows, with the queries that probe that cluster."""
        k = len(self.centroids)
        visitors = members(probes[queries].ravel(), k)
        return [
            block
            for visits, residents in zip(visitors, members(self.homes[base], k), strict=True)
            if len(visits) and len(residents)
            for block in all_pairs(queries[visits // probes.shape[1]], base[residents])
        ]
