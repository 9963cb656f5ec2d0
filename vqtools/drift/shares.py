"""The one test that drift uses: whether the same share of rows says yes, before and now."""

import math
from typing import Any, NamedTuple

import numpy as np

from vqtools.engine.rows import Doubles
from vqtools.model.timeline import FEWEST_STRETCHES

_MOST_CARRY_OVER = 0.6  # Any more would write off a real trend as a long wander.


class Answers(NamedTuple):
    """Rows that say yes, and rows asked, as (batch, subject, question)."""

    yes: Any
    asked: Any

    @staticmethod
    def of(yes: Any, asked: Any) -> "Answers":
        """`yes` may leave out the subjects' axis, and `asked` any last axes."""
        yes = yes[:, None] if yes.ndim == 2 else yes
        asked = asked.reshape(*asked.shape, *[1] * (3 - asked.ndim))
        return Answers(yes.astype(float), np.broadcast_to(asked, yes.shape).astype(float))

    @property
    def total(self) -> Doubles:
        return self.asked.sum(axis=0).clip(1)

    @property
    def share(self) -> Doubles:
        return self.yes.sum(axis=0) / self.total

    @property
    def variance(self) -> Doubles:
        """Of `share`, if rows are independent."""
        return self.share * (1 - self.share) / self.total

    @property
    def residuals(self) -> Doubles:
        """What each batch adds to the error of `share`."""
        return (self.yes - self.share * self.asked) / self.total


class Tested(NamedTuple):
    """Each is (subject, question)."""

    before: Doubles
    now: Doubles
    p_value: Doubles  # Two-sided, and not yet corrected for how many were asked.
    is_live: Any  # Not every row gave the same answer.
    error: Doubles  # The standard error of a change in a share near one half.


def compare(before: Answers, now: Answers, is_mixed: bool, trust: float = 1) -> Tested:
    """A likelihood-ratio test of two shares, with a continuity correction.

    Several batches are stretches of time, and `is_mixed` says that both sides share them. Rows
    then count for less, by as much as stretches differ more than chance would have them (Rao and
    Scott 1981). Each row of `before` counts for `trust` of that.
    """
    stretches = max(len(before.yes), len(now.yes))
    inflation = _inflation(before, now, is_mixed) if stretches >= FEWEST_STRETCHES else np.ones(1)
    first, second = (trust * before.total / inflation).clip(1), (now.total / inflation).clip(1)
    pooled = (before.share * first + now.share * second) / (first + second)
    squared = _deviance(before.share, first, now.share, second, pooled)
    if stretches >= FEWEST_STRETCHES:  # Student's t, as a normal deviate (Wallace 1959).
        student = (stretches - 1.5) * np.log1p(squared / (stretches - 1))
        squared = np.where(inflation > 1, student, squared)
    p_value = np.vectorize(math.erfc, otypes=[float])(np.sqrt(squared / 2))
    is_asked = before.asked.any(axis=0) & now.asked.any(axis=0)
    is_live = is_asked & (pooled > 0) & (pooled < 1)
    error = np.sqrt((1 / first + 1 / second) / 4)
    return Tested(before.share, now.share, np.where(is_live, p_value, 1), is_live, error)


def _inflation(before: Answers, now: Answers, is_mixed: bool) -> Doubles:
    """How many times the variance of independent rows the stretches show."""
    if is_mixed:
        # Slow changes then touch both sides alike, and cancel. A clump, such as a holiday, may
        # happen to fall on one side only, so each side's own are allowed for too.
        alone = before.variance + now.variance
        together = ((before.residuals - now.residuals) ** 2).sum(axis=0) / alone.clip(1e-300)
        clumps = [
            (np.diff(side.residuals, axis=0) ** 2).sum(axis=0) / 2 / side.variance.clip(1e-300)
            for side in (before, now)
        ]
        return _steadied(np.max([together, *clumps], axis=0), before)
    timed = before if len(before.yes) >= FEWEST_STRETCHES else now
    residuals = timed.residuals
    squares = (residuals**2).sum(axis=0)
    carried = (residuals[1:] * residuals[:-1]).sum(axis=0) / squares.clip(1e-300)
    carried = carried.clip(0, _MOST_CARRY_OVER)  # A stretch can be like the one before it.
    return _steadied(squares * (1 + carried) / (1 - carried) / timed.variance.clip(1e-300), timed)


def _steadied(inflation: Doubles, timed: Answers) -> Doubles:
    """An answer that few stretches gave shows little, so it leans on its subject's others."""
    shown = np.minimum((timed.yes > 0).mean(axis=0), (timed.yes < timed.asked).mean(axis=0))
    usual = (inflation * shown).sum(axis=1) / shown.sum(axis=1).clip(1e-300)
    count = len(timed.yes)
    return (np.maximum(inflation, (1 - shown) * usual[:, None]) * count / (count - 1)).clip(1)


def _deviance(
    before: Doubles, first: Doubles, now: Doubles, second: Doubles, pooled: Doubles
) -> Doubles:
    # How many rows each cell of the two-by-two table is from what no change would give.
    excess = np.sign(now - before) * (np.abs(now - pooled) * second - 0.5).clip(0)
    total = np.zeros(pooled.shape)
    for count, side in ((first, -1), (second, 1)):
        for share, answer in ((pooled, 1), (1 - pooled, -1)):
            expected = (count * share).clip(1e-300)
            seen = (expected + side * answer * excess).clip(1e-300)
            total += 2 * seen * np.log(seen / expected)
    return total.clip(0)
