"""Reads Parquet files: into memory if they fit, and otherwise by way of working files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from vqtools.data.staging import read_stream, write_stream
from vqtools.errors import reading
from vqtools.runtime import journal
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.executor import spread
from vqtools.runtime.mapping import map_bytes
from vqtools.runtime.parallel import checkpoint, run
from vqtools.runtime.workspace import Workspace, lacks_room

_PIECE_BYTES, _BATCH_BYTES = 128 << 20, 8 << 20


class _Piece(NamedTuple):
    """Some row groups of one file."""

    path: Path
    groups: list[int]
    rows: int
    size: int  # Once decoded, roughly.


def glance(path: Path) -> Any:
    """The first row, which shows the columns and the length of a vector."""
    with open_streaming(path) as file:
        first = next(file.iter_batches(1, use_threads=False), None)
        return file.schema_arrow.empty_table() if first is None else pa.table(first)


def read_parquet(paths: list[Path]) -> dict[Path, Any]:
    pieces = [piece for path in paths for piece in _pieces(path)]
    if room := lacks_room(sum(piece.size for piece in pieces)):
        tables = _through_files(pieces, room)
    else:
        tables = run(_read_piece, pieces)
    by_path: dict[Path, list[Any]] = {}
    for piece, table in zip(pieces, tables, strict=True):
        by_path.setdefault(piece.path, []).append(table)
    return {path: pa.concat_tables(parts) for path, parts in by_path.items()}


def open_streaming(path: Path) -> Any:
    return ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)


def _pieces(path: Path) -> list[_Piece]:
    pieces = [_Piece(path, [], 0, 0)]
    with reading(path, "a .parquet file"), open_streaming(path) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            # A dictionary hides how large a column is once it is written out.
            columns = map(group.column, range(group.num_columns))
            size = sum(max(each.total_uncompressed_size, 4 * each.num_values) for each in columns)
            if pieces[-1].size >= _PIECE_BYTES:
                pieces.append(_Piece(path, [], 0, 0))
            _, groups, rows, before = pieces[-1]
            pieces[-1] = _Piece(path, [*groups, number], rows + group.num_rows, before + size)
    return pieces


def _read_piece(piece: _Piece) -> Any:
    with reading(piece.path, "a .parquet file"), ParquetFile(piece.path) as file:
        if piece.rows and any(pa.types.is_nested(kind) for kind in file.schema_arrow.types):
            # Decoded at once, lists take twice their size on the way.
            return pa.Table.from_batches(_batches(piece))
        return file.read_row_groups(piece.groups)


def _batches(piece: _Piece) -> Iterator[Any]:
    rows = max(_BATCH_BYTES * piece.rows // max(piece.size, 1), 1)
    with reading(piece.path, "a .parquet file"), open_streaming(piece.path) as file:
        for batch in file.iter_batches(rows, piece.groups, use_threads=False):
            checkpoint()
            yield batch


def _through_files(pieces: list[_Piece], room: Workspace) -> list[Any]:
    notes = journal.current()
    targets = [
        notes.path_for(piece) if notes else room.folder / f"{os.urandom(8).hex()}.arrows"
        for piece in pieces
    ]
    waiting = [
        (piece._replace(path=piece.path.absolute()), target, bool(notes))
        for piece, target in zip(pieces, targets, strict=True)
        if not (notes and notes.has(target))
    ]
    with room.writing():
        spread(_unpack, waiting)
    tables = [read_stream(map_bytes(target)) for target in targets]
    for target in targets if not notes and room.client is None else ():
        target.unlink()  # Its space is then freed even if this process is killed.
    return tables


def _unpack(job: tuple[_Piece, Path, bool]) -> None:
    piece, target, is_kept = job
    with open_streaming(piece.path) as file, atomic_write(target, durable=is_kept) as out:
        write_stream(out, file.schema_arrow, _batches(piece))
