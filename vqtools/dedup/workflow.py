"""Near-duplicates: collapse copies, cluster, compare inside clusters, and check the recall."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.loading import load
from vqtools.data.vectors import vectors_of
from vqtools.dedup.cells import Block, Cells, all_pairs
from vqtools.dedup.directions import Directions
from vqtools.dedup.matching import KEPT, Matcher, keep_first
from vqtools.engine.rows import Doubles, Indices
from vqtools.errors import InputError, naming, require
from vqtools.runtime import progress
from vqtools.runtime.parallel import use_threads

_FIRST_PROBES = 16
_FEWEST_CHECKED, _MOST_CHECKED = 1000, 8000
_EXACT_BASE_ROWS = 8000  # Clustering and its check cost as much as this many comparisons a row.


@dataclass(frozen=True)
class Duplicates:
    keep: NDArray[np.bool_]
    duplicate_of: Indices  # The kept row that this one matches, or -1.
    similarity: Doubles  # The cosine with that row, or NaN.
    recall: float  # The share of near-duplicates found, identical copies aside.
    recall_interval: tuple[float, float]  # 95% confidence.
    search: str
    pairs_compared: int
    data: Dataset = field(repr=False)

    @property
    def rows(self) -> int:
        return len(self.keep)

    @property
    def kept(self) -> int:
        return int(self.keep.sum())


def find_duplicates(
    data: Any,
    *,
    threshold: float = 0.95,
    against: Any = None,
    recall: float = 0.99,
    search: Literal["auto", "clusters", "exact"] = "auto",
    cluster_size: int = 200,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Duplicates:
    """Drop each row whose cosine with an earlier, kept row is at least `threshold`.

    With `against`, drop instead each row that matches a row of that set, which `duplicate_of`
    then indexes. The search widens until the measured recall reaches `recall`.
    `reading` takes the fields of `Reading`: array, vector, columns, ignore, encoding, decimal.
    """
    require(0 < threshold <= 1, f"threshold is a cosine, above 0 and at most 1, not {threshold}.")
    require(0 < recall <= 1, f"recall must be above 0 and at most 1, not {recall}.")
    require(search in ("auto", "clusters", "exact"), "search is auto, clusters or exact.")
    require(cluster_size >= 1, f"cluster_size must be 1 or more, not {cluster_size}.")
    options = Reading(**reading)
    with use_threads(threads):
        dataset = load(data, options)
        queries = base = _directions(dataset, options)
        if against is not None:
            reference = load(against, options, "the reference")
            base = _directions(reference, options)
            if base.vectors.shape[1] != queries.vectors.shape[1]:
                raise InputError(
                    f"{dataset.name} has {queries.vectors.shape[1]} dimensions, but "
                    f"{reference.name} has {base.vectors.shape[1]}."
                )
        job = _Job(Matcher(queries, base, threshold), np.random.default_rng(seed))
        if search == "auto":
            is_small = min(len(job.query_rows), len(job.base_rows)) <= _EXACT_BASE_ROWS
            search = "exact" if is_small or recall == 1 else "clusters"
        if search == "exact" or recall == 1 or not len(job.base_rows):
            of, measured = job.decide(job.every_pair), (1.0, 1.0, 1.0)
        else:
            of, measured = job.search_clusters(cluster_size, recall, seed)
        of = job.with_copies(of)
        dropped = np.flatnonzero(of != KEPT)
        similarity = np.full(len(of), np.nan)
        similarity[dropped] = queries.cosines(dropped, base, of[dropped])
    compared = job.matcher.compared
    return Duplicates(
        of == KEPT, of, similarity, measured[1], measured[::2], search, compared, dataset
    )


def _directions(dataset: Dataset, options: Reading) -> Directions:
    vectors = vectors_of(dataset, options)
    with naming(dataset.name), progress.stage("Checking rows"):
        directions = Directions(vectors)
    if zeros := int(directions.is_zero.sum()):
        message = "%s: rows of zeros have no direction, so they match nothing. There are %d."
        logging.getLogger("vqtools").warning(message, dataset.name, zeros)
    return directions


class _Job:
    """One search, over the rows that are neither zero nor a copy of an earlier one."""

    def __init__(self, matcher: Matcher, rng: np.random.Generator) -> None:
        self.matcher, self._rng = matcher, rng
        self._firsts = matcher.queries.first_copies()
        self.query_rows = self.base_rows = _distinct(matcher.queries, self._firsts)
        if not self.matcher.is_one_set:
            self.base_rows = _distinct(matcher.base, matcher.base.first_copies())

    def every_pair(self, queries: Indices, base: Indices) -> list[Block]:
        blocks = all_pairs(queries, base)
        return [(a, b) for a, b in blocks if a[-1] > b[0]] if self.matcher.is_one_set else blocks

    def decide(self, blocks: Callable[[Indices, Indices], list[Block]]) -> Indices:
        """For each row, the row that it duplicates among those that `blocks` pairs it with."""
        of = np.full(len(self.matcher.queries), KEPT)
        with progress.stage("Comparing"):
            if self.matcher.is_one_set:
                keep_first(self.matcher, blocks, self.query_rows, of)
            else:
                best = self.matcher.best_matches(blocks(self.query_rows, self.base_rows))
                of[best.query] = best.base
        return of

    def search_clusters(
        self, cluster_size: int, recall: float, seed: int
    ) -> tuple[Indices, tuple[float, float, float]]:
        """Probe more and more neighbouring clusters, until the recall is met."""
        with progress.stage("Clustering"):
            cells = Cells.fit(self.matcher.base, self.base_rows, cluster_size, seed)
        k, count, probes = len(cells.centroids), _FIRST_PROBES, np.zeros((0, 0), np.int32)
        count = min(count, 1 + k // 8)
        while count < k:
            if count > probes.shape[1]:
                with progress.stage("Finding neighbouring clusters"):
                    probes = cells.nearest(self.matcher.queries, min(2 * count, k))
            of = self.decide(partial(cells.blocks, probes[:, :count]))
            measured, is_met = self._check(of, recall)
            if is_met:
                return of, measured
            count *= 2
        return self.decide(self.every_pair), (1.0, 1.0, 1.0)

    def with_copies(self, of: Indices) -> Indices:
        """A copy shares its first's match, or within one set matches its first."""
        shared = of[self._firsts]
        is_copy = self._firsts != np.arange(len(of))
        return np.where(is_copy & (shared == KEPT) & self.matcher.is_one_set, self._firsts, shared)

    def _check(self, of: Indices, target: float) -> tuple[tuple[float, float, float], bool]:
        """Search exactly for a sample of kept rows. Gives the recall's low end, value and top."""
        kept = self.query_rows[of[self.query_rows] == KEPT]
        found = len(self.query_rows) - len(kept)
        # One huge family would make any recall look good, so the target is met without its bulk.
        modest = int(np.unique(of[of != KEPT], return_counts=True)[1].clip(max=20).sum())
        wanted = 10 * len(kept) / ((1 - target) * max(modest, 1))  # Ten misses, if just on target.
        size = int(min(max(wanted, _FEWEST_CHECKED), _MOST_CHECKED, len(kept)))
        sample = np.sort(self._rng.choice(kept, size, replace=False))
        with progress.stage("Measuring recall"):
            blocks = self.every_pair(sample, kept if self.matcher.is_one_set else self.base_rows)
            missed = np.isin(self.matcher.best_matches(blocks).query, sample).sum()

        def recall_at(deviations: float, found: int = found) -> float:
            z = deviations * math.sqrt(1 - size / max(len(kept), 1))
            count = missed + z * z / 2 + z * math.sqrt(missed + z * z / 4)  # A Poisson score bound.
            total = found + count * len(kept) / max(size, 1)
            return float(found / total) if total > 1e-9 else 1.0

        is_met = not missed or min(recall_at(1), recall_at(0, modest)) >= target
        return (recall_at(1.96), recall_at(0), min(recall_at(-1.96), 1.0)), is_met


def _distinct(directions: Directions, firsts: Indices) -> Indices:
    return np.flatnonzero((firsts == np.arange(len(firsts))) & ~directions.is_zero)
