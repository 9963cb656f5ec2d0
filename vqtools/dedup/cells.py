"""Many small clusters. faiss compares each one's rows with the rows in and around it."""

import math
from dataclasses import astuple
from functools import cache, lru_cache, partial
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.dedup.kernels import MODULE
from vqtools.dedup.kernels.layout import Rule, Side
from vqtools.dedup.matching import Matcher, Matches, Search, Wanted, packed
from vqtools.dedup.vectors import Numbers
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Doubles, Rows
from vqtools.engine.seeding import plus_plus
from vqtools.engine.two_level import ITERATIONS, two_level
from vqtools.native.faiss_library import load_faiss, one_thread
from vqtools.native.target import MOST_LANES, current_target
from vqtools.runtime.executor import spread
from vqtools.runtime.journal import current as journal
from vqtools.runtime.journal import digest_of, remembered
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import empty, full

_SIDE = 512  # Of a block, whose distances then stay in the cache.
_MOST_VISITS = 12_000_000  # Of rows to clusters, held at once.
_TRAINING_ROWS = 64  # For each cluster.


class Cells:
    def __init__(
        self, matcher: Matcher, base: Numbers, size: int | None, rng: np.random.Generator
    ) -> None:
        self._matcher = matcher
        size = size or min(max(math.isqrt(len(base)) // 4, 32), 900)
        centroids = _centroids(
            matcher.base.heads.view(np.int8), base, max(len(base) // size, 1), rng
        )
        # Cutting up a family that is tighter than a match would only hide its rows from each other.
        apart = 0.4 * math.sqrt(matcher.reach) * matcher.coder.head_scale
        self._centroids = _at_least_apart(centroids.round().astype(np.float32), apart)
        codes, self.count = self._centroids.astype(np.int8), len(self._centroids)
        norms = np.square(self._centroids).sum(axis=1)
        self._tiles = packed(codes.view(np.int32), norms, np.arange(self.count, dtype=np.int32))
        self.homes = full(len(matcher.base.heads), 0, np.int32)
        (self.homes[base],) = remembered(
            (self._centroids, base), lambda: [self._nearest(matcher.base.heads, base, 1)[:, 0]]
        )

    def search(self, queries: Numbers, base: Numbers, wanted: Wanted, probes: int) -> Matches:
        """Compare each query with the base rows in that many of its nearest clusters."""
        return self._visit(queries, base, self._matcher.rule(wanted), min(probes, self.count))

    def join(self, rows: Numbers, base: Numbers, wanted: Wanted, probes: int) -> Matches:
        """Like `search`, where `base` ends with the rows, and either of a pair may find the other.

        Two chances at a pair miss far less than one at twice the probes.
        """
        matcher, keys = self._matcher, self._matcher.base.keys
        found = self._visit(base, base, matcher.rule(wanted, both_ways=True), probes)
        is_reversed = keys[found.pairs[:, 0]] < keys[found.pairs[:, 1]]
        pairs = np.where(is_reversed[:, None], found.pairs[:, ::-1], found.pairs)
        is_new, stopped = keys[pairs[:, 0]] >= keys[rows[0]], found.full
        return Matches(
            pairs[is_new],
            found.distances[is_new],
            stopped[keys[stopped] >= keys[rows[0]]],
            found.compared,
        )

    def ranks(self, queries: Numbers, matches: Numbers) -> NDArray[np.int64]:
        """For each pair, how many probes do not yet find it."""

        def ranks_from(side: Side, rows: Numbers, homes: Numbers) -> NDArray[np.int64]:
            heads = side.heads[rows].view(np.int8).astype(np.float32)
            squared = _distances(heads, self._centroids)
            return (squared < squared[np.arange(len(rows)), homes, None]).sum(axis=1)

        def rank(span: tuple[int, int]) -> NDArray[np.int64]:
            some, others, matcher = queries[slice(*span)], matches[slice(*span)], self._matcher
            ranks = ranks_from(matcher.queries, some, self.homes[others])
            if matcher.is_one_set:
                return np.minimum(ranks, ranks_from(matcher.base, others, self.homes[some]))
            return ranks

        return np.concatenate(run(rank, spans(len(queries), 256)))

    def _visit(self, queries: Numbers, base: Numbers, rule: Rule, probes: int) -> Matches:
        matcher = self._matcher
        residents = cache(lambda: _by_cell(self.homes[base, None], base, self.count))

        def visit(guests: Numbers) -> Matches:
            if probes == 1 and matcher.is_one_set:
                visitors = _by_cell(self.homes[guests, None], guests, self.count)
            else:
                nearest = self._nearest(matcher.queries.heads, guests, probes)
                visitors = _by_cell(nearest, guests, self.count)
                del nearest
            runs = spans(self.count, min(1 + self.count // 16, 32))
            parts = [(visitors.part(*cells), residents().part(*cells)) for cells in runs]
            return Matches.joined(spread(partial(_compare, matcher, rule), parts))

        search = self._centroids, digest_of(base) if journal() else None, astuple(rule), probes
        parts = np.array_split(queries, 1 + len(queries) * probes // _MOST_VISITS)
        return Matches.joined([Matches.remembered((search, p), partial(visit, p)) for p in parts])

    def _nearest(self, heads: NDArray[np.int32], rows: Numbers, count: int) -> Numbers:
        nearest, tiles = empty((len(rows), count), np.int32), self._tiles
        narrow = np.min_scalar_type(-self.count - 1)  # A spare probe is -1.

        def probe(part: tuple[int, Numbers]) -> Any:
            four, cells = (
                np.empty((heads.shape[1], 4), np.int32),
                np.empty((len(part[1]), count), np.int32),
            )
            found = np.empty((4, len(tiles) * current_target().tile), np.float32)
            MODULE.load().probe(heads, part[1], tiles, four, found, cells)
            return cells.astype(narrow)

        def take(part: tuple[int, Numbers], cells: Any) -> None:
            nearest[part[0] : part[0] + len(cells)] = cells

        parts = [(start, rows[start:stop]) for start, stop in spans(len(rows), 2048)]
        spread(probe, parts, take, far=len(rows) * self.count > 1e8)
        return nearest


def _centroids(heads: NDArray[np.int8], rows: Numbers, k: int, rng: np.random.Generator) -> Doubles:
    some = np.sort(rng.choice(rows, min(k * _TRAINING_ROWS, len(rows)), replace=False))
    step = step_for(Rows.of(heads).subset(some.astype(np.int64)), k)
    return two_level(step, k, plus_plus, ITERATIONS + 1, rng)


class _ByCell(NamedTuple):
    starts: list[int]
    rows: Numbers

    def part(self, first: int, stop: int) -> "_ByCell":
        starts = self.starts[first : stop + 1]
        return _ByCell([at - starts[0] for at in starts], self.rows[starts[0] : starts[-1]])


def _by_cell(cells: Numbers, rows: Numbers, count: int) -> _ByCell:
    """`cells` has some for each row."""
    starts, listed = np.zeros(count + 2, np.int64), empty(cells.size, np.int32)
    MODULE.load().invert(cells, rows, starts, listed)
    return _ByCell(starts.tolist(), listed)


def _compare(matcher: Matcher, rule: Rule, cells: tuple[_ByCell, _ByCell]) -> Matches:
    visitors, residents = cells
    faiss, native, head = load_faiss(), MODULE.load(), matcher.coder.head
    distances, mine, theirs = _buffers(get_ident(), head)
    pointers = [faiss.swig_ptr(array) for array in (mine, theirs, distances)]
    search = Search(matcher, rule, visitors.rows)

    def block(places: Numbers, queries: Numbers, start: int, stop: int) -> int:
        rows = residents.rows[start:stop]
        native.as_floats(matcher.queries, queries, mine, matcher.base, rows, theirs)
        # Heads are small whole numbers, so float32 is exact, whatever the BLAS.
        faiss.pairwise_L2sqr(head, len(queries), pointers[0], len(rows), *pointers[1:])
        return native.sift(*search.context, places, queries, rows, distances)

    with one_thread():
        for cell in range(len(visitors.starts) - 1):
            own = range(residents.starts[cell], residents.starts[cell + 1], _SIDE)
            size = _SIDE**2 // min(max(own.stop - own.start, 64), _SIDE)
            stop = visitors.starts[cell + 1]
            for start in range(visitors.starts[cell], stop, size):
                search.compare(block, slice(start, min(start + size, stop)), own)
    return search.matches()


@lru_cache(maxsize=256)
def _buffers(thread: int, head: int) -> list[NDArray[np.float32]]:
    shapes = _SIDE**2 + MOST_LANES, (_SIDE**2 // 64, head), (_SIDE, head)
    return [np.empty(shape, np.float32) for shape in shapes]


def _at_least_apart(points: NDArray[np.float32], distance: float) -> NDArray[np.float32]:
    is_kept = np.ones(len(points), bool)
    for start, stop in spans(len(points), _SIDE):
        is_close = np.tril(_distances(points[start:stop], points[:stop]) <= distance**2, start - 1)
        for row in np.flatnonzero(is_close.any(axis=1)):
            is_kept[start + row] = not (is_close[row] & is_kept[:stop]).any()
    return points[is_kept]


def _distances(rows: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    with one_thread():
        return load_faiss().pairwise_distances(rows, others)
