"""Measures what a search missed, by searching exactly for a random sample of the kept rows."""

import math
from typing import NamedTuple

import numpy as np

from vqtools.dedup.deciding import Fates
from vqtools.dedup.matching import Matcher, Wanted
from vqtools.dedup.vectors import Numbers

_FEWEST_CHECKED, _MOST_CHECKED = 2000, 40_000
_MISSES_ON_TARGET = 16  # The sample is sized to show this many, if the recall is just on target.


class Recall(NamedTuple):
    value: float = 1.0
    interval: tuple[float, float] = (1.0, 1.0)  # 95% confidence, as is the bound below.
    missed_at_most: int = 0
    is_met: bool = True


def measure_recall(
    matcher: Matcher,
    fates: Fates,
    rows: Numbers,
    base: Numbers,
    target: float,
    rng: np.random.Generator,
) -> Recall:
    kept = fates.kept(rows)
    found, matches = len(rows) - len(kept), fates.of[rows]
    # One huge family would make any recall look good, so the target is met without its bulk.
    modest = int(np.bincount(matches[matches >= 0]).clip(max=20).sum())
    wanted = _MISSES_ON_TARGET * len(kept) / ((1 - target) * max(modest, 1))
    size = int(min(max(min(wanted, len(kept) / 12, _MOST_CHECKED), _FEWEST_CHECKED), len(kept)))
    sample = kept[np.sort(rng.choice(len(kept), size, replace=False))]
    check = matcher.exactly(sample, kept if matcher.is_one_set else base, Wanted(1))
    fates.compared += check.compared
    misses = len(check.pairs)

    def missed(deviations: float) -> float:
        z = deviations * math.sqrt(1 - size / max(len(kept), 1))
        count = misses + z * z / 2 + z * math.sqrt(misses + z * z / 4)  # A Poisson score bound.
        return max(round(count * len(kept) / max(size, 1), 6), misses)

    def recall(deviations: float, found: int = found) -> float:
        return found / (found + missed(deviations)) if missed(deviations) else 1.0

    is_met = not misses or min(recall(1), recall(0, modest)) >= target
    return Recall(recall(0), (recall(1.96), recall(-1.96)), math.ceil(missed(1.96)), is_met)
