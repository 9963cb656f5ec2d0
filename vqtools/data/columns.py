"""Chooses which of a table's columns measure something, and encodes them as numbers."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vqtools.data.dataset import Dataset, Reading, name_key
from vqtools.data.features import CATEGORY_WEIGHT, Column
from vqtools.data.numbers import read_numbers, text_of
from vqtools.data.tables import matching
from vqtools.engine.rows import Doubles
from vqtools.errors import InputError

MAX_CATEGORIES = 20

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index)([\W_]|$)|^unnamed|^row$)|[a-z]I[Dd]$")
_DATE = (
    r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d|\d{4}年"
    r"|\d{1,2}[-. ]+[a-z]{3,9}[-., ]+\d\d|[a-z]{3,9}\.? \d{1,2},? \d{4})"
)


def chosen_names(dataset: Dataset, options: Reading) -> list[str]:
    names = matching(dataset, options.columns) if options.columns else dataset.table.column_names
    ignored = matching(dataset, options.ignore)
    return [name for name in names if name not in ignored]


def learn_columns(
    dataset: Dataset, options: Reading
) -> tuple[list[Column], dict[str, str], dict[str, Doubles]]:
    """The columns to use, why each other one is left out, and the numbers that were read."""
    names = chosen_names(dataset, options)
    numbers = read_numbers(dataset, names)
    columns, left_out = (
        [],
        {name: "not chosen" for name in dataset.table.column_names if name not in names},
    )
    for name in names:
        if name in numbers:
            is_index = dataset.has_header and name == "column_0"  # As pandas writes one.
            is_named_id = is_index or _ID_NAME.search(name) is not None
            learned = _number_column(name, numbers[name], is_named_id, bool(options.columns))
        else:
            learned = _category_column(name, dataset.table[name])
        if isinstance(learned, Column):
            columns.append(learned)
        elif name_key(name) in map(name_key, options.columns):
            raise InputError(
                f'{dataset.name}: the column "{name}" cannot be used: it is {learned}.'
            )
        else:
            left_out[name] = learned
    if not columns:
        reasons = "; ".join(f'"{name}" is {why}' for name, why in list(left_out.items())[:8])
        raise InputError(f"{dataset.name}: no column measures anything ({reasons}).")
    return columns, left_out, numbers


def encode(
    dataset: Dataset, columns: list[Column], numbers: dict[str, Doubles] | None = None
) -> tuple[Doubles, dict[str, int]]:
    """A row of numbers for each row, and how many cells each column was missing."""
    names = [matching(dataset, [column.name])[0] for column in columns]
    if numbers is None:
        wanted = [
            name for name, column in zip(names, columns, strict=True) if not column.categories
        ]
        numbers = read_numbers(dataset, wanted, required=True)
    encoded = np.empty((len(dataset), sum(column.width for column in columns)), order="F")
    missing, place = {}, 0
    for name, column in zip(names, columns, strict=True):
        if column.categories:
            text = text_of(dataset.table[name]).fill_null("")
            codes = (
                pc.index_in(text, pa.array(column.categories))
                .fill_null(column.width - 1)
                .to_numpy()
            )
            encoded[:, place : place + column.width] = (
                codes[:, None] == np.arange(column.width)
            ) * CATEGORY_WEIGHT
        else:
            gaps = np.isnan(numbers[name])
            encoded[:, place] = np.where(gaps, column.fill, numbers[name])
            if gaps.any():
                missing[column.name] = int(gaps.sum())
        place += column.width
    return encoded, missing


def _number_column(
    name: str, values: Doubles, is_named_id: bool, is_asked_for: bool
) -> Column | str:
    known = values[~np.isnan(values)]
    if not len(known):
        return "empty"
    if not is_asked_for and (known == known.round()).all():
        if len(known) >= 10 and (np.diff(known) == 1).all():
            return "a row counter"
        if is_named_id:
            return "an id"
    return Column(name, fill=float(np.median(known[:: 1 + len(known) // 100_000])))


def _category_column(name: str, cells: Any) -> Column | str:
    if pa.types.is_temporal(cells.type):
        return "a date"
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return "neither numbers nor text"
    values = text_of(cells).unique()
    if pc.mean(pc.match_substring_regex(values, _DATE)).as_py() > 0.5:
        return "a date"
    if len(values) > min(MAX_CATEGORIES, max(len(cells) // 2, 2)):
        return "an id" if _ID_NAME.search(name) else f"text with {len(values):,} different values"
    return Column(name, categories=sorted(values.fill_null("").to_pylist()))
