"""The user's ids for rows: a column, or a file or sequence beside the data."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vqtools.data.dataset import Dataset, Reading, distinct_names, listed, name_key
from vqtools.data.loading import load
from vqtools.data.textfile import as_utf8
from vqtools.errors import InputError, reading
from vqtools.runtime.journal import identities, witness


def with_ids(
    dataset: Dataset, source: Any, column: str | None, encoding: str | None
) -> tuple[Dataset, str]:
    """`dataset` with every column of `source` added to its table, and the name of the id column."""
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else "the list of ids"
    if is_file:
        witness(lambda: identities([Path(source)]))
    with reading(name, "ids"):
        table = _table(source, is_file, len(dataset), encoding)
    if len(table) != len(dataset):
        raise InputError(
            f"{name} has {len(table):,} ids, but {dataset.name} has {len(dataset):,} rows."
        )
    names = table.column_names
    wanted = [n for n in names if len(names) == 1 or name_key(n) == name_key(column or "id")]
    if not wanted:
        raise InputError(f"{name} has the columns {listed(names)}. Name the ids' with --id.")
    own = [] if dataset.table is None else dataset.table.column_names
    added = distinct_names([*own, *names])[len(own) :]
    columns = [*(dataset.table.columns if own else ()), *table.columns]
    return replace(dataset, table=pa.table(columns, [*own, *added])), added[names.index(wanted[0])]


def _table(source: Any, is_file: bool, count: int, encoding: str | None) -> Any:
    suffix = Path(source).suffix.lower() if is_file else ""
    if suffix == ".npy":
        return pa.table({"id": np.load(source, allow_pickle=False)})
    if is_file and suffix in (".txt", ".ids", "") and Path(source).is_file():
        lines = as_utf8(Path(source), encoding)[:].splitlines()
        while len(lines) > count and not lines[-1].strip():
            lines.pop()
        return pa.table({"id": pa.array(lines, pa.string())})
    if not is_file and not hasattr(source, "columns"):
        return pa.table({"id": pa.array(source)})
    found = load(source, Reading(encoding=encoding, columns="*"))
    table = found.table
    if table.num_columns == 1 and found.delimiter and found.has_header and len(table) == count - 1:
        # The count shows that what looked like a header is the first id.
        return pa.table({"id": pa.array(table.column_names + table.column(0).to_pylist())})
    return table if found.has_header or table.num_columns > 1 else table.rename_columns(["id"])
