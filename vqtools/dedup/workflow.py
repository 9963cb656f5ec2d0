"""Near-duplicates: collapse copies, cluster, compare inside clusters, and check the recall."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np

from vqtools.data.dataset import Reading
from vqtools.data.loading import check_results
from vqtools.data.subsets import subset_paths, write_subset
from vqtools.dedup.deciding import Fates
from vqtools.dedup.index import Index, build_index, is_exact_cheaper
from vqtools.dedup.inputs import Named, codes_of, load_inputs
from vqtools.dedup.judging import random_pairs, stricter_counts
from vqtools.dedup.kernels import MODULE
from vqtools.dedup.limit import Limit
from vqtools.dedup.pairs import write_pairs
from vqtools.dedup.priority import Priority
from vqtools.dedup.recall import Recall
from vqtools.dedup.result import Duplicates
from vqtools.dedup.searching import search_clusters, search_exactly
from vqtools.engine.rows import Doubles, Indices
from vqtools.errors import require
from vqtools.runtime import progress
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable
from vqtools.runtime.parallel import use_threads
from vqtools.runtime.workspace import stowed


@scalable
def find_duplicates(
    data: Any,
    *,
    threshold: float | None = None,
    max_distance: float | None = None,
    against: Any = None,
    recall: float = 0.99,
    search: Literal["auto", "clusters", "exact"] = "auto",
    cluster_size: int | None = None,
    keep: str = "first",
    within: str | None = None,
    label: str | None = None,
    id: str | None = None,
    ids: Any = None,
    against_ids: Any = None,
    pairs: str | os.PathLike[str] | None = None,
    write_kept: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Duplicates:
    """Drop each row whose cosine with an earlier, kept row is at least `threshold` (0.95).

    max_distance: in place of a cosine, the greatest Euclidean distance.
    against: drop instead each row that matches a row of this set, which `duplicate_of` indexes.
    recall: the search widens until its measured recall reaches this.
    keep: which rows come first: first, max:COLUMN, min:COLUMN, central or farthest.
    within: compare only rows that agree in this column.
    label: mark duplicates that disagree in this column.
    id, ids, against_ids: the column of ids; and a file, sequence or table beside each set.
    pairs, write_kept: where to write every matching pair, and the kept rows.
    `reading` takes the fields of `Reading`: vector, columns, text, encoding and so on.
    """
    limit, priority, options = (
        Limit.of(threshold, max_distance),
        Priority.of(keep),
        Reading(**reading),
    )
    require(0 < recall <= 1, f"recall must be above 0 and at most 1, not {recall}.")
    require(search in ("auto", "clusters", "exact"), "search is auto, clusters or exact.")
    require(cluster_size is None or cluster_size >= 1, "cluster_size must be 1 or more.")
    require(
        against is None or keep == "first", "Against a reference, there is no order to keep by."
    )
    require(against is not None or against_ids is None, "There are ids for a reference, but none.")
    kept_paths = subset_paths(data, Path(write_kept)) if write_kept else []
    check_results(
        [Path(pairs)] if pairs else [], kept_paths, (data, against, ids, against_ids), force=True
    )
    sources, rng = (
        [(data, ids), (against, against_ids)][: 1 + (against is not None)],
        np.random.default_rng(seed),
    )
    with use_threads(threads):
        inputs = load_inputs(
            sources, options, Named(id, within, label, priority.column), limit.is_cosine
        )
        groups, labels = codes_of(inputs, within), codes_of(inputs, label)
        if search == "auto":
            is_cheap = not cluster_size and is_exact_cheaper(groups)
            search = "exact" if recall == 1 or pairs or is_cheap else "clusters"
        MODULE.compile_if_needed()
        with own_threads(None):
            is_exact = search == "exact" or recall == 1
            index = build_index(inputs, groups, limit, priority, is_exact, rng)
            if is_exact or not (len(index.queries) and len(index.base)):
                with progress.stage("Comparing"):
                    fates, measured = (
                        search_exactly(index.matcher, index.queries, index.base),
                        Recall(),
                    )
            else:
                fates, measured = search_clusters(
                    index.matcher, index.queries, index.base, cluster_size, recall, rng
                )
            matches, distances = _with_copies(index, fates)
            with progress.stage("Trying stricter limits"):
                stricter = stricter_counts(index, fates, distances, limit)
            if pairs:
                write_pairs(Path(pairs), index, inputs, limit, rng)
        is_dropped = matches >= 0
        if kept_paths:
            write_subset(inputs[0].dataset, ~is_dropped, kept_paths, options)
    return Duplicates(
        duplicate_of=matches,
        recall=measured.value,
        recall_interval=measured.interval,
        missed_at_most=measured.missed_at_most,
        search=search,
        pairs_compared=fates.compared,
        copies=int((is_dropped & index.is_copy).sum()),
        zeros=index.zeros,
        stricter=stricter,
        random_pairs=random_pairs(index, limit),
        label_conflict=is_dropped & (labels[0] != labels[-1][matches]) if label else None,
        limit=limit,
        values=np.where(is_dropped, limit.measured(distances), np.nan),
        _inputs=inputs,
        _label=label,
    )


def _with_copies(index: Index, fates: Fates) -> tuple[Indices, Doubles]:
    """A copy shares its first's match, or within one set matches its first if that is kept."""
    firsts = index.firsts
    matches, distances = stowed(fates.of[firsts].astype(np.int64)), stowed(fates.distances[firsts])
    if index.matcher.is_one_set:
        is_of_first = (matches < 0) & index.is_copy
        matches[is_of_first], distances[is_of_first] = firsts[is_of_first], 0
    return matches, distances
