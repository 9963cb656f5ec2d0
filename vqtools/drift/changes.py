"""Names the columns that changed most, and says how in the user's units."""

from collections.abc import Iterator

import numpy as np

from vqtools.data.column import Column
from vqtools.drift.judging import RANGES, Asked, Judgement, filled_rows
from vqtools.drift.result import Change
from vqtools.model import Model
from vqtools.model.census import Census

MOST_CHANGES = 10


def changes(model: Model, now: Census, judgement: Judgement) -> list[Change]:
    """Those that raise the alarm come first, largest first. Then the least likely by chance."""
    features, asked = model.features, judgement.asked
    numbers = [column for column in features.named if not column.categories]
    found = []

    def add(kind: str, at: tuple[int, int], name: str, change: str, subject: str) -> None:
        each = asked[kind]
        shares = f"{each.tested.before[at]:.1%} -> {each.tested.now[at]:.1%} of rows"
        facts = float(each.effect[at]), float(each.p_value[at]), bool(each.is_alarm[at])
        found.append(Change(name, change, *facts, f"{subject}: {shares}"))

    for at in _clearest(asked.get("values")):
        column = numbers[at[0]]
        add("values", at, column.name, *_how(model, now, asked["values"], at, column))
    categorical = [column for column in features.columns if column.categories]
    for at in _clearest(asked.get("categories"), growth=1.5):
        column = categorical[at[0]]
        add("categories", at, column.name, "categories", f'"{column.label(at[1])}"')
    for at in _clearest(asked.get("missing")):
        add("missing", at, features.watched[at[0]].name, "missing", "gaps")
    for at in _clearest(asked.get("novel")):
        column = features.watched[at[0]]
        if column in features.constants:
            add("novel", at, column.name, "no longer constant", f"other than {column.constant}")
        else:
            add("novel", at, column.name, "new values", "not in the reference")
    if pairs := asked.get("correlation"):
        # A column that has moved by itself takes all its pairs with it.
        first, second = np.triu_indices(len(numbers), 1)
        moved = {change.column for change in found if change.drift}
        for pair in np.argsort(pairs.p_value[0], kind="stable").tolist():
            names = numbers[first[pair]].name, numbers[second[pair]].name
            if pairs.is_alarm[0, pair] and moved.isdisjoint(names):
                subject = f"on the same side of its median as {names[1]}"
                add("correlation", (0, pair), names[0], "correlation", subject)
    found.sort(key=lambda c: (not c.drift, 0 if c.drift else c.p_value, -c.effect))
    return found[:MOST_CHANGES]


def _clearest(asked: Asked | None, growth: float = 1) -> Iterator[tuple[int, int]]:
    """For each subject that changed at all, its largest alarm or else its least likely change."""
    if asked is not None:
        # What has grown is more often the cause, and what has shrunk its effect.
        size = asked.effect * np.where(asked.tested.now > asked.tested.before, growth, 1)
        merit = np.where(asked.is_alarm, size, -asked.tested.p_value) + 1e-9 * size
        best = merit.argmax(axis=1)
        for subject in np.argsort(-merit.max(axis=1), kind="stable")[:MOST_CHANGES].tolist():
            if asked.effect[subject, best[subject]] > 0 and asked.tested.is_live[subject].any():
                yield subject, int(best[subject])


def _how(
    model: Model, now: Census, asked: Asked, at: tuple[int, int], column: Column
) -> tuple[str, str]:
    edges = [column.number_of(edge) for edge in model.yardstick.edges[at[0]].tolist()]
    (low, high), has_grown = RANGES[at[1]], asked.tested.now[at] > asked.tested.before[at]

    def edge(place: int) -> str:
        """With the digits that tell it from the nearest other edge."""
        others = [other for other in edges if other != edges[place]]
        return column.spelled(
            edges[place], min(others, key=lambda other: abs(other - edges[place]))
        )

    if high is not None:
        change = "shape" if high == low + 1 else "narrower" if has_grown else "wider"
        return change, f"between {edge(low)} and {edge(high)}"
    before, after = (
        column.number_of(
            float(census.sums.sum(0)[at[0]] / filled_rows(model, census).sum(0)[at[0]])
        )
        for census in (model.census, now)
    )
    means = f"mean {column.spelled(before, after)} -> {column.spelled(after, before)}"
    return "higher" if has_grown else "lower", f"{means}; above {edge(low)}"
