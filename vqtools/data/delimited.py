"""Reads CSV and its relatives. Every cell is read as text, so that it can be written as typed."""

import csv
import io
import re
from array import array
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.header import (
    FIRST_ROWS,
    LAST_ROWS,
    Layout,
    count_totals,
    find_layout,
    is_number,
    say_passed_over,
)
from vqtools.data.staging import rows_of, staged
from vqtools.data.textfile import Text, as_utf8
from vqtools.errors import EmptyError, InputError

_HEAD_ROWS = 60


def read_delimited(path: Path, options: Reading) -> Dataset:
    content, delimiter, head, layout = _survey(path, options.encoding)

    try:
        table = _parse(content, delimiter, head[layout.first_row][0] - 1, layout.names)
    except pa.ArrowInvalid:
        for line, cells in islice(_records(content, delimiter), layout.first_row, None):
            if len(cells) != len(layout.names):
                raise InputError(
                    f"{path}, line {line}: the table has {len(layout.names)} columns, but this "
                    f"line has {len(cells)}. Fix or remove that line."
                ) from None
        raise
    if content.find(b'"') >= 0 and table.num_rows and "\n" in table.columns[-1][-1].as_py():
        _refuse_open_quote(path, content, delimiter)
    table, spacers = _without_blank_rows(table)
    totals = count_totals(_as_rows(table[-LAST_ROWS:]), _as_rows(table[:FIRST_ROWS]), len(table))
    if layout.has_units:
        say_passed_over(path, f"line {head[layout.first_row - 1][0]}", "a row of units")
    if len(spacers):
        what = "a row" if len(spacers) == 1 else f"{len(spacers):,} rows"
        say_passed_over(path, f"before row {spacers[0]}", f"{what} of nothing but separators")
    if totals:
        say_passed_over(path, "at the end", "totals")
    return Dataset(
        str(path),
        table=table[: len(table) - totals],
        has_header=layout.has_header,
        delimiter=delimiter,
        place=partial(_place, path, options.encoding),
    )


def _place(path: Path, encoding: str | None, row: int) -> str:
    """The file is read again, since keeping its text would double the memory."""
    content, delimiter, _, layout = _survey(path, encoding)
    return f"line {next(islice(_records(content, delimiter), layout.first_row + row, None))[0]}"


def first_lines(path: Path, encoding: str | None) -> tuple[Sequence[int], int]:
    """The line on which each row starts, and how many of the last rows are totals."""
    content, delimiter, head, layout = _survey(path, encoding)
    lines, last = array("q"), deque[list[str]](maxlen=LAST_ROWS)
    for line, cells in islice(_records(content, delimiter), layout.first_row, None):
        lines.append(line)
        last.append(cells)
    first = [cells for _, cells in head[layout.first_row :]]
    return lines, count_totals(last, first, len(lines))


def _as_rows(table: Any) -> list[tuple[str, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _survey(
    path: Path, encoding: str | None
) -> tuple[Text, str, list[tuple[int, list[str]]], Layout]:
    """The text, its delimiter, its first few records, and their layout."""
    content = as_utf8(path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))
    if hint := re.match(rb'"?sep=(.)"?(?=[\r\n])', content, re.IGNORECASE):  # Excel's.
        content = content[hint.end() :]
    delimiter = hint[1].decode() if hint else _delimiter(content)
    if delimiter == " ":
        content = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)|(?<= )[ \t]+", b"", content)
    head = list(islice(_records(content, delimiter), _HEAD_ROWS))
    if not head:
        raise EmptyError(f"{path}: the file has no rows.")
    layout = find_layout([cells for _, cells in head])
    if layout.first_row == len(head):
        raise EmptyError(f"{path}: there is a header, but no rows below it.")
    return content, delimiter, head, layout


def _records(
    content: Text, delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The first line number and the cells of each row that is not blank."""
    lines = io.TextIOWrapper(pa.BufferReader(content), "utf-8", errors="ignore", newline="")
    reader, line = (
        csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " ", strict=strict),
        1,
    )
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield line, cells
        line = reader.line_num + 1


def _delimiter(content: Text) -> str:
    """The one that cuts the most rows alike. A comma loses ties: it may be a decimal mark."""

    def merit(delimiter: str) -> int:
        rows = [cells for _, cells in islice(_records(content[: 1 << 20], delimiter), _HEAD_ROWS)]
        if delimiter == " ":  # Only between numbers. Elsewhere a space is part of the text.
            rows = [
                cells
                for cells in rows
                if all(is_number(cell) and "," not in cell for cell in cells if cell)
            ]
        widths = list(map(len, rows))
        for width, alike in Counter(width for width in widths if width > 1).most_common(1):
            # In a single column of text, a few rows have any mark by chance.
            is_rare = alike == 1 or 2 * alike <= len(widths) - widths.index(width)
            return 0 if is_rare and widths[0] == 1 else alike
        return 0

    merits = {delimiter: merit(delimiter) for delimiter in "\t;|, "}
    best = max(merits, key=lambda delimiter: merits[delimiter])
    return best if merits[best] else ","


def _parse(content: Text, delimiter: str, skipped_lines: int, names: list[str]) -> Any:
    def on_ragged_row(row: Any) -> str:
        return "error" if row.text.strip(f' \t"{delimiter}') else "skip"

    arguments = (
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            skip_rows=skipped_lines,
            column_names=names,
            block_size=1 << (24 if isinstance(content, bytes) else 21),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=content.find(b'"') >= 0,
            invalid_row_handler=on_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if isinstance(content, bytes):
        return staged([pyarrow.csv.read_csv(*arguments)])
    with pyarrow.csv.open_csv(*arguments) as batches:
        return staged(batches)


def _refuse_open_quote(path: Path, content: Text, delimiter: str) -> None:
    """A quote that never closes would swallow the rest of the file into one cell."""
    line = 0
    try:
        for line, _ in _records(content, delimiter, strict=True):  # noqa: B007
            pass
    except csv.Error:
        raise InputError(f"{path}, after line {line}: a quotation mark is never closed.") from None


def _without_blank_rows(table: Any) -> tuple[Any, Any]:
    """Also where they were, if between other rows."""

    def is_blank(column: Any) -> Any:
        return pc.equal(pc.utf8_trim_whitespace(column), "")

    blank = is_blank(table.column(0))
    for column in table.columns[1:]:
        if pc.any(blank).as_py():
            blank = pc.and_(blank, is_blank(column))
    if not pc.any(blank).as_py():
        return table, ()
    places, table = np.flatnonzero(blank), rows_of(table, np.flatnonzero(pc.invert(blank)))
    places -= np.arange(len(places))
    return table, places[places < len(table)]
