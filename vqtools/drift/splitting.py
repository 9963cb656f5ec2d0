"""Splits rows: one input into a reference and the rest, and new rows into stretches of time."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from vqtools.data.dataset import Dataset, name_key
from vqtools.engine.rows import Indices, Rows
from vqtools.errors import InputError, naming
from vqtools.model import Model
from vqtools.model.timeline import Timed, Timeline, times_of

Split = Literal["last", "random"]


class Stretches(NamedTuple):
    numbers: Indices | None = None  # Each row's.
    many: int = 1
    are_shared: bool = False  # They are the reference's own.


def held_out(
    whole: Dataset, share: float, split: Split, time: str | None, seed: int
) -> tuple[Dataset, Dataset]:
    """The reference, and the rows to check."""
    if whole.array is not None:
        with naming(whole.name):
            Rows.of(whole.array).check()  # While rows still have their own numbers.
    count = len(whole)
    if count < 3:
        raise InputError(f"{whole.name} has too few rows to hold some out.")
    cut = min(max(count - round(share * count), 2), count - 1)
    if time:
        times, order = times_of(whole, time)
        # A part by itself may not show whether the day or the month comes first.
        whole = replace(whole, date_order=order) if order in ("dmy", "mdy") else whole
    if split == "random":
        is_held = np.random.default_rng(seed).permutation(count) >= cut
    elif time:
        ranks = np.argsort(times, kind="stable")
        # Rows of one time stay together, unless that would move the cut far.
        start = times[ranks].searchsorted(times[ranks[cut]])
        cut = int(start) if start >= 2 and cut - start <= (count - cut) / 2 else cut
        is_held = np.zeros(count, bool)
        is_held[ranks[cut:]] = True
    else:
        return whole.take(slice(cut)), whole.take(slice(cut, None))
    return whole.take(np.flatnonzero(~is_held)), whole.take(np.flatnonzero(is_held))


def current_times(model: Model, dataset: Dataset, time: str | None) -> Timed | None:
    """From the column that is named or else, if the new rows have it, the model's own."""
    own, names = model.timeline, [] if dataset.table is None else dataset.table.column_names
    if not time and own and name_key(own.column) in map(name_key, names):
        time = own.column
    return times_of(dataset, time, own.date_order if own else None) if time else None


def stretches_of(model: Model, timed: Timed | None) -> Stretches:
    if timed and not model.timeline:  # Only the new rows can show how far rows move together.
        numbers = Timeline.of("", timed)[1]
        return Stretches(numbers, int(numbers.max()) + 1)
    if timed and model.timeline and model.timeline.is_mixed_with(timed.times):
        return Stretches(model.timeline.stretches(timed.times), len(model.census.rows), True)
    return Stretches()
