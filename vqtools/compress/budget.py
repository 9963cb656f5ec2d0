"""From bytes, a ratio or a recall to the shape of an index."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple, Protocol, TypeVar

from vqtools.errors import InputError, require, require_whole

DEFAULT_RATIO = 32
ID_BYTES = 8  # faiss keeps each row's number beside its code, if rows are filed in lists.
MOST_LISTS = 65536


class Shape(NamedTuple):
    subspaces: int  # A byte each.
    lists: int  # Coarse clusters, or 0.
    corrects: bool = False  # Whether one more byte corrects the bias of the row's distances.

    @property
    def bytes(self) -> int:
        return self.subspaces + self.corrects + ID_BYTES * bool(self.lists)


def check_budget(
    size: int | None, ratio: float | None, recall: float | None, lists: int | None
) -> None:
    given = sum(value is not None for value in (size, ratio, recall))
    require(given <= 1, "Give just one of bytes, ratio and recall.")
    if size is not None:
        require_whole("bytes", size, 1)
    require(ratio is None or 1 <= ratio < math.inf, f"ratio must be 1 or more, not {ratio}.")
    require(recall is None or 0 < recall < 1, f"recall must be above 0 and below 1, not {recall}.")
    require(
        lists is None or (isinstance(lists, Integral) and 0 <= lists <= MOST_LISTS),
        f"lists must be from 0 to {MOST_LISTS:,}, not {lists!r}.",
    )


def bytes_for(ratio: float | None, dimensions: int) -> int:
    """`ratio` is against float32."""
    size = int(4 * dimensions / (ratio or DEFAULT_RATIO))
    require(
        size or ratio is None,
        f"A ratio of {ratio or 0:g} leaves under a byte of each vector's {4 * dimensions}.",
    )
    return max(size, 1)


def shape_for(size: int, rows: int, dimensions: int, lists: int | None) -> Shape:
    """Lists spare a search most of the codes, but their row numbers come out of the budget."""
    if lists is None:
        is_affordable = size >= 5 * ID_BYTES or size >= dimensions + ID_BYTES
        is_needed = rows >= (2_000_000 if is_affordable else 8_000_000) and size >= 2 * ID_BYTES
        lists = min(2 ** round(math.log2(rows) / 2), 4096) if is_needed else 0
    require(
        not lists or size > ID_BYTES,
        f"Lists take {ID_BYTES} bytes a vector, which leaves nothing of {size}.",
    )
    require(4 * lists <= rows, f"{lists:,} lists are too many for {rows:,} rows.")
    size = min(size - ID_BYTES * bool(lists), dimensions)
    # A very short code cannot spare the byte, and a very long one has little bias.
    corrects = 12 <= size <= dimensions / 2
    return Shape(size - corrects, lists, corrects)


class _Trial(Protocol):
    @property
    def recall(self) -> float: ...
    @property
    def recall_error(self) -> float: ...


Trial = TypeVar("Trial", bound=_Trial)


def smallest_reaching(
    recall: float, build: Callable[[int], Trial], start: int, least: int, most: int
) -> Trial:
    """The smallest of a ladder of sizes whose recall, less its doubt, is at least `recall`."""
    rungs = {(step << power) // 4 for step in (4, 5, 6, 7) for power in range(most.bit_length())}
    untried, wanted = sorted({most, *(n for n in rungs if least <= n < most)}), math.log(start)
    best = None
    while untried:
        size = min(untried, key=lambda rung: abs(math.log(rung) - wanted))
        trial = build(size)
        assured = trial.recall - 1.5 * trial.recall_error
        if assured >= recall:
            best = trial
        elif size == most:
            raise InputError(
                f"A recall of {recall:g} is out of reach: the largest code, of {most:,} bytes, "
                f"gives {trial.recall:.3f}. Ask for less, and search with --rerank."
            )
        untried = [rung for rung in untried if (rung < size) == (best is trial) and rung != size]
        # The log odds of a hit grow about as fast as the log of the size.
        wanted = math.log(size) + (_log_odds(recall) - _log_odds(assured)) / 1.3
    assert best
    return best


def _log_odds(share: float) -> float:
    share = min(max(share, 0.001), 0.999)
    return math.log(share / (1 - share))
