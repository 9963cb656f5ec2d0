"""Turns whatever the user gave (an array, a DataFrame, a file, shards) into a Dataset."""

import glob
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.data.arrays import ARRAY_READERS
from vqtools.data.dataset import Dataset, Reading, name_key
from vqtools.data.textfile import is_packed, kind_of
from vqtools.engine.rows import as_matrix
from vqtools.engine.stack import stacked
from vqtools.errors import EmptyError, InputError, naming, reading, require
from vqtools.runtime import progress
from vqtools.runtime.jobs import announce
from vqtools.runtime.mapping import allow_many_files
from vqtools.runtime.outputs import check_outputs
from vqtools.runtime.workspace import for_workers

_PARQUET_SUFFIXES = (".parquet", ".pq")
_BINARY_SUFFIXES = (*_PARQUET_SUFFIXES, ".xlsx")
_TABLE_SUFFIXES = (".csv", ".tsv", *_BINARY_SUFFIXES, ".jsonl", ".ndjson")
_LOOSE_SUFFIXES = (".txt", ".data", ".dat")  # Read when named, but not picked from a folder.


def load(source: Any, options: Reading, name: str = "the data") -> Dataset:
    """`name` stands for an array or DataFrame in messages."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        with progress.stage("Reading"):
            return _read_all(files_of(source), os.fspath(source), options)
    if hasattr(source, "columns"):
        from vqtools.data.tables import from_frame

        return from_frame(source, name, options)
    return _bare(source, name, options)


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """A file, or the shards of a folder or glob, in natural order."""
    path = Path(source)
    if path.is_dir():
        found = _shards_in(path)
    elif path.exists() or not glob.has_magic(str(path)):
        return [path]
    else:
        found = [Path(shard) for shard in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not found:
        raise InputError(f"{source}: there are no data files here.")
    return sorted(found, key=lambda shard: re.sub(r"\d+", lambda n: n[0].zfill(20), str(shard)))


def check_results(
    tables: Iterable[Path | None],
    others: Iterable[Path | None],
    sources: Iterable[Any],
    force: bool,
) -> None:
    """Refuse, before any work, outputs that are misnamed or that would lose a file."""
    named = [path for path in tables if path]
    for path in named:
        is_known = path.suffix.lower() in (".csv", ".parquet", ".jsonl")
        require(is_known, f"Name the output .csv, .parquet or .jsonl, not {path.name}.")
    outputs = [*named, *filter(None, others)]
    require(len({path.resolve() for path in outputs}) == len(outputs), "Outputs need a file each.")
    paths = (source for source in sources if isinstance(source, str | os.PathLike))
    check_outputs(outputs, (file for source in paths for file in files_of(source)), force)


def _shards_in(folder: Path) -> list[Path]:
    """Its own files or, if it has none, those of its partitions."""
    entries = [path for path in folder.iterdir() if not path.name.startswith((".", "_", "~$"))]
    suffixes = (*ARRAY_READERS, *_TABLE_SUFFIXES)
    files = [path for path in entries if path.suffix.lower() in suffixes and not path.is_dir()]
    # Beside plain files, a compressed one is most likely a copy.
    files = files or [
        p for p in entries if is_packed(p) and Path(p.stem).suffix.lower() in suffixes
    ]
    folders = (path for path in entries if path.is_dir() and not path.is_symlink())
    return files or [shard for path in folders for shard in _shards_in(path)]


def _read_all(files: list[Path], name: str, options: Reading) -> Dataset:
    if len(files) > 100:
        allow_many_files()
    announce(files)
    packed = [path for path in files if path.suffix.lower() in _PARQUET_SUFFIXES]
    if not (packed := [path for path in packed if path.is_file() and path.stat().st_size]):
        return _read_each(files, name, options, lambda path: None)
    from vqtools.data.parquet import glance, read_parquet

    if len(packed) > 1:  # A shard that does not fit is named before any is decoded.
        with suppress(EmptyError):
            _read_each(packed, name, options, glance)
    return _read_each(files, name, options, read_parquet(packed).get)


def _read_each(
    files: list[Path], name: str, options: Reading, table_of: Callable[[Path], Any]
) -> Dataset:
    shards: dict[Path, Dataset] = {}
    for path in files:
        try:
            shards[path] = _read(path, options, table_of)
        except EmptyError:
            if path == files[-1] and not shards:
                raise
    counts = tuple((path, len(shards.get(path, ()))) for path in files)
    return replace(_join(list(shards.values()), name), shards=counts)


def _read(path: Path, options: Reading, table_of: Callable[[Path], Any]) -> Dataset:
    suffix = kind_of(path)
    if is_packed(path) and suffix in (*ARRAY_READERS, *_BINARY_SUFFIXES):
        raise InputError(f"{path}: only text is read compressed. Unpack it first.")
    with reading(path, f"a {suffix} file"):
        if not path.stat().st_size:
            raise EmptyError(f"{path}: the file is empty.")
        if suffix in ARRAY_READERS:
            return _bare(ARRAY_READERS[suffix](path, options), str(path), options)
        if suffix in _TABLE_SUFFIXES + _LOOSE_SUFFIXES:
            from vqtools.data.tables import read_table

            return read_table(path, options, table_of(path))
    known = " ".join((*ARRAY_READERS, *_TABLE_SUFFIXES, *_LOOSE_SUFFIXES))
    raise InputError(f"{path}: the name does not say what kind of data this is. Known: {known}.")


def _bare(array: Any, name: str, options: Reading) -> Dataset:
    if getattr(array, "shape", (1,))[:1] == (0,):
        raise EmptyError(f"{name}: the data is empty: its shape is {array.shape}.")
    require(
        not (options.columns or options.ignore or options.text),
        f"{name} is an array: it has no column names to choose or ignore.",
    )
    is_one_column = getattr(array, "ndim", 2) == 1
    with naming(name):
        matrix = as_matrix(np.asanyarray(array)[:, None] if is_one_column else array)
    return Dataset(name, for_workers(matrix))


def _join(shards: list[Dataset], name: str) -> Dataset:
    first = shards[0]
    if len(shards) == 1:
        return first
    shards = [_named_like(first, shard) for shard in shards]
    for shard in shards:
        if _shape(shard) != _shape(first):
            raise InputError(
                f"{shard.name} has {_shape(shard)}, but {first.name} has {_shape(first)}."
            )
    starts = [0, *accumulate(map(len, shards))]
    places = [(shard.name, shard.place) for shard in shards]

    def place(row: int) -> str:
        number = bisect_right(starts, row) - 1
        return f"{places[number][0]}, {places[number][1](row - starts[number])}"

    joined = replace(first, name=name, place=place)
    if first.array is not None:
        joined = replace(joined, array=stacked([shard.array for shard in shards]))
    if first.table is not None:
        import pyarrow as pa

        with reading(name, "one table"):
            tables = [shard.table for shard in shards]
            joined = replace(joined, table=pa.concat_tables(tables, promote_options="permissive"))
    return joined


def _named_like(first: Dataset, shard: Dataset) -> Dataset:
    if first.table is None or shard.table is None:
        return shard
    known = first.table.column_names
    by_key = {name_key(name): name for name in known}
    names = [n if n in known else by_key.get(name_key(n), n) for n in shard.table.column_names]
    return replace(shard, table=shard.table.rename_columns(names))


def _shape(shard: Dataset) -> str:
    parts = [] if shard.array is None else [f"vectors of {shard.array.shape[1]} dimensions"]
    if shard.table is not None and shard.table.num_columns:
        parts.append(f"the columns {', '.join(sorted(shard.table.column_names))}")
    return " and ".join(parts)
