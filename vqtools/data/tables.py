"""Readers for tables, and the choice of a table's vector column."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vqtools.data.dataset import Dataset, Reading, distinct_names, listed, name_key
from vqtools.data.delimited import read_delimited
from vqtools.data.json_lines import column_of, read_json_lines
from vqtools.data.staging import staged
from vqtools.data.textfile import kind_of
from vqtools.data.workbooks import read_workbook
from vqtools.engine.stack import stacked
from vqtools.errors import EmptyError, InputError, reading
from vqtools.runtime.executor import client


def read_table(path: Path, options: Reading, table: Any = None) -> Dataset:
    """`table` is the file's, if that has been read already."""
    readers = {".xlsx": read_workbook, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
    if table is not None:
        return _finish(Dataset(str(path), table=table), options)
    return _finish(readers.get(kind_of(path), read_delimited)(path, options), options)


def from_frame(frame: Any, name: str, options: Reading) -> Dataset:
    """From a pandas, polars or pyarrow table."""
    with reading(name, "a table"):
        is_pandas = hasattr(frame, "iloc")
        if is_pandas:
            columns = [
                pa.array(cells.to_numpy()) if cells.dtype == "f8" else column_of(cells)
                for _, cells in frame.items()
            ]
            table = pa.table(columns, list(map(str, frame.columns)))
        else:
            table = pa.table(frame)
        table = staged([table]) if client() is not None else table
        has_header = not (is_pandas and frame.columns.dtype.kind == "i")
        return _finish(Dataset(name, table=table, has_header=has_header), options)


def matching(dataset: Dataset, patterns: Any) -> list[str]:
    """The columns that `patterns` name, in the table's order."""
    names, chosen = dataset.table.column_names, set()
    for pattern in patterns:
        found = _named(names, pattern) or [
            name for name in names if fnmatchcase(name.casefold(), pattern.casefold())
        ]
        if not found:
            raise InputError(f'{dataset.name} has no column "{pattern}". It has {listed(names)}.')
        chosen.update(found)
    return [name for name in names if name in chosen]


def one_column(dataset: Dataset, name: str) -> str:
    if dataset.table is None:
        raise InputError(
            f'{dataset.name} is an array, with no column "{name}". dedup\'s --ids adds some.'
        )
    first, *others = matching(dataset, [name])
    if others:
        raise InputError(f'{dataset.name}: "{name}" could be {listed([first, *others])}.')
    return first


def own_name(dataset: Dataset, name: str) -> str:
    """What the table calls a column of the reference, in which `*` and `?` are only letters."""
    found = _named(dataset.table.column_names, name)
    if len(found) > 1:
        raise InputError(f'{dataset.name}: "{name}" could be {listed(found)}.')
    if not found:
        raise InputError(
            f'{dataset.name} has no column "{name}", which the reference has. It has '
            f"{listed(dataset.table.column_names)}."
        )
    return found[0]


def _named(names: list[str], name: str) -> list[str]:
    """That very name or else any that differ from it only in case and spacing."""
    return [name] if name in names else [own for own in names if name_key(own) == name_key(name)]


def cells_as_text(dataset: Dataset, name: str) -> Any:
    with reading(f'{dataset.name}, column "{name}"', "text"):
        return dataset.table[name].cast(pa.large_string())


def _finish(dataset: Dataset, options: Reading) -> Dataset:
    """Take out the vector column, if there is one to use."""
    if not dataset.table.num_rows:
        raise EmptyError(f"{dataset.name}: the table has no rows.")
    table = dataset.table.rename_columns(distinct_names(dataset.table.column_names))
    dataset = replace(dataset, table=table, decimal=options.decimal, date_order=options.date_order)
    if options.vector:
        candidates = matching(dataset, [options.vector])
    elif options.columns or options.text:
        return dataset
    else:
        ignored = matching(dataset, options.ignore)
        candidates = [
            n for n in table.column_names if n not in ignored and _holds_vectors(table[n])
        ]
    if len(candidates) > 1:
        raise InputError(
            f"{dataset.name} has vectors in {listed(candidates)}. Choose with --vector."
        )
    if not candidates:
        return dataset
    (name,) = candidates
    vectors = _vectors(dataset, name)
    return replace(dataset, array=vectors, table=table.drop_columns(name), vector_column=name)


def _is_text(column: Any) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _holds_vectors(column: Any) -> bool:
    if _is_text(column):
        pattern = r"^\s*\[\s*-?[\d.]+[-+\deE]*([\s,]+-?[\d.]+[-+\deE]*)+\s*\]\s*$"
        return bool(pc.all(pc.match_substring_regex(column[:1], pattern)).as_py())
    element = getattr(column.type, "value_type", pa.null())
    is_numeric = pa.types.is_floating(element) or pa.types.is_integer(element)
    return is_numeric and not pa.types.is_dictionary(column.type)


def _vectors(dataset: Dataset, name: str) -> Any:
    column = dataset.table[name]
    if not _holds_vectors(column):
        raise InputError(f'{dataset.name}: the column "{name}" does not hold lists of numbers.')
    parts, start, width = [], 0, None
    for cells in filter(len, column.chunks):
        if _is_text(cells):
            cells = pc.split_pattern_regex(pc.utf8_trim(cells, "[] \t\r\n"), r"[\s,]+")
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        width = width or lengths[0]
        for row in ((lengths != width) | (lengths == 0)).nonzero()[0][:1]:
            cause = f"has {lengths[row]} values, but the first has {width}"
            raise InputError(
                f"{dataset.cell(start + row, name)}: the vector "
                f"{cause if lengths[row] else 'is missing'}."
            )
        values, start = pc.list_flatten(cells), start + len(cells)
        if _is_text(values):
            values = staged([pa.table({name: values.cast(pa.float64())})])[name].chunk(0)
        parts.append(values.to_numpy(zero_copy_only=False).reshape(len(cells), -1))
    return stacked(parts)
