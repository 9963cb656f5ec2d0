"""Reads JSON Lines."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.textfile import as_utf8
from vqtools.errors import InputError, reading


def read_json_lines(path: Path, options: Reading) -> Dataset:
    content = as_utf8(path, options.encoding)
    try:
        table = _typed(content)
    except pa.ArrowInvalid:  # A bad line, or a column of several types.
        table = _line_by_line(path, content)

    def place(row: int) -> str:
        lines = [number for number, line in enumerate(content.splitlines(), 1) if line.strip()]
        return f"line {lines[row]}" if len(lines) == len(table) else f"row {row}"

    return Dataset(str(path), table=table, place=place)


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


def _line_by_line(path: Path, content: bytes) -> Any:
    records = []
    for number, line in enumerate(content.splitlines(), 1):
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
