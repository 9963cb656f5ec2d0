"""Writes some of a data set's rows in its own format, shard for shard, with no cell changed."""

import os
import zipfile
from itertools import chain, compress, repeat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from vqtools.data.arrays import write_header
from vqtools.data.dataset import Dataset, Reading
from vqtools.data.loading import files_of
from vqtools.data.textfile import copying, is_packed, kind_of
from vqtools.errors import InputError, reading, require
from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.parallel import spans

Mask = NDArray[np.bool_]


def subset_paths(source: Any, output: Path) -> list[Path]:
    """Where each of the source's files goes: one file to a file, or any number into a folder."""
    require(
        isinstance(source, str | os.PathLike), "Only data that is in files can be written back."
    )
    files = files_of(source)
    if Path(source).is_file() and output.suffix and not output.is_dir():
        ending = files[0].suffix
        ending = kind_of(files[0]) + ending if is_packed(files[0]) else ending
        require(
            (output.suffix.lower(), kind_of(output))
            == (files[0].suffix.lower(), kind_of(files[0])),
            f"Kept rows keep their format: name them {ending}.",
        )
        return [output]
    is_named_so = Path(source).is_dir() and Path(source).suffix == output.suffix  # As Spark does.
    require(
        output.is_dir() or is_named_so or output.suffix.lower() != files[0].suffix.lower(),
        "Kept rows are written shard for shard, so name a folder for them.",
    )
    files = [file.absolute() for file in files]
    root = (
        Path(source).absolute()
        if Path(source).is_dir()
        else os.path.commonpath([f.parent for f in files])
    )
    return [output / file.relative_to(root) for file in files]


def write_subset(dataset: Dataset, keep: Mask, paths: list[Path], options: Reading) -> None:
    start = 0
    with progress.stage("Writing"):
        for (source, count), path in zip(dataset.shards, paths, strict=True):
            write = _WRITERS.get(kind_of(source), _write_delimited) if count else _copy
            with atomic_write(path) as file:
                write(source, keep[start : start + count], file, options)
            start += count


def _copy(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    file.write(source.read_bytes())


def _write_rows(array: NDArray[Any], keep: Mask, file: BinaryIO) -> None:
    for start, stop in spans(len(array), 1 + 2**20 // max(array[0].size, 1)):
        file.write(array[start:stop][keep[start:stop]].tobytes())


def _write_npy(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    array = np.load(source, mmap_mode="r")
    write_header(file, array.dtype, (int(keep.sum()), *array.shape[1:]))
    _write_rows(array, keep, file)


def _write_fvecs(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    _write_rows(np.memmap(source, "<i4", mode="r").reshape(len(keep), -1), keep, file)


def _write_npz(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    """Arrays with a row for each vector, such as labels, lose the same rows."""
    with reading(source, "arrays"), np.load(source, allow_pickle=False) as archive:
        arrays: dict[str, Any] = {name: archive[name] for name in archive.files}
        is_packed = archive.zip.infolist()[0].compress_type != zipfile.ZIP_STORED
    arrays = {name: a[keep] if a.shape[:1] == keep.shape else a for name, a in arrays.items()}
    (np.savez_compressed if is_packed else np.savez)(file, **arrays)


def _write_parquet(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    from pyarrow.parquet import ParquetWriter

    from vqtools.data.parquet import open_streaming

    with open_streaming(source) as given:
        codec = given.metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
        with ParquetWriter(
            file, given.schema_arrow, compression=codec.removesuffix("_RAW")
        ) as writer:
            size = max(given.metadata.row_group(0).total_byte_size, 1)
            for rows in given.iter_batches(
                1 + 2**25 * given.metadata.row_group(0).num_rows // size
            ):
                writer.write(rows.filter(keep[: len(rows)]))
                keep = keep[len(rows) :]


def _write_json_lines(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    with copying(source, file, options.encoding) as (lines, out):
        row = -1
        for line in lines:
            row += bool(line.strip("\ufeff \t\r\n"))
            if row < 0 or (row < len(keep) and keep[row]):
                out.write(line)
    if row + 1 != len(keep):
        raise InputError(f"{source}: its objects are not one to a line, so they can't be copied.")


def _write_delimited(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    """A row of totals would no longer be true, so it goes too."""
    from vqtools.data.delimited import first_lines

    starts, totals = first_lines(source, options.encoding)
    if len(starts) - totals != len(keep):
        raise InputError(f"{source}: its quotes leave it unclear where rows end.")
    # Each row runs from its start to the next. What comes before the first is kept.
    wanted = np.concatenate([[True], keep, np.zeros(totals, bool)])
    is_kept = wanted[:-1].repeat(np.diff(starts, prepend=1))
    with copying(source, file, options.encoding) as (lines, out):
        out.writelines(compress(lines, chain(is_kept, repeat(wanted[-1]))))


def _write_workbook(source: Path, keep: Mask, file: BinaryIO, options: Reading) -> None:
    """Formulas become their values, since the cells that they name move."""
    from openpyxl import load_workbook

    from vqtools.data.workbooks import find_sheet

    name, _, numbers, _, _ = find_sheet(source, options)
    book = load_workbook(source, data_only=True)
    sheet, kept = book[name], np.array(numbers)[keep].tolist()
    width, last = sheet.max_column, sheet.max_row
    for new, old in enumerate(kept, numbers[0]):
        for column in range(1, width + 1 if new != old else 0):
            sheet.move_range(sheet.cell(old, column).coordinate, rows=new - old)
    sheet.delete_rows(numbers[0] + len(kept), last)
    book.save(file)


_WRITERS = {
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".fvecs": _write_fvecs,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".xlsx": _write_workbook,
}
