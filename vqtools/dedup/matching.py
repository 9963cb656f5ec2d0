"""Compares blocks of rows with faiss, and decides which rows are dropped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.dedup.cells import Block, squared_distances
from vqtools.dedup.directions import Directions
from vqtools.engine.rows import Indices
from vqtools.runtime.parallel import run, spans

KEPT = -1

_MOST_PAIRS = 1 << 22  # Held at once.
_BLOCKS_AT_ONCE = 32
_MARGIN = 2e-5  # float32 similarities this close to the threshold are measured again.


class Pairs(NamedTuple):
    query: Indices
    base: Indices
    similarity: NDArray[np.float32]


@dataclass
class Matcher:
    """Finds pairs at or above the threshold. Within one set, `base` is the earlier row."""

    queries: Directions
    base: Directions
    threshold: float
    compared: int = field(default=0, init=False)

    @property
    def is_one_set(self) -> bool:
        return self.queries is self.base

    def best_matches(self, blocks: list[Block]) -> Pairs:
        """For each query that has any, its most similar base row."""
        self._count(blocks)
        return _best(_joined(run(lambda block: _best(self._match(block)), blocks)))

    def all_matches(self, blocks: list[Block]) -> Pairs | None:
        """Every pair, or None as soon as there prove to be too many to hold."""
        found: list[Pairs] = []
        for start, stop in spans(len(blocks), _BLOCKS_AT_ONCE):
            self._count(blocks[start:stop])
            found += run(self._match, blocks[start:stop])
            if sum(len(pairs.query) for pairs in found) > _MOST_PAIRS:
                return None
        return _joined(found)

    def _count(self, blocks: list[Block]) -> None:
        self.compared += sum(len(queries) * len(base) for queries, base in blocks)

    def _match(self, block: Block) -> Pairs:
        queries, base = block
        squared = squared_distances(self.queries.unit(queries), self.base.unit(base))
        hits = np.flatnonzero(squared <= 2 * (1 - self.threshold + _MARGIN))
        query, match = queries[hits // len(base)], base[hits % len(base)]
        similarity, passes = 1 - squared.ravel()[hits] / np.float32(2), np.ones(len(hits), bool)
        if self.is_one_set:
            passes = query != match
        unsure = np.flatnonzero(passes & (similarity < self.threshold + _MARGIN))
        exact = self.queries.cosines(query[unsure], self.base, match[unsure])
        passes[unsure] = exact >= self.threshold - 1e-12
        if self.is_one_set:
            query, match = np.maximum(query, match), np.minimum(query, match)
        return Pairs(query[passes], match[passes], similarity[passes])


def keep_first(
    matcher: Matcher, blocks: Callable[[Indices, Indices], list[Block]], rows: Indices, of: Indices
) -> None:
    """Drop each of `rows` that matches an earlier one that is kept, by setting its `of`."""
    while len(rows):
        pairs = matcher.all_matches(blocks(rows, rows))
        if pairs is not None:
            _drop_in_order(pairs, of)
            return
        # A large family has too many pairs. Its first few members soon drop the rest.
        first, rest = np.split(rows, [max(1, len(rows) // 4)])
        keep_first(matcher, blocks, first, of)
        best = matcher.best_matches(blocks(rest, first[of[first] == KEPT]))
        of[best.query] = best.base
        rows = rest[of[rest] == KEPT]


def _drop_in_order(pairs: Pairs, of: Indices) -> None:
    """A row's fate is settled before any later row asks about it, so chains don't collapse."""
    order = _ranking(pairs)
    matches = of.data  # Plain ints: several times quicker than NumPy's in a loop.
    for start, stop in spans(len(order), 1 << 18):
        some = order[start:stop]
        for later, earlier in zip(
            pairs.query[some].tolist(), pairs.base[some].tolist(), strict=True
        ):
            if matches[later] == KEPT and matches[earlier] == KEPT:
                matches[later] = earlier


def _ranking(pairs: Pairs) -> Indices:
    """By query, then most similar first, then earliest first."""
    return np.lexsort((pairs.base, -pairs.similarity, pairs.query))


def _best(pairs: Pairs) -> Pairs:
    order = _ranking(pairs)
    firsts = order[np.flatnonzero(np.diff(pairs.query[order], prepend=-1))]
    return Pairs(pairs.query[firsts], pairs.base[firsts], pairs.similarity[firsts])


def _joined(parts: list[Pairs]) -> Pairs:
    empty = Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))
    return Pairs(*map(np.concatenate, zip(empty, *parts, strict=True)))
