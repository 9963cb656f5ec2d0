"""Gets data ready to search: codes for every row, their order, and which rows are copies."""

import logging
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.ngrams import SKETCH_STRETCH
from vqtools.dedup.cells import Cells
from vqtools.dedup.codes import Codes, encode, fit_coder
from vqtools.dedup.inputs import Input
from vqtools.dedup.limit import Limit
from vqtools.dedup.matching import Matcher, side_of
from vqtools.dedup.priority import Priority, distances_from_centroids, order_by_column
from vqtools.dedup.vectors import Numbers
from vqtools.engine.rows import Doubles
from vqtools.runtime import progress
from vqtools.runtime.workspace import for_workers, stowed

Groups = NDArray[np.int64]

_SAMPLE_ROWS = 3000
# Clustering and its check cost as much as this many exact comparisons, for a query and a base row.
_QUERY_COST, _BASE_COST = 16_000, 6_000


class Index(NamedTuple):
    matcher: Matcher
    # The rows to search: neither zero nor a copy of an earlier one, in the order of their keys.
    queries: Numbers
    base: Numbers
    firsts: Numbers  # For each row of the data, its first copy.
    zeros: int
    samples: list[Doubles]  # Of random rows, from each input.

    @property
    def is_copy(self) -> NDArray[np.bool_]:
        return self.firsts != np.arange(len(self.firsts))


def exact_pairs(groups: list[Groups]) -> float:
    """How many an exact search compares."""
    sizes = [
        np.bincount(each, minlength=max(map(np.max, groups)) + 1).astype(float) for each in groups
    ]
    return float((sizes[0] * sizes[-1]).sum()) / (3 - len(groups))


def is_exact_cheaper(groups: list[Groups]) -> bool:
    return exact_pairs(groups) <= _QUERY_COST * len(groups[0]) + _BASE_COST * len(groups[-1])


def build_index(
    inputs: list[Input],
    groups: list[Groups],
    limit: Limit,
    priority: Priority,
    is_exact: bool,
    rng: np.random.Generator,
) -> Index:
    """There is one input, or two if the second is a reference."""
    sets = [each.vectors for each in inputs]
    order: NDArray[Any] = np.arange(len(sets[0]), dtype=np.int32)
    if priority.column:
        order = order_by_column(inputs[0].dataset, priority)
    stretch = 1 + 1e-5 if sets[0].sparse is None else SKETCH_STRETCH
    rows, pairs = sum(map(len, sets)), exact_pairs(groups)

    def head_cost(head: int) -> float:
        exact = pairs * (0.15 + 0.007 * head)
        visits = len(sets[0]) * 6 * math.sqrt(len(sets[-1]))
        return exact if is_exact else exact / 20 + visits * (0.7 + 0.018 * head) + rows * head * 60

    with progress.stage("Projecting"):
        draws = (
            rng.choice(len(each), min(len(each), _SAMPLE_ROWS // len(sets)), replace=False)
            for each in sets
        )
        samples = [each.read(draw).points for each, draw in zip(sets, draws, strict=True)]
        # In clusters, both of a pair find the other.
        coder = fit_coder(
            rng.permutation(np.concatenate(samples)),
            limit.radius * stretch,
            rows,
            pairs * (2 - is_exact),
            head_cost,
            rng,
        )
        codes = [encode(each, coder, number) for number, each in enumerate(sets)]
    errors = codes[0].head_error + codes[-1].head_error, codes[0].tail_error + codes[-1].tail_error
    keys = [stowed(each << 32) for each in groups]
    sides = [side_of(*parts) for parts in zip(sets, codes, keys, strict=True)]
    matcher = Matcher(sides[0], sides[-1], len(sets) == 1, limit.reach, coder, errors, stretch)
    if priority.kind in ("central", "farthest"):
        with progress.stage("Clustering"):
            homes = Cells(matcher, order.astype(np.int32), None, rng).homes
            distances = distances_from_centroids(sets[0], homes)
        order = np.argsort(distances if priority.kind == "central" else -distances, kind="stable")
    orders = [order, np.arange(len(sets[-1]), dtype=np.int32)]
    found = [_distinct(*parts) for parts in zip(inputs, codes, groups, keys, orders, strict=False)]
    (queries, firsts, zeros), base = found[0], found[-1][0]
    sides = [replace(side, keys=for_workers(side.keys)) for side in sides]  # Now that they are set.
    matcher = matcher._replace(queries=sides[0], base=sides[-1])
    return Index(matcher, queries, base, firsts, zeros, samples)


def _distinct(
    given: Input, codes: Codes, groups: Groups, keys: Groups, order: NDArray[Any]
) -> tuple[Numbers, Numbers, int]:
    """Adds each row's turn to `keys`. Returns the distinct rows, first copies, and zeros."""
    vectors = given.vectors
    keys[order] += np.arange(len(order))
    order = (keys.argsort() if groups.any() else order).astype(np.int32)
    if vectors.is_cosine:
        order = order[codes.lengths[order] > 0]
    if zeros := len(vectors) - len(order):
        what = "blank texts" if given.dataset.text_column else "rows of zeros"
        message = "%s: %s have no direction, so they match nothing. There are %d."
        logging.getLogger("vqtools").warning(message, vectors.name, what, zeros)
    firsts = vectors.first_copies(order, codes.fingerprints, groups)
    return stowed(order[firsts[order] == order]), stowed(firsts), zeros
