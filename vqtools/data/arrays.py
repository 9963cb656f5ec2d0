"""Readers for bare arrays. They map the file where its format allows, and never unpickle."""

import math
import shutil
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Reading, listed
from vqtools.errors import InputError
from vqtools.runtime.workspace import lacks_room


def _read_npy(path: Path, options: Reading) -> NDArray[Any]:
    with path.open("rb") as file:
        shape, _, dtype = _header(file)
        if (
            not dtype.hasobject
            and file.tell() + math.prod(shape) * dtype.itemsize > path.stat().st_size
        ):
            raise InputError(f"{path}: cannot be read as a .npy file (it is cut short).")
    return np.lib.format.open_memmap(path, mode="r")


def _read_npz(path: Path, options: Reading) -> NDArray[Any]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if options.array in archive.files:
            return _member(archive, options.array)
        if options.array is not None:
            raise InputError(
                f'{path} has no array "{options.array}". It has {listed(archive.files)}.'
            )
        candidates = [name for name in archive.files if _is_matrix(archive, name)] or archive.files
        if len(candidates) != 1:
            raise InputError(f"{path} holds the arrays {listed(candidates)}. Choose with --array.")
        return _member(archive, candidates[0])


def _member(archive: Any, name: str) -> NDArray[Any]:
    if not (room := lacks_room(archive.zip.getinfo(f"{name}.npy").file_size)):
        return archive[name]
    with archive.zip.open(f"{name}.npy") as member, room.file(shared=True) as file:
        shape, is_by_column, dtype = _header(member)
        if dtype.hasobject:
            return archive[name]  # Which refuses it.
        shutil.copyfileobj(member, file)
        return np.ndarray(shape, dtype, room.map(file), order="F" if is_by_column else "C")


def write_header(file: IO[bytes], dtype: Any, shape: tuple[int, ...]) -> None:
    """Start an .npy file, whose rows can then be written a block at a time."""
    form = np.lib.format
    header = {"descr": form.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
    form.write_array_header_1_0(file, header)


def _header(file: Any) -> Any:
    form = np.lib.format
    is_first_version = form.read_magic(file) == (1, 0)
    return (form.read_array_header_1_0 if is_first_version else form.read_array_header_2_0)(file)


def _is_matrix(archive: Any, name: str) -> bool:
    """Judged from the header, since the array may be large, or pickled."""
    with archive.zip.open(f"{name}.npy") as file:
        shape, _, dtype = _header(file)
    return len(shape) == 2 and dtype.kind in "fiub"


def _read_fvecs(path: Path, options: Reading) -> NDArray[Any]:
    """Each row is its length as an int32, then that many float32 values."""
    words = np.memmap(path, "<i4", mode="r")
    columns = int(words[0])
    if columns < 1 or len(words) % (columns + 1):
        raise InputError(
            f"{path}: it does not hold whole rows of {columns} values. Is it cut short?"
        )
    rows = words.reshape(-1, columns + 1)
    for row in np.flatnonzero(rows[:, 0] != columns)[:1]:
        raise InputError(f"{path}: row {row} has {rows[row, 0]} values, but row 0 has {columns}.")
    return rows[:, 1:].view("<f4")


ARRAY_READERS = {".npy": _read_npy, ".npz": _read_npz, ".fvecs": _read_fvecs}
