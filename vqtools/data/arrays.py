"""Readers for bare arrays. They map the file where its format allows, and never unpickle."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Reading, listed
from vqtools.errors import InputError


def _read_npy(path: Path, options: Reading) -> NDArray[Any]:
    return np.lib.format.open_memmap(path, mode="r")


def _read_npz(path: Path, options: Reading) -> NDArray[Any]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if options.array in archive.files:
            return archive[options.array]
        if options.array is not None:
            raise InputError(
                f'{path} has no array "{options.array}". It has {listed(archive.files)}.'
            )
        candidates = [name for name in archive.files if _is_matrix(archive, name)] or archive.files
        if len(candidates) != 1:
            raise InputError(f"{path} holds the arrays {listed(candidates)}. Choose with --array.")
        return archive[candidates[0]]


def _is_matrix(archive: Any, name: str) -> bool:
    """Judged from the header, since the array may be large, or pickled."""
    form = np.lib.format
    with archive.zip.open(f"{name}.npy") as file:
        is_first_version = form.read_magic(file) == (1, 0)
        read = form.read_array_header_1_0 if is_first_version else form.read_array_header_2_0
        shape, _, dtype = read(file)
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
