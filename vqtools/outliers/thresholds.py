"""What counts as far, judged from the scores of ordinary rows."""

import math

import numpy as np

from vqtools.data.scaling import quantile
from vqtools.engine.rows import Doubles
from vqtools.errors import InputError


def calibrated(held_out: Doubles, percentile: float) -> float:
    """The score that a new, clean row passes with the asked chance."""
    count = len(held_out)
    if (count + 1) * (100 - percentile) < 75:
        needed = math.ceil(round(75 / (100 - percentile), 6))
        remedy = f"at least {needed:,} rows" if needed <= 20_000 else "a lower percentile"
        raise InputError(
            f"The reference is too small for the percentile {percentile:g}: it takes {remedy}."
        )
    # A new row is equally likely to fall in each of the count + 1 spaces between the scores.
    return float(np.interp((count + 1) * percentile / 100, np.arange(1, count + 1), held_out))


def penalty(usual: Doubles) -> float:
    """What a kind of cell that the reference never had adds to a score."""
    return 2 * quantile(usual, 0.999) or 1.0


def reach(usual: Doubles, rows: int) -> float:
    """What an exponential tail, fitted below the outliers, would reach in so many rows."""
    lower, upper = quantile(usual, 0.8), quantile(usual, 0.95)
    return upper + (upper - lower) / math.log(4) * math.log(max(rows, 200))


def apart_from_reference(scores: Doubles, held_out: Doubles) -> int:
    """How many scores lie beyond anything that the reference's tail would give."""
    high, higher = quantile(held_out, 0.99), quantile(held_out, 0.999)
    limit = max(reach(held_out, len(scores)), 1.25 * higher, higher + 4 * (higher - high))
    return int(np.count_nonzero(scores > limit * (1 + 1e-9)))


def apart_from_rest(scores: Doubles) -> int:
    """How many scores lie out of the tail's reach, and beyond a gap that is no accident.

    In any tail up to a power law, the log-ratio of the i-th score to the next, times i, has one
    mean for all i (Hill 1975). A gap is several times that.
    """
    count = min(max(len(scores) // 10, 10), len(scores))
    top = -np.sort(np.partition(-scores, count - 1)[:count])
    if count < 10 or not top[0]:
        return 0
    ratios = np.log(top[:-1].clip(1e-9 * top[0]) / top[1:].clip(1e-9 * top[0]))
    spacings = ratios * np.arange(1, count)
    is_gap = (ratios > math.log(1.15)) & (spacings >= 5 * spacings[count // 2 :].mean())
    is_gap &= top[:-1] > reach(scores, len(scores))
    return int(np.flatnonzero(is_gap)[-1]) + 1 if is_gap.any() else 0
