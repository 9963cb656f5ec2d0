"""Takes rows in turn, and drops each one that matches a row that is kept."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vqtools.dedup.kernels import MODULE
from vqtools.dedup.kernels.layout import KEPT, UNDECIDED
from vqtools.dedup.matching import Matcher, Matches, Wanted
from vqtools.dedup.vectors import Numbers
from vqtools.runtime.workspace import full, stowed

Finder = Callable[[Numbers, Numbers, Wanted], Matches]

# A large family has too many pairs to list, but its first few members soon drop the rest.
_FIRST_FEW = Wanted(16)
_BEST = Wanted(256, best_only=True)


class Ways(NamedTuple):
    """Ways to find queries' matches among base rows."""

    search: Finder
    join: Finder  # Where the base ends with the queries.
    glance: Finder | None = None  # Quick, and misses many.

    @staticmethod
    def exact(matcher: Matcher) -> "Ways":
        return Ways(matcher.exactly, matcher.exactly)


class Fates:
    """For each query, the base row that it duplicates and their squared distance, or KEPT."""

    def __init__(self, matcher: Matcher) -> None:
        count = len(matcher.queries.keys)
        self.of, self.distances = full(count, KEPT, np.int32), full(count, np.inf)
        self.compared, self._matcher, self._is_rough = 0, matcher, np.zeros(count, np.uint8)

    def kept(self, rows: Numbers) -> Numbers:
        return stowed(rows[self.of[rows] == KEPT])

    def settle(self, rows: Numbers, base: Numbers, ways: Ways) -> None:
        """Decide `rows` afresh. Within one set, `base` has the rows before them that are kept."""
        self.of[rows], self.distances[rows], self._is_rough[rows] = KEPT, np.inf, 1
        if not self._matcher.is_one_set:
            self._take_best(rows, base, ways.search)
            return
        if ways.glance:
            self._take_best(rows, base, ways.glance)
        left = self.kept(rows)
        base = np.concatenate([base, left])
        self._in_turn(left, base, ways)
        # These were dropped before all their matches were known, and a kept row may be nearer.
        rough = rows[(self._is_rough[rows] > 0) & (self.of[rows] != KEPT)]
        self._take_best(rough, self.kept(base), ways.search)

    def _in_turn(self, rows: Numbers, base: Numbers, ways: Ways) -> None:
        matches = self._find(rows, base, _FIRST_FEW, ways.join)
        self.of[rows], self._is_rough[rows], self._is_rough[matches.full] = KEPT, 0, 1
        order = self._matcher.queries.keys[matches.pairs[:, 0]].argsort(kind="stable")
        MODULE.load().decide(
            stowed(matches.pairs[order]),
            stowed(matches.distances[order]),
            self._is_rough,
            self.of,
            self.distances,
        )
        waiting = rows[self.of[rows] == UNDECIDED]
        if len(waiting):
            self._take_best(waiting, self.kept(base), ways.search)
            self._in_halves(waiting[self.of[waiting] == UNDECIDED])

    def _in_halves(self, rows: Numbers) -> None:
        """These match no row that is known to be kept, so only one another can drop them."""
        first, second = np.split(rows, [len(rows) // 2])
        exactly = Ways.exact(self._matcher)
        self._in_turn(first, first, exactly)
        self._take_best(second, self.kept(first), exactly.search)
        second = second[self.of[second] == UNDECIDED]
        self._in_turn(second, second, exactly)
        self._is_rough[rows] = 1

    def _take_best(self, rows: Numbers, base: Numbers, find: Finder) -> None:
        pairs, distances, *_ = self._find(rows, base, _BEST, find)
        order = np.lexsort((pairs[:, 1], distances, pairs[:, 0]))
        best = order[np.diff(pairs[order, 0], prepend=-1) > 0]
        best = best[distances[best] <= self.distances[pairs[best, 0]]]
        self.of[pairs[best, 0]], self.distances[pairs[best, 0]] = pairs[best, 1], distances[best]

    def _find(self, rows: Numbers, base: Numbers, wanted: Wanted, find: Finder) -> Matches:
        matches = find(rows, base, wanted) if len(rows) and len(base) else Matches.joined([])
        self.compared += matches.compared
        return matches
