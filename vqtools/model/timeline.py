"""Cuts a reference into stretches of time, whose differences show how much rows move together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vqtools.data.dataset import Dataset
from vqtools.engine.rows import Doubles, Indices
from vqtools.errors import InputError

FEWEST_STRETCHES = 8

_MOST_STRETCHES = 32


class Timed(NamedTuple):
    times: Doubles  # Seconds, for dates.
    date_order: str | None  # None for plain numbers.


@dataclass(frozen=True)
class Timeline:
    column: str
    date_order: str | None
    bounds: Doubles  # Where each stretch starts, and the last ends. Empty if times hardly differ.

    @staticmethod
    def of(column: str, timed: Timed) -> tuple[Timeline, Indices]:
        """Also each row's stretch. Rows of one time stay together, if there are enough times."""
        times, date_order = timed
        order = np.argsort(times, kind="stable")
        count = min(_MOST_STRETCHES, max(len(times) // 10, 1))
        starts = np.unique(times[order[np.arange(count) * len(times) // count]])
        if len(starts) >= FEWEST_STRETCHES:
            timeline = Timeline(column, date_order, np.append(starts, times[order[-1]]))
            return timeline, timeline.stretches(times)
        stretches = np.empty(len(times), np.int64)
        stretches[order] = np.arange(len(times)) * count // len(times)
        return Timeline(column, date_order, np.zeros(0)), stretches

    def stretches(self, times: Doubles) -> Indices:
        return np.searchsorted(self.bounds[1:-1], times, side="right")

    def is_mixed_with(self, times: Doubles) -> bool:
        """Whether other rows come from all through the same span, as alternate days would."""
        if not len(self.bounds):
            return False
        inside = times[(times >= self.bounds[0]) & (times <= self.bounds[-1])]
        met = int(np.count_nonzero(np.bincount(self.stretches(inside))))
        return len(inside) >= 0.8 * len(times) and 2 * met >= len(self.bounds) - 1


def times_of(dataset: Dataset, column: str, usual_order: str | None = None) -> Timed:
    """A row with no time follows the row above it."""
    from vqtools.data.tables import one_column
    from vqtools.data.times import read_times

    name = one_column(dataset, column)
    times, order = read_times(dataset, name, dataset.date_order, usual_order)
    is_known = ~np.isnan(times)
    if not is_known.any():
        raise InputError(f'{dataset.name}: the column "{name}" has no times.')
    if is_known.all():
        return Timed(times, order)
    places = np.where(is_known, np.arange(len(times)), is_known.argmax())
    return Timed(times[np.maximum.accumulate(places)], order)
