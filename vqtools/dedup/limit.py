"""What makes two rows duplicates: a cosine, or a Euclidean distance."""

import math
from typing import Any, NamedTuple

import numpy as np

from vqtools.errors import require

DEFAULT_THRESHOLD = 0.95

_COSINES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999, 1)


class Limit(NamedTuple):
    is_cosine: bool
    value: float

    @staticmethod
    def of(threshold: float | None, max_distance: float | None) -> "Limit":
        if max_distance is not None:
            require(threshold is None, "Give either a threshold or a greatest distance, not both.")
            require(
                0 <= max_distance < 1e140, f"max_distance must be 0 or more, not {max_distance}."
            )
            return Limit(False, float(max_distance))
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        require(
            0 < threshold <= 1, f"threshold is a cosine, above 0 and at most 1, not {threshold}."
        )
        return Limit(True, float(threshold))

    @property
    def measure(self) -> str:
        return "similarity" if self.is_cosine else "distance"

    @property
    def reach(self) -> float:
        """The squared distance, between rows of length 1 for a cosine, with room for rounding."""
        return 2 * (1 - self.value) + 2e-12 if self.is_cosine else self.value**2 * (1 + 1e-12)

    @property
    def radius(self) -> float:
        return math.sqrt(self.reach)

    def measured(self, squared_distances: Any) -> Any:
        """In the limit's own terms."""
        return 1 - squared_distances / 2 if self.is_cosine else np.sqrt(squared_distances)

    def stricter(self) -> list["Limit"]:
        """A few round values, from just past this one to no difference at all."""
        if not self.is_cosine:
            shares = (0.75, 0.5, 0.25, 0) if self.value else ()
            return [Limit(False, float(f"{self.value * share:.3g}")) for share in shares]
        above = [value for value in _COSINES if value > self.value]
        if len(above) > 6:
            above = [*above[:3], *(value for value in above[3:] if value in (0.9, 0.95, 0.99, 1))]
        return [Limit(True, float(value)) for value in above]
