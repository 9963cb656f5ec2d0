"""Puts every question to two censuses, and shares the chance of a false alarm among them."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from vqtools.drift.shares import Answers, Tested, compare
from vqtools.engine.rows import Doubles
from vqtools.model import Model
from vqtools.model.census import LEVELS, MOST_COUNTED, Census

FEWEST_ROWS = 20  # On each side of the comparison.

_EDGES = len(LEVELS) + 2
# The questions about a number, as (lower edge, upper edge): is the value between them?
RANGES = [
    *((edge, None) for edge in range(_EDGES)),
    *((edge, _EDGES - 1 - edge) for edge in range(1, _EDGES // 2)),
    *((edge, edge + 1) for edge in range(1, _EDGES - 2)),
]

# Each kind's part in the chance of a false alarm.
_PARTS = {"clusters": 2, "distance": 2, "values": 4, "correlation": 1, "categories": 2}
_PARTS |= {"missing": 1, "novel": 1, "empty": 1}
_MARGIN = 1.5  # The test is only nearly exact in the far tail of a small count.
_RARE = 0.015  # A row of a kind that was this rare in the reference...
_NEW_KIND = 4  # ...counts as this many that moved.


class Asked(NamedTuple):
    """One kind's questions, as (subject, question)."""

    tested: Tested
    p_value: Doubles  # Corrected for all that was asked.
    effect: Doubles  # The share of rows that differ.
    is_alarm: Any


class Limits(NamedTuple):
    alpha: float
    min_effect: float
    chances: int  # How many judgements share alpha.


@dataclass(frozen=True)
class Judgement:
    asked: dict[str, Asked]
    is_enough: bool
    moved: float
    detectable: float

    @property
    def p_value(self) -> float:
        return min(float(asked.p_value.min()) for asked in self.asked.values())

    @property
    def signals(self) -> list[str]:
        return [kind for kind, asked in self.asked.items() if asked.is_alarm.any()]

    @property
    def verdict(self) -> str:
        return "drift" if self.signals else "no drift" if self.is_enough else "too few rows"


def judge(model: Model, now: Census, is_mixed: bool, limits: Limits) -> Judgement:
    is_enough = bool(min(model.census.rows.sum(), now.rows.sum()) >= FEWEST_ROWS)
    before, after = _answers(model, model.census), _answers(model, now)
    # The reference's scores come from fits to its folds, which add an error of their own.
    trust = {"distance": 0.5}
    tests = {k: compare(before[k], after[k], is_mixed, trust.get(k, 1)) for k in before}
    moved = float(np.abs(tests["clusters"].now - tests["clusters"].before).sum() / 2)
    parts = sum(_PARTS[kind] for kind, tested in tests.items() if tested.is_live.any())
    asked, detectable = {}, 1.0
    for kind, tested in tests.items():
        change = tested.now - tested.before
        p_value, effect = tested.p_value, np.abs(change)
        if kind == "distance":  # Fitted rows lie closer than held-out ones, so only farther counts.
            p_value = np.where(change > 0, p_value / 2, 1)
        count = max(tested.is_live.sum(), _unasked(model) if kind == "categories" else 1)
        chances = _MARGIN * count * limits.chances * max(parts / _PARTS[kind], 1)
        p_value = (p_value * chances).clip(max=1)
        was, now_is = np.abs(tested.before - 0.5), np.abs(tested.now - 0.5)
        is_new_kind = (was > 0.5 - _RARE) & (now_is < was)
        size = np.where(is_new_kind, effect * _NEW_KIND, effect).clip(moved * (kind == "clusters"))
        is_alarm = (p_value < limits.alpha) & (size >= limits.min_effect) & is_enough
        asked[kind] = Asked(tested, p_value, effect, is_alarm)
        if kind in ("clusters", "values"):  # The latter, where there are both.
            errors = -NormalDist().inv_cdf(limits.alpha / chances / 2) + NormalDist().inv_cdf(0.8)
            detectable = errors * float(np.median(tested.error))
    return Judgement(asked, is_enough, moved, min(max(detectable, limits.min_effect), 1))


def _unasked(model: Model) -> int:
    """The commonest categories were picked from all of them, which is as good as asking all."""
    return sum(len(column.categories) for column in model.features.columns)


def _answers(model: Model, census: Census) -> dict[str, Answers]:
    rows = census.rows
    answers = {
        "clusters": Answers.of(census.clusters, rows),
        "distance": Answers.of(census.beyond, rows),
    }
    if len(model.yardstick.edges):
        between = [
            census.above[..., low] - (0 if high is None else census.above[..., high])
            for low, high in RANGES
        ]
        answers["values"] = Answers.of(np.stack(between, axis=2), filled_rows(model, census))
    if model.census.gaps.size:  # A table, and a model that counted its columns.
        answers["missing"] = Answers.of(census.gaps[..., None], rows)
        answers["novel"] = Answers.of(census.novel[..., None], rows)
        answers["empty"] = Answers.of(census.empty[:, None], rows)
    if model.census.categories.size:
        answers["categories"] = _categories(model, census)
    if census.agree.size:
        answers["correlation"] = Answers.of(census.agree, rows)
    return answers


def filled_rows(model: Model, census: Census) -> Any:
    """(batch, number): the rows that have a value."""
    features, shape = model.features, census.sums.shape
    places = [n for n, column in enumerate(features.columns) if not column.categories]
    return np.broadcast_to(census.rows[:, None] - (census.gaps[:, places] if places else 0), shape)


def _categories(model: Model, census: Census) -> Answers:
    """A subject for each column. Gaps and new values have questions of their own."""
    columns = [column for column in model.features.columns if column.categories]
    yes, start = np.zeros((len(census.rows), len(columns), MOST_COUNTED)), 0
    for number, column in enumerate(columns):
        names = column.categories[:MOST_COUNTED]
        counts = census.categories[:, start : start + len(names)]
        yes[:, number, : len(names)] = counts * np.not_equal(names, "")
        start += len(names) + 1
    return Answers.of(yes, census.rows)
