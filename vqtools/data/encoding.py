"""Encodes a table's chosen columns as numbers, and keeps note of what that would hide."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from vqtools.data.column import Column
from vqtools.data.dataset import Dataset
from vqtools.data.features import Cells, Mask
from vqtools.data.numbers import distinct_cells, read_numbers, text_of
from vqtools.data.tables import cells_as_text, own_name
from vqtools.data.times import read_times
from vqtools.engine.rows import Doubles, Labels
from vqtools.errors import InputError
from vqtools.runtime.parallel import run
from vqtools.runtime.workspace import empty, stowed


class Labelled(NamedTuple):
    names: list[str]  # In lower case, with "" for missing.
    codes: Labels  # Each row's place among them.
    spellings: Any  # Each name as it was first typed.


Read = Doubles | Labelled


def labelled(cells: Any) -> Labelled:
    typed, codes = distinct_cells(cells)
    names, merged = distinct_cells(text_of(typed).fill_null(""))
    return Labelled(
        names.to_pylist(),
        stowed(merged[codes]),
        typed.take(np.unique(merged, return_index=True)[1]),
    )


def encode(
    dataset: Dataset,
    columns: list[Column],
    constants: list[Column],
    read: dict[str, Any] | None = None,
) -> tuple[Doubles, Cells]:
    """A row of features for each row. `read` has the cells, if they have been read already."""
    watched = {column.name: column for column in columns + constants}
    found: dict[str, Any] = read or _read(dataset, list(watched.values()))
    ends = np.cumsum([column.width for column in columns])
    values = empty((len(dataset), int(ends[-1])), order="F", shared=True)
    targets = {c.name: values[:, end - c.width : end] for c, end in zip(columns, ends, strict=True)}

    def encode_column(column: Column) -> tuple[Mask, Mask | None, Labels | None]:
        cells, target = found[column.name], targets.get(column.name)
        if column.categories:
            return _encode_category(column, cells, target)
        gaps = np.isnan(cells)
        if target is not None:
            filled = np.where(gaps, column.fill, cells) if gaps.any() else cells
            target[:, 0] = column.feature_of(filled)
        if column not in constants:
            return gaps, None, None
        # A fraction may have passed through float32 on its way. A whole number is exact.
        rounding = 0 if float(column.fill).is_integer() else 1e-7 * abs(column.fill)
        return gaps, np.abs(cells - column.fill) > rounding, None

    def notes_on(column: Column) -> list[Any]:
        *masks, codes = encode_column(column)
        notes = [mask if mask is not None and mask.any() else None for mask in masks]
        return [note if note is None else stowed(note, shared=True) for note in (*notes, codes)]

    gaps, novel, codes = (
        {name: note for name, note in zip(watched, kind, strict=True) if note is not None}
        for kind in zip(*run(notes_on, list(watched.values())), strict=True)
    )
    is_empty = None
    if gaps.keys() >= targets.keys():
        is_empty = reduce(np.logical_and, (gaps[name] for name in targets))
    return values, Cells(gaps, novel, codes, is_empty if np.any(is_empty) else None)


def _read(dataset: Dataset, columns: list[Column]) -> dict[str, Read]:
    names = {column.name: own_name(dataset, column.name) for column in columns}
    plain = [names[c.name] for c in columns if not c.categories and not c.date_order]
    if len(set(names.values())) < len(names):
        raise InputError(f"{dataset.name}: two columns of the reference match one of its columns.")
    numbers = read_numbers(dataset, plain, required=True)

    def read_column(column: Column) -> Read:
        name = names[column.name]
        if column.date_order:
            return read_times(dataset, name, dataset.date_order, column.date_order)[0]
        if not column.categories:
            return numbers[name]
        return labelled(cells_as_text(dataset, name))

    return dict(zip(names, run(read_column, columns), strict=True))


def _encode_category(
    column: Column, cells: Labelled, target: Doubles | None
) -> tuple[Mask, Mask, Labels]:
    places, other = {name: n for n, name in enumerate(column.categories)}, len(column.categories)
    codes = np.array([places.get(name, other) for name in cells.names], np.int32)[cells.codes]
    if target is not None:
        for feature, by_category in zip(target.T, column.features_by_category().T, strict=True):
            feature[:] = by_category[codes]
    gaps = cells.codes == (cells.names.index("") if "" in cells.names else -1)
    return gaps, (codes == other) & ~gaps, codes
