"""Finds the header among the first rows of a sheet or text file, below any title."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from vqtools.data.dataset import distinct_names
from vqtools.data.numbers import MISSING

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£¥)]?")


class Layout(NamedTuple):
    first_row: int  # Of the data.
    names: list[str]
    has_header: bool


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
            return Layout(top + 1, distinct_names(row), True)
        break
    top = next((n for n, row in enumerate(rows) if not _is_words(row)), 0)
    return Layout(top, distinct_names([""] * len(rows[top])), False)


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
