"""Reads a sheet of an XLSX workbook, with every cell as text."""

import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from vqtools.data.dataset import Dataset, Reading, listed
from vqtools.data.header import (
    FIRST_ROWS,
    LAST_ROWS,
    Layout,
    count_totals,
    find_layout,
    say_passed_over,
)
from vqtools.errors import InputError


class Sheet(NamedTuple):
    name: str
    layout: Layout
    numbers: list[int]  # Of the rows of data.
    rows: list[list[Any]]
    has_totals: bool


def read_workbook(path: Path, options: Reading) -> Dataset:
    _, layout, numbers, rows, has_totals = find_sheet(path, options)
    if layout.has_units:
        say_passed_over(path, "below the header", "a row of units")
    if has_totals:
        say_passed_over(path, "at the end", "totals")
    columns = [_column([row[n] for row in rows]) for n in range(len(layout.names))]
    return Dataset(
        str(path),
        table=pa.table(columns, layout.names),
        has_header=layout.has_header,
        place=lambda row: f"sheet row {numbers[row]}",
    )


def find_sheet(path: Path, options: Reading) -> Sheet:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(path)
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
    }
    names = [
        name for name, sheet in sheets.items() if sheet.height and options.array in (None, name)
    ]
    if not any(sheet.height for sheet in sheets.values()):
        raise InputError(f"{path}: the workbook is empty.")
    if not options.text:  # One column of words is a note, and no rival to a table.
        tables = [n for n in names if sheets[n].width > 1 or not _is_text(sheets[n])]
        names = tables or names
    if len(names) != 1:
        raise InputError(f"{path} has the sheets {listed(list(sheets))}. Choose with --array.")
    sheet = sheets[names[0]]
    top = sheet.start[0] if sheet.start else 0
    rows, numbers = [], []
    for number, cells in enumerate(sheet.to_python(), top + 1):
        if any(not isinstance(cell, str) or cell.strip() for cell in cells):
            rows.append(cells)
            numbers.append(number)
    layout = find_layout(_as_text(rows[:60]))
    numbers, body = numbers[layout.first_row :], rows[layout.first_row :]
    end = len(body) - count_totals(
        _as_text(body[-LAST_ROWS:]), _as_text(body[:FIRST_ROWS]), len(body)
    )
    return Sheet(names[0], layout, numbers[:end], body[:end], end < len(body))


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [list(map(_cell_text, cells)) for cells in rows]


def _column(cells: list[Any]) -> Any:
    """Arrow spells numbers of ordinary size as `_cell_text` does, and ten times as fast."""
    if set(map(type, cells)) == {float}:
        numbers = np.array(cells) + 0.0
        if ((numbers == 0) | ((np.abs(numbers) >= 1e-4) & (np.abs(numbers) < 1e9))).all():
            return pa.array(numbers).cast(pa.string())
    return pa.array(list(map(_cell_text, cells)), pa.string())


def _is_text(sheet: Any) -> bool:
    return all(isinstance(cell, str) for row in sheet.to_python(nrows=60) for cell in row)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
