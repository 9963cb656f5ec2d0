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
    def share(self) -> Doubles:
        return self.yes.sum(axis=0) / self.asked.sum(axis=0).clip(1)

    @property
    def residuals(self) -> Doubles:
        """What each batch adds to the error of `share`."""
        return (self.yes - self.share * self.asked) / self.asked.sum(axis=0).clip(1)


class Tested(NamedTuple):
    """Each is (subject, question)."""

    before: Doubles
    now: Doubles
    p_value: Doubles  # Two-sided, and not yet corrected for how many were asked.
    is_live: Any  # Not every row gave the same answer.
    error: Doubles  # The standard error of a change in a share near one half.


def compare(before: Answers, now: Answers, is_mixed: bool) -> Tested:
    """A likelihood-ratio test of two shares, with a continuity correction.

    Several batches are stretches of time, and `is_mixed` says that both sides share them. Rows
    then count for less, by as much as stretches differ more than chance would have them (Rao and
    Scott 1981).
    """
    first, second = before.asked.sum(axis=0).clip(1), now.asked.sum(axis=0).clip(1)
    pooled = (before.share * first + now.share * second) / (first + second)
    timed = before if len(before.yes) >= FEWEST_STRETCHES else now
    stretches = len(timed.yes)
    if stretches >= FEWEST_STRETCHES:
        if is_mixed:
            variance = ((before.residuals - now.residuals) ** 2).sum(axis=0)
            alone = pooled * (1 - pooled) * (1 / first + 1 / second)
        else:
            variance = _long_run_variance(timed.residuals)
            alone = timed.share * (1 - timed.share) / timed.asked.sum(axis=0).clip(1)
        inflation = _steadied(variance * stretches / (stretches - 1) / alone.clip(1e-300), timed)
        first, second = (first / inflation).clip(1), (second / inflation).clip(1)
        pooled = (before.share * first + now.share * second) / (first + second)
    squared = _deviance(before.share, first, now.share, second, pooled)
    if stretches >= FEWEST_STRETCHES:  # Student's t, as a normal deviate (Wallace 1959).
        squared = np.where(
            inflation > 1, (stretches - 1.5) * np.log1p(squared / (stretches - 1)), squared
        )
    p_value = np.reshape(
        [math.erfc(z) for z in np.sqrt(squared / 2).ravel().tolist()], squared.shape
    )
    is_asked = before.asked.any(axis=0) & now.asked.any(axis=0)
    is_live = is_asked & (pooled > 0) & (pooled < 1)
    error = np.sqrt((1 / first + 1 / second) / 4)
    return Tested(before.share, now.share, np.where(is_live, p_value, 1), is_live, error)


def _long_run_variance(residuals: Doubles) -> Doubles:
    """Allows for a stretch being like the one before it."""
    squares = (residuals**2).sum(axis=0)
    carried = (residuals[1:] * residuals[:-1]).sum(axis=0) / squares.clip(1e-300)
    carried = carried.clip(0, _MOST_CARRY_OVER)
    return squares * (1 + carried) / (1 - carried)


def _steadied(inflation: Doubles, timed: Answers) -> Doubles:
    """An answer that few stretches gave can't show its own inflation, so it takes its subject's."""
    is_shown = np.minimum((timed.yes > 0).sum(axis=0), (timed.yes < timed.asked).sum(axis=0)) >= 4
    usual = (inflation * is_shown).sum(axis=1) / is_shown.sum(axis=1).clip(1)
    return np.maximum(inflation, np.where(is_shown, 0, usual[:, None])).clip(1)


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
