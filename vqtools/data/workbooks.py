"""Reads a sheet of an XLSX workbook, with every cell as text."""

import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from vqtools.data.dataset import Dataset, Reading, listed
from vqtools.data.header import LAST_ROWS, Layout, count_totals, find_layout, say_passed_over
from vqtools.errors import InputError


class Sheet(NamedTuple):
    name: str
    layout: Layout
    numbers: list[int]  # Of the rows of data.
    rows: list[list[str]]
    has_totals: bool


def read_workbook(path: Path, options: Reading) -> Dataset:
    _, layout, numbers, rows, has_totals = find_sheet(path, options)
    if layout.has_units:
        say_passed_over(path, "below the header", "a row of units")
    if has_totals:
        say_passed_over(path, "at the end", "totals")
    columns = [pa.array([row[n] for row in rows], pa.string()) for n in range(len(layout.names))]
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
    numbered = enumerate(([_cell_text(cell) for cell in row] for row in sheet.to_python()), top + 1)
    rows = [(number, cells) for number, cells in numbered if "".join(cells).strip()]
    layout = find_layout([cells for _, cells in rows[:60]])
    numbers, body = (
        [n for n, _ in rows[layout.first_row :]],
        [c for _, c in rows[layout.first_row :]],
    )
    end = len(body) - count_totals(body[-LAST_ROWS:], body, len(body))
    return Sheet(names[0], layout, numbers[:end], body[:end], end < len(body))


def _is_text(sheet: Any) -> bool:
    return all(isinstance(cell, str) for row in sheet.to_python(nrows=60) for cell in row)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
