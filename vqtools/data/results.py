"""Writes a result table as CSV, Parquet or JSON Lines."""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from vqtools.data.dataset import Dataset
from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.parallel import run, spans, thread_count

_BATCH_ROWS = 1 << 15  # Small enough for Ctrl-C to be felt at once.


def write_rows(path: Path, dataset: Dataset, results: dict[str, Any], only: Any = None) -> None:
    """One row for each input row, or for `only` some: its number, its own cells, the results."""
    added = ("row", *results, *("shard", "shard_row") * (len(dataset.shards) > 1))
    own, names = [] if dataset.table is None else dataset.table.column_names, list[str]()
    for name in own:
        renamed = name
        while renamed.lower() in added or (renamed != name and renamed in own) or renamed in names:
            renamed = f"input_{renamed}"
        names.append(renamed)

    def part(span: tuple[int, int]) -> dict[str, Any]:
        some, rows = slice(*span), np.arange(*span)
        cells = dict(zip(names, dataset.table[some].columns if own else (), strict=True))
        columns = {"row": rows} | cells | {name: values[some] for name, values in results.items()}
        if len(dataset.shards) > 1:
            shards, numbers, places = dataset.shards_of(rows)
            columns |= {"shard": pa.array(shards).take(numbers), "shard_row": places}
        return columns if only is None else _table(columns).filter(only[some])

    write_parts(path, map(part, spans(len(dataset), 8 * _BATCH_ROWS)), len(dataset))


def write_table(path: Path, columns: dict[str, Any]) -> None:
    """Masked values are written as null."""
    write_parts(path, [columns])


def write_records(path: Path, records: list[dict[str, Any]]) -> None:
    write_table(path, {name: [record[name] for record in records] for name in records[0]})


def write_parts(path: Path, parts: Iterable[dict[str, Any]], rows: int = 0) -> None:
    """One table of about so many `rows`, from parts that are made as they are needed."""
    write = {".csv": _write_csv, ".parquet": _write_parquet, ".jsonl": _write_json_lines}
    with progress.stage("Writing"), atomic_write(path) as file:
        tables = _counted(map(_table, parts), rows)
        first = next(tables)
        write[path.suffix.lower()](first.schema, chain([first], tables), file)


def _table(columns: dict[str, Any]) -> Any:
    table = pa.table(columns)
    # A column of text in which every row happens to be null must keep its type.
    return table.cast(
        pa.schema([f.with_type(pa.string()) if f.type == pa.null() else f for f in table.schema])
    )


def _counted(tables: Iterable[Any], rows: int) -> Iterator[Any]:
    report, done = progress.reporter(), 0
    for table in tables:
        yield table
        report(done := done + len(table), rows)


def _batches(tables: Iterable[Any], size: int = _BATCH_ROWS) -> Any:
    for table in tables:
        for start in range(0, len(table), size):
            yield table.slice(start, size)


def _write_parquet(schema: Any, tables: Iterable[Any], file: BinaryIO) -> None:
    import pyarrow.parquet

    tables = iter(tables)
    some = (first := next(tables))[:4096]
    # Trying a dictionary and compression on numbers that never repeat takes most of the time.
    dense = {name for name in schema.names if _is_dense(some[name])}
    options: dict[str, Any] = {}
    if not any(pa.types.is_nested(field.type) for field in schema):  # Whose parts have other names.
        options["use_dictionary"] = [name for name in schema.names if name not in {"row", *dense}]
        options["compression"] = {n: "none" if n in dense else "snappy" for n in schema.names}
    with pyarrow.parquet.ParquetWriter(file, schema, write_batch_size=1 << 14, **options) as writer:
        for batch in _batches(chain([first], tables), 8 * _BATCH_ROWS):
            writer.write_table(batch)


def _is_dense(column: Any) -> bool:
    if not pa.types.is_floating(column.type) or column.null_count:
        return False
    values = np.asarray(column).tobytes()
    return len(pa.compress(values, "snappy")) > 0.95 * len(values)


def _write_json_lines(schema: Any, tables: Iterable[Any], file: BinaryIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for batch in _batches(tables):
        file.write("".join(encode(_finite(row)) + "\n" for row in batch.to_pylist()).encode())


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_csv(schema: Any, tables: Iterable[Any], file: BinaryIO) -> None:
    from vqtools.data.csv_lines import csv_lines

    file.write(csv_lines([pa.array([name]) for name in schema.names]))
    size = 1 + 2**17 // len(schema)
    for batch in _batches(tables, 4 * size * thread_count()):
        parts = [batch[start:stop].columns for start, stop in spans(len(batch), size)]
        file.writelines(run(csv_lines, parts))
