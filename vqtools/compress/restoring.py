"""The approximate vectors that an index's codes stand for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.compress.index import Opened
from vqtools.compress.vectors import Floats
from vqtools.data.arrays import write_header
from vqtools.data.loading import check_results
from vqtools.errors import reading, require
from vqtools.native.faiss_library import one_thread
from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.parallel import run, spans, thread_count, use_threads


@dataclass(frozen=True)
class Decompressed:
    vectors: Floats  # In input order. Mapped from the output, if there is one.

    @property
    def rows(self) -> int:
        return len(self.vectors)

    @property
    def dimensions(self) -> int:
        return self.vectors.shape[1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.vectors, dtype, copy=copy)


def decompress_vectors(
    index: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Decompressed:
    """With an `output` (.npy), the vectors go to it in blocks, and need not fit in memory."""
    path = None if output is None else Path(output)
    require(not path or path.suffix.lower() == ".npy", f"Name the output .npy, not {output}.")
    check_results([], [path], [index], force=True)
    opened = Opened(index)
    shape = opened.rows, opened.dimensions
    with use_threads(threads), progress.stage("Decompressing"), _by_row_number(opened):
        if path is None:
            vectors = np.empty(shape, np.float32)
            for start, block in _blocks(opened):
                vectors[start : start + len(block)] = block
            return Decompressed(vectors)
        with atomic_write(path) as file:
            write_header(file, np.float32, shape)
            file.writelines(block.data for _, block in _blocks(opened))
    return Decompressed(np.lib.format.open_memmap(path, mode="r"))


def _blocks(opened: Opened) -> Iterator[tuple[int, Floats]]:
    def restore(span: tuple[int, int]) -> tuple[int, Floats]:
        with one_thread(), reading(opened.name, "an index that can give its vectors back"):
            if opened.lists:  # A run of rows would be sought in every list.
                return span[0], opened.turn_back(opened.inner.reconstruct_batch(np.arange(*span)))
            return span[0], opened.turn_back(opened.inner.reconstruct_n(span[0], span[1] - span[0]))

    blocks, report = spans(opened.rows, 1 + 2**19 // opened.dimensions), progress.reporter()
    for start, stop in spans(len(blocks), 4 * thread_count()):
        with progress.listen(None):
            restored = run(restore, blocks[start:stop])
        yield from restored
        report(stop, len(blocks))


@contextmanager
def _by_row_number(opened: Opened) -> Iterator[None]:
    """Rows in lists need a map to be found by. The caller's index is left as it was."""
    needs_map = opened.lists and opened.inner.direct_map.no()
    if needs_map:
        with reading(opened.name, "an index whose rows are numbered from 0"):
            opened.inner.make_direct_map(True)
    try:
        yield
    finally:
        if needs_map:
            opened.inner.make_direct_map(False)
