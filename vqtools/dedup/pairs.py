"""Streams every matching pair to a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.dedup.index import Index
from vqtools.dedup.inputs import Input
from vqtools.dedup.limit import Limit
from vqtools.dedup.matching import EVERY, Wanted
from vqtools.dedup.vectors import Numbers
from vqtools.errors import InputError

MAX_PAIRS = 250_000_000

_SAMPLE_ROWS, _BATCH_ROWS = 200, 4096
_MOST_AT_FIRST = 1024  # Matches for each row of a batch. Rows with more are taken a few at a time.


def write_pairs(
    path: Path, index: Index, inputs: list[Input], limit: Limit, rng: np.random.Generator
) -> None:
    """By an exact search, whichever search decided the rows."""
    from vqtools.data.results import write_parts

    rows, matcher = index.queries, index.matcher
    copies = np.flatnonzero(index.is_copy).astype(np.int32)
    if not matcher.is_one_set:  # Each copy is a leak of its own.
        rows = np.concatenate([rows, copies])
        rows, copies = rows[matcher.queries.keys[rows].argsort()], copies[:0]

    def refuse(count: str) -> None:
        raise InputError(
            f"{inputs[0].dataset.name}: {count} pairs match, and the limit for {path} is "
            f"{MAX_PAIRS:,}. Be stricter, or use the results' duplicate_of."
        )

    sample = rows[np.sort(rng.choice(len(rows), min(len(rows), _SAMPLE_ROWS), replace=False))]
    seen = 0.0
    for pairs, _ in _batches(index, sample):
        if (seen := seen + len(pairs) * len(rows) / max(len(sample), 1)) > 3 * MAX_PAIRS:
            refuse(f"over {2 * MAX_PAIRS:,}")

    def parts() -> Iterator[dict[str, Any]]:
        total = len(copies)
        yield columns(np.c_[copies, index.firsts[copies]], np.zeros(len(copies)))
        for pairs, distances in _batches(index, rows):
            if (total := total + len(pairs)) > MAX_PAIRS:
                refuse(f"over {MAX_PAIRS:,}")
            yield columns(pairs, distances)

    def columns(pairs: Numbers, distances: Any) -> dict[str, Any]:
        mine, theirs = pairs.T.astype(np.int64, order="C")
        found = {"row": mine, "match": theirs, limit.measure: limit.measured(distances)}
        for name, given, numbers in (("id", inputs[0], mine), ("match_id", inputs[-1], theirs)):
            if given.id_column:
                found[name] = given.cells(given.id_column, numbers)
        return found

    write_parts(path, parts())


def _batches(index: Index, rows: Numbers) -> Iterator[tuple[Numbers, Any]]:
    """Pairs and their squared distances, never very many at once."""
    exactly, base = index.matcher.exactly, index.base
    for start in range(0, len(rows), _BATCH_ROWS):
        found = exactly(
            rows[start : start + _BATCH_ROWS], base, Wanted(_MOST_AT_FIRST, is_kept=False)
        )
        is_whole = ~np.isin(found.pairs[:, 0], found.full)
        yield _in_order(found.pairs[is_whole], found.distances[is_whole])
        for first in range(0, len(found.full), 32):
            yield _in_order(
                *exactly(found.full[first : first + 32], base, Wanted(EVERY, is_kept=False))[:2]
            )


def _in_order(pairs: Numbers, distances: Any) -> tuple[Numbers, Any]:
    order = pairs[:, 0].argsort(kind="stable")
    return pairs[order], distances[order]
