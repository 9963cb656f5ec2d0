"""Checks the options of a segmentation, which users write in several ways."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, get_args

from vqtools.errors import require

Method = Literal["kmeans", "medians", "dbscan", "spectral"]

DEFAULT_RANGE, MOST_TRIED = (2, 12), 300


@dataclass(frozen=True)
class Settings:
    """How rows are put in clusters."""

    k: int | None  # None has it chosen.
    k_range: tuple[int, int]
    method: Method
    min_size: float  # A count or, below 1, a share.
    trim: float
    eps: float | None
    neighbors: int
    seed: int

    @property
    def has_centroids(self) -> bool:
        return self.method in ("kmeans", "medians")

    def fewest(self, rows: int) -> int:
        return math.ceil(round(self.min_size * rows, 6) if self.min_size < 1 else self.min_size)


def checked_settings(
    k: Any,
    k_range: Any,
    method: Method,
    min_size: Any,
    trim: Any,
    eps: float | None,
    neighbors: int | None,
    seed: int,
) -> Settings:
    require(method in get_args(Method), f"method is one of {', '.join(get_args(Method))}.")
    count = None if k in (None, "auto") else int(k) if str(k).isdecimal() else 0
    require(count is None or count >= 1, f'k is "auto", or a whole number from 1, not {k!r}.')
    require(count is None or k_range is None, "Give k or a range for it, not both.")
    low, high = whole_numbers(DEFAULT_RANGE if k_range is None else k_range, "k_range", "2:12", 2)
    require(
        1 <= low <= high and 2 <= high <= MOST_TRIED,
        f"k_range must run upwards, and end from 2 to {MOST_TRIED}.",
    )
    settings = Settings(
        count,
        (max(low, 2), high),
        method,
        _amount(min_size, "min_size"),
        _amount(trim, "trim"),
        eps,
        neighbors or 10,
        seed,
    )
    require(settings.trim < 0.5, f"trim is a share below 0.5, not {trim}.")
    require(settings.has_centroids or not settings.trim, f"{method} cannot trim.")
    require(method != "spectral" or not settings.min_size, "spectral cannot meet a min_size.")
    require(method != "dbscan" or not (count or k_range), "dbscan finds k itself: leave it out.")
    require(
        eps is None or (method == "dbscan" and 0 < eps < math.inf),
        "eps is for dbscan, and above 0.",
    )
    require(
        neighbors is None or (not settings.has_centroids and 2 <= neighbors <= 1000),
        "neighbors is for dbscan and spectral, and from 2 to 1000.",
    )
    return settings


def whole_numbers(given: Any, name: str, example: str, count: int | None = None) -> list[int]:
    """From a number, a sequence, or text such as "2:12" or "0,3"."""
    parts = re.split(r"[:,-]|\.\.", str(given)) if isinstance(given, str | Integral) else given
    texts = [str(part).strip() for part in parts]
    is_valid = all(map(str.isdecimal, texts)) and len(texts) == (count or len(texts))
    require(is_valid, f"{name} is written like {example}, not {given!r}.")
    return list(map(int, texts))


def column_names(given: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)


def checked_names(names: Mapping[Any, str] | Sequence[str], k: int) -> dict[int, str]:
    by_number = names if isinstance(names, Mapping) else dict(enumerate(names))
    require(all(str(name).strip() for name in by_number.values()), "A name cannot be blank.")
    return {cluster_number(number, k): str(name).strip() for number, name in by_number.items()}


def cluster_number(given: Any, k: int) -> int:
    is_known = str(given).strip().isdecimal() and int(given) < k
    require(is_known, f"There is no cluster {given}: they run from 0 to {k - 1}.")
    return int(given)


def _amount(given: Any, name: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?)\s*(%?)", str(given or 0).strip())
    require(found, f"{name} is written like 50, 0.05 or 5%, not {given!r}.")
    assert found
    amount = float(found[1]) / (100 if found[2] else 1)
    require(amount < 1 or (amount % 1 == 0 and not found[2]), f"{name} cannot be {given}.")
    return amount
