"""Reads JSON Lines."""

import io
import json
from array import array
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.staging import staged
from vqtools.data.textfile import Text, as_utf8
from vqtools.errors import InputError, reading
from vqtools.runtime.parallel import spans


def read_json_lines(path: Path, options: Reading) -> Dataset:
    content, tables, start = as_utf8(path, options.encoding), list[Any](), 0
    size = len(content) if isinstance(content, bytes) else 1 << 23
    while start < len(content) or not tables:
        stop = content.find(b"\n", start + size) + 1 or len(content)
        try:
            table = _typed(content[start:stop])
        except pa.ArrowInvalid:  # A bad line, or a column of several types.
            table = _line_by_line(path, content, start, stop)
        tables.append(staged([table]))
        start = stop
    table = _joined(tables)
    return Dataset(
        str(path), table=table, place=partial(_place, path, options.encoding, len(table))
    )


def _place(path: Path, encoding: str | None, count: int, row: int) -> str:
    lines = io.BufferedReader(pa.BufferReader(as_utf8(path, encoding)))
    numbers = array("q", (number for number, line in enumerate(lines, 1) if line.strip()))
    return f"line {numbers[row]}" if len(numbers) == count else f"row {row}"


def _joined(tables: list[Any]) -> Any:
    """A column that is text in one part of the file is text in all."""
    texts = {f.name for table in tables for f in table.schema if f.type == pa.string()}
    schemas = (
        pa.schema([f.with_type(pa.string()) if f.name in texts else f for f in table.schema])
        for table in tables
    )
    return pa.concat_tables(list(map(pa.Table.cast, tables, schemas)), promote_options="permissive")


def _typed(content: bytes) -> Any:
    def parse(schema: Any) -> Any:
        blocks = pyarrow.json.ReadOptions(block_size=1 << 24)
        return pyarrow.json.read_json(
            pa.BufferReader(content), blocks, pyarrow.json.ParseOptions(explicit_schema=schema)
        )

    table = parse(None)
    # Arrow turns text that looks like a date into one, which would change how it is written.
    dates = [(f.name, pa.string()) for f in table.schema if pa.types.is_timestamp(f.type)]
    return parse(pa.schema(dates)).select(table.column_names) if dates else table


def _line_by_line(path: Path, content: Text, start: int, stop: int) -> Any:
    records = []
    earlier = sum(content[slice(*span)].count(b"\n") for span in spans(start, 1 << 23))
    for number, line in enumerate(content[start:stop].splitlines(), 1 + earlier):
        if line.strip():
            with reading(f"{path}, line {number}", "JSON"):
                records.append(json.loads(line))
            if not isinstance(records[-1], dict):
                raise InputError(f"{path}, line {number}: each line must be one JSON object.")
    names = dict.fromkeys(name for record in records for name in record)
    return pa.table({name: column_of([record.get(name) for record in records]) for name in names})


def column_of(values: Any) -> Any:
    """Python values as a column: of text, if they are of several types."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
