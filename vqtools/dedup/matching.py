"""Finds the pairs of rows that match, a block at a time; and the exact search, of all blocks."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import lru_cache, partial
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.dedup.codes import Coder, Codes
from vqtools.dedup.kernels import MODULE
from vqtools.dedup.kernels.layout import Rule, Scratch, Side, Sparse, Tally
from vqtools.dedup.vectors import Numbers, Vectors
from vqtools.engine.kernel_step import aligned, source_of
from vqtools.engine.kernels.layout import padded
from vqtools.engine.rows import Doubles
from vqtools.native.target import MOST_LANES, current_target
from vqtools.runtime.executor import spread
from vqtools.runtime.journal import remembered
from vqtools.runtime.parallel import checkpoint, run, spans
from vqtools.runtime.workspace import for_workers, full, joined

EVERY = 2**31 - 1

_QUERIES, _AREA = 512, 1 << 20  # Of a block.
_LONG_SEARCH = 1e7  # Pairs. Fewer are not worth saving or sending.


class Matches(NamedTuple):
    pairs: Numbers  # (pair, 2): a query and a base row.
    distances: Doubles  # Squared.
    full: Numbers  # The queries that stopped early.
    compared: int

    @staticmethod
    def joined(parts: Sequence["Matches"]) -> "Matches":
        *arrays, compared = zip(_NONE, *parts, strict=True)
        pairs, distances, stopped = map(joined, arrays)
        return Matches(pairs, distances, stopped, sum(compared))

    @staticmethod
    def remembered(step: Any, find: Callable[[], "Matches"]) -> "Matches":
        def as_arrays() -> list[Any]:
            *arrays, compared = find()
            return [*arrays, np.array([compared])]

        pairs, distances, stopped, compared = remembered(step, as_arrays)
        return Matches(pairs, distances, stopped, int(compared[0]))


_NONE = Matches(np.zeros((0, 2), np.int32), np.zeros(0), np.zeros(0, np.int32), 0)


class Wanted(NamedTuple):
    most: int  # For each query.
    best_only: bool = False
    is_kept: bool = True  # In the work folder, to resume from.


def side_of(vectors: Vectors, codes: Codes, keys: NDArray[np.int64]) -> Side:
    factors = full(len(vectors), 1.0, shared=True)
    if vectors.is_cosine:
        np.divide(1, codes.lengths, out=factors, where=codes.lengths > 0)
    sparse = Sparse(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
    if (matrix := vectors.sparse) is not None:
        sparse = Sparse(*map(for_workers, (matrix.starts, matrix.features, matrix.values)))
    heads = codes.heads.view(np.int32)
    return Side(source_of(vectors.rows), factors, sparse, heads, codes.norms, codes.tails, keys)


def packed(
    heads: NDArray[np.int32], norms: NDArray[np.float32], rows: Numbers, shared: bool = False
) -> NDArray[np.int32]:
    tile = current_target().tile
    tiles = aligned((-(-len(rows) // tile), heads.shape[1] + 2, tile), np.int32, shared)

    def pack(span: tuple[int, int]) -> None:
        MODULE.load().pack(heads, norms, rows[slice(*span)], tiles[span[0] // tile :])

    run(pack, spans(len(rows), 1 << 16))
    return tiles


class Matcher(NamedTuple):
    """Lists of rows are always in the order of their keys."""

    queries: Side
    base: Side
    is_one_set: bool  # Then a query matches only earlier rows.
    reach: float  # The squared distance that makes a match.
    coder: Coder
    errors: tuple[float, float]  # The most that rounding moves a pair's heads, and its tails.
    stretch: float  # The most that a distance is overstated before coding.

    def rule(self, wanted: Wanted, both_ways: bool = False) -> Rule:
        to_code, tail_step = (
            self.coder.head_scale * self.stretch,
            self.coder.head_scale / self.coder.tail_scale,
        )
        head_reach = int(min(math.sqrt(self.reach) * to_code + self.errors[0], 1000) ** 2) + 0.5
        refused = (0, 0 if both_ways else EVERY) if self.is_one_set else (0, -1)
        slack = math.hypot(self.errors[0], self.errors[1] * tail_step)
        return Rule(
            self.reach,
            head_reach,
            to_code,
            slack,
            tail_step**2,
            *refused,
            wanted.most,
            wanted.best_only,
        )

    def eligible(self, queries: Numbers, base: Numbers) -> tuple[int, int]:
        """The stretch of `base` that the queries' groups and turns leave open."""
        first, last = int(self.queries.keys[queries[0]]), int(self.queries.keys[queries[-1]])
        ends = first >> 32 << 32, last if self.is_one_set else last | 0xFFFFFFFF
        start, stop = (bisect_left(base, end, key=self.base.keys.__getitem__) for end in ends)
        return start, stop

    def exactly(self, queries: Numbers, base: Numbers, wanted: Wanted) -> Matches:
        """Misses nothing, until a query has all that it wants. It meets the earliest rows first."""
        if not len(queries):
            return Matches.joined([])
        base, rule = base[slice(*self.eligible(queries, base))], self.rule(wanted)
        if len(queries) * len(base) < _LONG_SEARCH:
            return self._compare_all(queries, base, rule, far=False)
        find = partial(self._compare_all, queries, base, rule, far=True)
        if not wanted.is_kept:
            return find()
        return Matches.remembered((queries, base, astuple(rule)), find)

    def _compare_all(self, queries: Numbers, base: Numbers, rule: Rule, far: bool) -> Matches:
        size, base = min(max(len(queries) // 8, 64), _QUERIES), for_workers(base) if far else base
        tiles = packed(self.base.heads, self.base.norms, base, shared=far)
        lanes, width = tiles.shape[2], _AREA // size // MOST_LANES * MOST_LANES

        def match(some: Numbers) -> Matches:
            search = Search(self, rule, some)
            four = np.empty((self.base.heads.shape[1], 4), np.int32)

            def screen(places: Numbers, queries: Numbers, start: int, stop: int) -> int:
                block = places, queries, base[start:stop], tiles[start // lanes :], four
                return MODULE.load().screen(*search.context, *block)

            start, stop = self.eligible(search.queries, base)
            search.compare(screen, slice(None), range(start - start % lanes, stop, width))
            return search.matches()

        parts = [queries[start:stop] for start, stop in spans(len(queries), size)]
        return Matches.joined(spread(match, parts, far=far))


class Search:
    """Some queries on one thread, meeting base rows a block at a time."""

    def __init__(self, matcher: Matcher, rule: Rule, queries: Numbers) -> None:
        self.queries = queries
        tally = Tally(np.zeros(len(queries), np.int32), np.empty((len(queries), 2)))
        tally.reaches[:] = rule.reach, (math.sqrt(rule.reach) * rule.to_code + rule.slack) ** 2
        self._scratch = _scratch(get_ident(), matcher.queries.source.columns)
        self._rule, self._tally, self._compared = rule, tally, 0
        self._pairs, self._distances = [_NONE.pairs], [_NONE.distances]
        self._places = np.arange(len(queries), dtype=np.int32)
        self.context = matcher.queries, matcher.base, rule, tally, self._scratch

    def compare(self, block: Callable[..., int], some: slice, stretch: range) -> None:
        """Take `some` of the queries through a stretch of base rows, a step at a time.

        `block` takes places, their queries, and a start and a stop; it counts the pairs found.
        """
        places, queries = self._places[some], self.queries[some]
        for start in stretch:
            checkpoint()
            stop = min(start + stretch.step, stretch.stop)
            self._compared += len(places) * (stop - start)
            if found := block(places, queries, start, stop):
                self._pairs.append(self._scratch.pairs[:found].copy())
                self._distances.append(self._scratch.distances[:found].copy())
            if stop < stretch.stop and (found or self._rule.best_only):
                places = places[self._tally.counts[places] < self._rule.most]
                if not len(queries := self.queries[places]):
                    break

    def matches(self) -> Matches:
        stopped = self.queries[self._tally.counts >= self._rule.most]
        return Matches(
            np.concatenate(self._pairs), np.concatenate(self._distances), stopped, self._compared
        )


@lru_cache(maxsize=256)
def _scratch(thread: int, columns: int) -> Scratch:
    """Room for every pair of a block, of which only the part that is used takes memory."""
    pairs, lanes = np.empty((_AREA, 2), np.int32), np.empty(4 * MOST_LANES, np.float32)
    return Scratch(
        np.zeros((5, padded(columns))), np.zeros(5, np.int64), pairs, np.empty(_AREA), lanes
    )
