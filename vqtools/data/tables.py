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
from vqtools.data.textfile import kind_of
from vqtools.data.workbooks import read_workbook
from vqtools.errors import EmptyError, InputError, reading


def read_table(path: Path, options: Reading) -> Dataset:
    readers = {
        ".parquet": _read_parquet,
        ".pq": _read_parquet,
        ".xlsx": read_workbook,
        ".jsonl": read_json_lines,
        ".ndjson": read_json_lines,
    }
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


def _read_parquet(path: Path, options: Reading) -> Dataset:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        return Dataset(str(path), table=file.read())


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
    if _is_text(column):
        column = pc.split_pattern_regex(pc.utf8_trim(column, "[] \t\r\n"), r"[\s,]+")
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    for row in ((lengths != lengths[0]) | (lengths == 0)).nonzero()[0][:1]:
        cause = (
            f"has {lengths[row]} values, but the first has {lengths[0]}"
            if lengths[row]
            else "is missing"
        )
        raise InputError(f"{dataset.cell(row, name)}: the vector {cause}.")
    values = pc.list_flatten(column)
    return (
        (values.cast(pa.float64()) if _is_text(values) else values)
        .to_numpy()
        .reshape(len(column), -1)
    )
