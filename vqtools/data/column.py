"""How one column of a table becomes features, and how they read as the user's values again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from vqtools.engine.rows import Doubles

CATEGORY_WEIGHT = 0.5**0.5  # Two categories then lie one standard deviation apart.


@dataclass(frozen=True)
class Column:
    """A number or a date is one feature.

    A category has a feature for each value and a last one for any other or, if it has `counts`,
    just one: how common the value is. The value "" stands for a missing one.
    """

    name: str
    fill: float = 0.0  # Stands in for a missing number.
    categories: Sequence[str] = ()
    counts: Sequence[int] = ()
    log_unit: float = 0.0  # If set, a number counts as log(1 + number / log_unit).
    date_order: str | None = None  # Set for a date, which counts in seconds.
    weight: float = 1.0
    complete: bool = False  # The reference had no gap in it.
    spellings: Sequence[str] = ()  # Of the first categories, as the user typed them.

    @property
    def width(self) -> int:
        return 1 if self.counts else len(self.categories) + 1

    def label(self, place: int) -> str:
        """A category, for people to read."""
        if place == len(self.categories):
            return "(new)"
        names = self.spellings if place < len(self.spellings) else self.categories
        return names[place] if self.categories[place] else "(missing)"

    @property
    def constant(self) -> str:
        """The one value of a column that has just one."""
        return self.label(0) if self.categories else self.spelled(self.fill)

    def feature_of(self, numbers: Doubles) -> Doubles:
        if not self.log_unit:
            return numbers
        return np.copysign(np.log1p(np.abs(numbers) / self.log_unit), numbers)

    def features_by_category(self) -> Doubles:
        """A row for each category, and a last for any other."""
        if self.counts:  # Below five, a count is mostly chance.
            return np.log(np.array([*self.counts, 0])[:, None] + 5) / 2
        return np.eye(self.width) * CATEGORY_WEIGHT

    def numbers_of(self, features: Doubles) -> Doubles:
        if not self.log_unit:
            return features
        return np.copysign(np.expm1(np.abs(features)) * self.log_unit, features)

    def number_of(self, feature: float) -> float:
        return float(self.numbers_of(np.asarray(feature)))

    def spelled(self, number: float, beside: float | None = None) -> str:
        """In full, or with just the digits that tell it from the number that it stands `beside`."""
        if self.date_order:
            return spelled_time(number)
        if beside is not None:
            step = abs(number - beside) or abs(number) or 1
            # A far value must not round a small one to zero. A mean of zero stays zero.
            step = min(step, max(abs(number), min(step, 1))) or 1
            number = round(number, 1 - math.floor(math.log10(step)))
        return f"{number + 0:.15g}"


def spelled_time(seconds: float) -> str:
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(seconds))
    return str(moment).removesuffix(" 00:00:00")
