"""What every reader returns: a bare array, or a table with its cells as the user typed them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.stack import some_rows
from vqtools.errors import require


@dataclass(frozen=True)
class Reading:
    """The choices that settle how an input is read. Each is a keyword and a command option."""

    array: str | None = None  # Which array of an .npz, or which sheet of a workbook.
    vector: str | None = None  # Which column holds the vectors.
    columns: Sequence[str] = ()  # Use just these. `*` and `?` are wildcards.
    ignore: Sequence[str] = ()
    encoding: str | None = None  # For text that is not Unicode.
    decimal: str | None = None  # "." or ",", where a file leaves it open.
    date_order: str | None = None  # "dmy" or "mdy", where a file leaves it open.
    text: str | None = None  # Which column holds text to embed.
    encoder: str | None = None  # The model that embeds it, in place of TF-IDF.

    def __post_init__(self) -> None:
        require(self.decimal in (None, ".", ","), f'decimal is "." or ",", not {self.decimal!r}.')
        require(self.date_order in (None, "dmy", "mdy"), 'date_order is "dmy" or "mdy".')
        ways = sum(map(bool, (self.vector, self.columns, self.text)))
        require(ways <= 1, "Give just one of a vector column, columns, and a text column.")
        require(
            self.text or not self.encoder, "An encoder needs a text column: name it with --text."
        )
        for option in ("columns", "ignore"):
            names = getattr(self, option)
            object.__setattr__(self, option, (names,) if isinstance(names, str) else tuple(names))


def _row_number(row: int) -> str:
    return f"row {row}"


@dataclass(frozen=True)
class Dataset:
    name: str
    array: NDArray[Any] | None = None  # A bare array, or the vectors of `vector_column`.
    table: Any = None  # A pyarrow Table, less its vector column.
    vector_column: str | None = None
    has_header: bool = True
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    text_column: str | None = None  # Once `array` holds its embedding.
    sparse: Any = None  # The text's TF-IDF, of which `array` is then a sketch.
    shards: tuple[tuple[Path, int], ...] = ()  # Each file, and how many rows it gave.
    place: Callable[[int], str] = field(default=_row_number)  # Where the user will find a row.

    def __len__(self) -> int:
        return len(self.table if self.array is None else self.array)

    def shards_of(self, rows: NDArray[Any]) -> tuple[list[str], NDArray[Any], NDArray[Any]]:
        """The shards' names within their folder; and each row's shard, and its number there."""
        paths = [path.absolute() for path, _ in self.shards]
        folder = os.path.commonpath([path.parent for path in paths])
        starts = np.cumsum([0, *(count for _, count in self.shards)])
        numbers = starts.searchsorted(rows, "right") - 1
        return [str(path.relative_to(folder)) for path in paths], numbers, rows - starts[numbers]

    def portable(self) -> Dataset:
        """For a worker, which need not know where rows came from."""
        return replace(self, shards=(), place=_row_number)

    def cell(self, row: int, column: str) -> str:
        """Names a cell, to start an error message."""
        return f'{self.name}, {self.place(row)}, column "{column}"'

    def column_named(self, name: str | None) -> str | None:
        """What the table calls a column that the user named."""
        if name is None:
            return None
        from vqtools.data.tables import one_column

        return one_column(self, name)

    def typed(self, column: str, rows: NDArray[Any]) -> list[str]:
        """Some cells, as short text for a message."""
        from vqtools.data.staging import rows_of
        from vqtools.data.tables import own_name

        cells = rows_of(self.table.select([own_name(self, column)]), rows).column(0).to_pylist()
        return ["" if cell is None else str(cell).strip()[:60] for cell in cells]

    def take(self, rows: slice | NDArray[Any]) -> Dataset:
        """Some of the rows. Messages still name them by their first place."""
        table = self.table
        if table is not None:
            from vqtools.data.staging import rows_of

            table = table[rows] if isinstance(rows, slice) else rows_of(table, rows)
        numbers = range(len(self))[rows] if isinstance(rows, slice) else rows
        array = None if self.array is None else some_rows(self.array, rows)
        return replace(self, array=array, table=table, place=lambda n: self.place(numbers[n]))


def name_key(name: str) -> str:
    """Column names match whatever their case and spacing."""
    return re.sub(r"[\s_]+", "", name).casefold()


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names for blank columns, and numbers for repeated ones."""
    distinct: dict[str, None] = {}
    for number, given in enumerate(names):
        name = stem = given.strip() or f"column_{number}"
        copy = 1
        while name in distinct:
            copy += 1
            name = f"{stem}_{copy}"
        distinct[name] = None
    return list(distinct)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
