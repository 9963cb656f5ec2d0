"""Compression: train on a sample, encode every row, and measure what a search then loses."""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.compress.assembly import assemble
from vqtools.compress.budget import ID_BYTES, bytes_for, check_budget, shape_for, smallest_reaching
from vqtools.compress.encoding import encode_rows
from vqtools.compress.exam import TOP, Exam
from vqtools.compress.index import Opened
from vqtools.compress.kernels import MODULE
from vqtools.compress.kernels.layout import CODES
from vqtools.compress.result import Compressed
from vqtools.compress.sampling import draw_sample
from vqtools.compress.searching import search
from vqtools.compress.training import train
from vqtools.compress.vectors import Metric, Vectors
from vqtools.data.dataset import Reading
from vqtools.data.loading import check_results
from vqtools.engine.rows import Labels
from vqtools.errors import InputError, require
from vqtools.native.faiss_library import one_thread
from vqtools.runtime import progress
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable

_SAMPLE_ROWS = 10_000
_COVERED = 0.99  # Of true neighbours, the share that lies in the lists that a search looks in.


@scalable
def compress_vectors(
    data: Any,
    bytes: int | None = None,
    *,
    ratio: float | None = None,
    recall: float | None = None,
    metric: Metric = "euclidean",
    lists: int | None = None,
    output: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Compressed:
    """Replace each vector with at most `bytes` bytes: by default, a 32nd of its size as float32.

    ratio, recall: other budgets: so many times smaller, or the fewest bytes that reach this.
    metric: what searches go by: "euclidean", "cosine" or "ip" (inner product).
    lists: how many coarse clusters, or 0 for none. By default, large sets get them.
    output: where to write the faiss index.
    `reading` takes the fields of `Reading`: vector, columns, text, encoder and so on.
    """
    check_budget(bytes, ratio, recall, lists)
    require(metric in ("euclidean", "cosine", "ip"), "metric is euclidean, cosine or ip.")
    check_results([], [Path(output) if output else None], [data], force=True)
    with own_threads(threads):
        vectors = Vectors.of(data, metric, Reading(**reading))
        if len(vectors) < CODES:
            raise InputError(
                f"{vectors.name} has {len(vectors)} rows, and training needs at least {CODES}. "
                "So few are smaller as they are."
            )
        size = int(bytes or bytes_for(ratio, vectors.dimensions))
        build = partial(_build, vectors, lists, seed)
        if recall is None:
            result = build(size)
        else:
            least = ID_BYTES + 1 if lists else 1
            largest = shape_for(
                vectors.dimensions + ID_BYTES, len(vectors), vectors.dimensions, lists
            )
            result = smallest_reaching(recall, build, size, least, largest.bytes)
        if output:
            with progress.stage("Writing"):
                result.save(output)
    return result


def _build(vectors: Vectors, lists: int | None, seed: int, size: int) -> Compressed:
    shape, rng = (
        shape_for(size, len(vectors), vectors.dimensions, lists),
        np.random.default_rng(seed),
    )
    MODULE.compile_if_needed()
    with progress.stage("Training"):
        sample, exam = draw_sample(vectors, shape, rng)
        codec = train(sample, shape, vectors.metric, rng)
        del sample
    with progress.stage("Encoding"):
        encoded = encode_rows(vectors, codec, shape, exam)
    with progress.stage("Measuring recall"), one_thread():
        opened = Opened(assemble(codec, encoded, vectors.metric))
        if shape.lists:
            opened.inner.nprobe = _probe_for(opened, exam, encoded.lists)
        error, variance = encoded.error, encoded.variance
        del encoded
        queries = replace(vectors, rows=vectors.rows.subset(exam.numbers))
        found = search(opened, queries, TOP + 1, vectors)
        # Re-ranking looks in more lists, so its screening is not what a plain search finds.
        screened = search(opened, queries, TOP + 1).rows if shape.lists else found.screened
        plain, reranked = exam.mark(screened), exam.mark(found.rows)
    return Compressed(
        index=opened.whole,
        rows=len(vectors),
        dimensions=vectors.dimensions,
        metric=vectors.metric,
        bytes_per_vector=shape.bytes,
        lists=opened.lists,
        probe=opened.inner.nprobe if shape.lists else 0,
        error=error,
        relative_error=error / variance if variance else 0.0,
        recall=plain.value,
        recall_error=plain.error,
        recall_reranked=reranked.value,
        queries=len(exam.numbers),
        name=vectors.name,
        _on_a_sample=partial(_build_on_a_sample, vectors, seed),
    )


def _build_on_a_sample(vectors: Vectors, seed: int, size: int) -> Compressed:
    count = len(vectors)
    picks = np.random.default_rng(seed).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    sample = replace(vectors.rows, array=vectors.read(np.sort(picks)), picks=None)
    return _build(replace(vectors, rows=sample), 0, seed, size)


def _probe_for(opened: Opened, exam: Exam, lists: Labels) -> int:
    nearest_first = opened.inner.quantizer.search(opened.turn(exam.queries), opened.lists)[1]
    ranks = np.take_along_axis(nearest_first.argsort(axis=1), lists[exam.neighbours], axis=1)
    needed = np.sort(ranks, axis=None)[math.ceil(_COVERED * ranks.size) - 1] + 1
    return max(int(needed), math.ceil(opened.lists / 64))  # Real queries may be less typical.
