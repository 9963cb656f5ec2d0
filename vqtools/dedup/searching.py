"""The two searches: of every pair, and of nearby clusters until the recall is met."""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from vqtools.dedup.cells import Cells
from vqtools.dedup.deciding import Fates, Ways
from vqtools.dedup.matching import Matcher
from vqtools.dedup.recall import Recall, measure_recall
from vqtools.dedup.vectors import Numbers
from vqtools.runtime import progress
from vqtools.runtime.parallel import spans

_FIRST_PROBES, _FEWEST_PROBES = 16, 4
_FAISS_COST = 8  # Of comparing every row with every row, against the exact search.
_RANKED = 4000
# Aim at this share of the misses that the target allows, counting a family once: lower while
# probes are few, and so cheap.
_CHEAP_PROBES, _CHEAP_AIM, _AIM = 28, 0.4, 0.75


def search_exactly(matcher: Matcher, rows: Numbers, base: Numbers) -> Fates:
    """In waves, so that rows which one wave drops cost the next nothing."""
    fates, ways = Fates(matcher), Ways.exact(matcher)
    for start, stop in spans(len(rows), min(max(len(rows) // 6 + 1, 2048), 1 << 17)):
        fates.settle(rows[start:stop], _open_to(matcher, fates, rows[:start], base), ways)
    return fates


def search_clusters(
    matcher: Matcher,
    rows: Numbers,
    base: Numbers,
    size: int | None,
    target: float,
    rng: np.random.Generator,
) -> tuple[Fates, Recall]:
    """The first fifth of the rows go first, and tell how many clusters the rest should probe."""
    with progress.stage("Clustering"):
        cells = Cells(matcher, base, size, rng)
    fates, fewest = Fates(matcher), min(_FEWEST_PROBES, cells.count)
    probes = min(max(cells.count // 24, fewest), _FIRST_PROBES)
    # Past this many probes the exact search is quicker, which on a small set hardly matters.
    most = cells.count // _FAISS_COST if len(base) > 50_000 else cells.count
    ends = [len(rows) // 5] if len(rows) >= 5000 else []
    while True:
        for start, stop in pairwise([0, *ends, len(rows)]):
            wave, earlier, used = rows[start:stop], _open_to(matcher, fates, rows[:start], base), 0
            while probes > 2 * used:  # Again, if it shows that it fell far short.
                used = probes
                is_whole = probes > most
                ways = Ways.exact(matcher) if is_whole else _ways(cells, probes)
                with progress.stage("Comparing"):
                    fates.settle(wave, earlier, ways)
                if not is_whole:
                    probes = max(_probes_needed(cells, fates, wave, probes, target), fewest)
        with progress.stage("Measuring recall"):
            recall = measure_recall(matcher, fates, rows, base, target, rng)
        if recall.is_met:
            return fates, recall
        probes = fewest = 2 * used


def _ways(cells: Cells, probes: int) -> Ways:
    return Ways(
        search=partial(cells.search, probes=probes),
        join=partial(cells.join, probes=probes),
        glance=partial(cells.search, probes=1),
    )


def _open_to(matcher: Matcher, fates: Fates, settled: Numbers, base: Numbers) -> Numbers:
    """The rows outside a wave that may drop its rows."""
    return fates.kept(settled) if matcher.is_one_set else base


def _probes_needed(cells: Cells, fates: Fates, wave: Numbers, probes: int, target: float) -> int:
    """The matches in the farther half of the probed clusters foretell those beyond them."""
    dropped = wave[fates.of[wave] >= 0]
    dropped = dropped[np.unique(fates.of[dropped], return_index=True)[1]]  # One of each family.
    dropped = dropped[:: 1 + len(dropped) // _RANKED]
    if not len(dropped):
        return probes
    far = np.count_nonzero(2 * cells.ranks(dropped, fates.of[dropped]) >= probes)

    def needed(aim: float) -> int:
        excess = far / (aim * (1 - target) * len(dropped))
        return math.ceil(probes * min(excess**0.7, 4))

    return max(probes, needed(_AIM), min(needed(_CHEAP_AIM), _CHEAP_PROBES))
