"""Finds the data in a sheet or text file: below any title, header and units, above any totals."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from vqtools.data.dataset import distinct_names
from vqtools.data.numbers import MISSING

FIRST_ROWS, LAST_ROWS = 20, 2  # As many as `count_totals` looks at.

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£¥)]?")
_TOTALS = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|sum)[:.]?|summe|gesamt|totale|totaal|итого"
    r"|[合总總][计計]"
)


class Layout(NamedTuple):
    first_row: int  # Of the data.
    names: list[str]
    has_header: bool
    has_units: bool = False  # In the row before the first.


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def find_layout(rows: Sequence[Sequence[str]]) -> Layout:
    """`rows` are the first few, with at least one cell filled in each."""
    widest = max(map(_filled, rows))
    for top, row in enumerate(rows):
        # A title fills few cells. Above a narrow table, it is told by the header that follows.
        following = rows[top + 1 : top + 2]
        is_sparse = 2 * _filled(row) <= widest and bool(row[0].strip() or widest > 2)
        is_above_header = any(
            _filled(r) == widest > _filled(row) and _is_words(r) for r in following
        )
        if is_sparse or (is_above_header and any(not _is_words(r) for r in rows[top + 2 :])):
            continue
        if _is_header(row, rows[top + 1 :]):
            has_units = _is_units(rows[top + 1 :], len(row))
            return Layout(top + 1 + has_units, distinct_names(row), True, has_units)
        break
    top = next((n for n, row in enumerate(rows) if not _is_words(row)), 0)
    return Layout(top, distinct_names([""] * len(rows[top])), False)


def count_totals(last: Sequence[Sequence[str]], first: Sequence[Sequence[str]], rows: int) -> int:
    """How many of the `last` of so many `rows` are only numbers after a word like "Total".

    A word that the `first` rows use too is a value like any other.
    """
    first = first[: min(rows // 2, FIRST_ROWS)]
    for count, row in enumerate(reversed(last)):
        label, *rest = [cell.strip().lower() for cell in row if cell.strip()] or [""]
        numbers = [cell for cell in rest if cell not in MISSING]
        is_used = any(cell.strip().lower() == label for other in first for cell in other)
        if is_used or not (_TOTALS.fullmatch(label) and numbers and all(map(is_number, numbers))):
            return count
    return len(last)


def say_passed_over(path: object, place: str, what: str) -> None:
    logging.getLogger("vqtools").warning(f"{path}, {place}: passed over {what}.")


def _is_units(rows: Sequence[Sequence[str]], width: int) -> bool:
    """Whether the first row has a word or a dash above each column of numbers, and no number."""
    if len(rows) < 3 or not _is_words(rows[0]):
        return False
    cells = [cell.strip().lower() for cell in rows[0]]
    below = [[row[n].strip() for row in rows[1:] if n < len(row)] for n in range(len(cells))]
    is_numbers = [2 * sum(map(is_number, column)) > sum(map(bool, column)) for column in below]
    seen = {cell.lower() for column in below for cell in column}
    gaps = seen | set(MISSING) - {"-", "–"}
    units = [cell for cell, is_one in zip(cells, is_numbers, strict=True) if is_one]
    others = [cell for cell, is_one in zip(cells, is_numbers, strict=True) if not is_one]
    if any(cell and (cell in seen or re.search(r"\d", cell)) for cell in others):
        return False  # An id, a date or a category: this is a row of data, with faults.
    words = [unit for unit in units if unit not in MISSING]
    # One word is more likely a slip, and dashes beside a name or a date are more likely gaps.
    is_plain = (
        width > 1 and not any(others) and (len(words) != 1 or len(units) == 1 or "-" in units)
    )
    is_marked = any(word[0] in "([" for word in words)
    return any(unit not in gaps for unit in units) and (len(words) > 1 or is_plain or is_marked)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_words(row: Sequence[str]) -> bool:
    return not any(map(is_number, row))


def _is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    if _is_words(row):
        return True
    # Numbers can be names too: 0, 1, 2 from pandas, or years.
    names = [cell.strip() for cell in row if is_number(cell)]
    if len(names) >= 2 and all(name.isdecimal() for name in names):
        counts_up = all(int(b) - int(a) == 1 for a, b in pairwise(names))
        is_like_data = all(cell.strip().isdecimal() for other in below for cell in other)
        if counts_up and (
            1900 < int(names[0]) < 2100
            or (names[0] == "0" and (len(names) > 3 or not is_like_data))
        ):
            return True
    for place, cell in enumerate(row):
        column = [other[place] for other in below if place < len(other)]
        is_word = not is_number(cell) and cell.strip().lower() not in MISSING
        if is_word and 2 * sum(map(is_number, column)) > len(column):
            return True
    return False
