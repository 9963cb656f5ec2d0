"""A data set's rows, read a block at a time, so that a mapped input is never copied whole."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.dedup.kernels import MODULE
from vqtools.engine.kernel_step import source_of
from vqtools.engine.kernels.layout import padded
from vqtools.engine.rows import LARGEST_VALUE, Doubles, Rows
from vqtools.errors import naming
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import stowed

Numbers = NDArray[np.int32]  # Of rows.


class Block(NamedTuple):
    points: Doubles
    lengths: Doubles
    fingerprints: Doubles  # Equal for identical rows.


class Vectors:
    def __init__(self, name: str, array: NDArray[Any], is_cosine: bool, sparse: Any = None) -> None:
        """If there is a `sparse` matrix, it decides what matches, and `array` is a sketch of it."""
        self.name, self.array, self.is_cosine, self.sparse = name, array, is_cosine, sparse
        with naming(name):
            self.rows = Rows.of(array)
        self.width = padded(array.shape[1])
        self.block_rows = max(2**17 // self.width, 64)
        self._mixer = np.random.default_rng(0).normal(size=self.width)

    def __len__(self) -> int:
        return len(self.array)

    def read(
        self, numbers: NDArray[Any], middle: Doubles | None = None, farthest: float = math.inf
    ) -> Block:
        """As points whose distances are the ones that count. Refuses NaN and infinity."""
        count = len(numbers)
        block = Block(np.zeros((count, self.width)), np.empty(count), np.empty(count))
        source = source_of(self.rows.subset(numbers.astype(np.int64)))
        middle = np.zeros(self.width) if middle is None else middle
        MODULE.load().centre(source, self.is_cosine, middle, farthest, self._mixer, *block)
        if not (block.lengths < 1e10 * LARGEST_VALUE).all():
            with naming(self.name):
                self.rows.refuse()
        return block

    def first_copies(self, order: Numbers, fingerprints: Doubles, groups: NDArray[Any]) -> Numbers:
        """For each row, the first in `order` that is identical to it and in its group."""
        marks = stowed(fingerprints.view(np.int64)[order])
        marks += groups[order] * 0x61C8864680B583EB
        by_mark = stowed(marks.argsort())
        marks.sort()
        starts = stowed(np.flatnonzero(np.append(len(marks) > 0, marks[1:] != marks[:-1])))
        del marks
        firsts = np.arange(len(self), dtype=np.int32)
        if len(starts) < len(order):
            earliest = order[np.minimum.reduceat(by_mark, starts)]
            firsts[order[by_mark]] = earliest.repeat(np.diff(starts, append=len(order)))
        copies = np.flatnonzero(firsts != np.arange(len(self), dtype=np.int32))

        def confirm(span: tuple[int, int]) -> None:  # Fingerprints can collide.
            some = copies[slice(*span)]
            differ = (self.array[some] != self.array[firsts[some]]).any(axis=1)
            differ |= groups[some] != groups[firsts[some]]
            firsts[some[differ]] = some[differ]

        run(confirm, spans(len(copies), self.block_rows))
        return firsts
