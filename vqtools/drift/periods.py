"""Cuts times into the periods of `--every`."""

import re
from typing import NamedTuple

import numpy as np

from vqtools.data.column import spelled_time
from vqtools.engine.rows import Indices
from vqtools.errors import InputError, require
from vqtools.model.timeline import Timed

MOST_PERIODS = 5000

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SHORT = {"min": "minute", "h": "hour", "d": "day", "w": "week", "q": "quarter", "y": "year"}
_SHORT |= {"m": "month", "mo": "month", "daily": "day"}
_MONDAY = 4 * 86400  # The first of 1970.


class Every(NamedTuple):
    size: float
    unit: str  # Empty for a column of plain numbers.

    @staticmethod
    def of(text: str | float) -> "Every":
        found = re.fullmatch(r"(\d+\.?\d*)? ?([a-z]*?)s?", str(text).strip().lower())
        count, unit = (float(found[1] or 1), found[2]) if found and any(found.groups()) else (0, "")
        unit = _SHORT.get(unit, unit.removesuffix("ly"))
        is_known = not unit or unit in _SECONDS or (unit in _MONTHS and count % 1 == 0)
        require(
            count > 0 and is_known,
            f"every is a minute, hour, day, week, month, quarter or year, or a count of them such "
            f'as "6 hours", not {text!r}.',
        )
        return Every(count, unit)

    def cut(self, timed: Timed, name: str) -> tuple[Indices, list[str]]:
        """Each row's period, and when each starts. A period with no rows is left out."""
        times, has_calendar = timed.times, timed.date_order is not None
        if bool(self.unit) != has_calendar:
            kind, example = ("dates", "day") if has_calendar else ("plain numbers", "100")
            raise InputError(f"{name}: the times are {kind}, so give a period such as {example}.")
        if self.unit in _MONTHS:
            span = int(self.size) * _MONTHS[self.unit]
            months = np.floor(times).astype("M8[s]").astype("M8[M]").astype(np.int64)
            starts = (months // span * span).astype("M8[M]").astype("M8[s]").astype(float)
        else:
            step = self.size * _SECONDS.get(self.unit, 1)
            origin = _MONDAY if self.unit == "week" else 0
            starts = np.floor((times - origin) / step) * step + origin
        distinct = np.unique(starts)
        if len(distinct) > MOST_PERIODS:
            raise InputError(
                f"{name}: that makes {len(distinct):,} periods, and the limit is {MOST_PERIODS:,}. "
                "Give a longer one."
            )
        spell = spelled_time if has_calendar else "{:.12g}".format
        return distinct.searchsorted(starts), list(map(spell, distinct.tolist()))
