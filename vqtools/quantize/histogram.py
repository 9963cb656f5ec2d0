"""A weighted histogram of colours. It is exact until there are too many, and then bins them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Colours, Words, as_colours, as_words
from vqtools.native.target import MOST_LANES
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.kernels.layout import (
    COUNT,
    LEVEL,
    USED,
    VISIBLE_LEVEL,
    WEIGHT,
    WORD,
    Table,
)
from vqtools.runtime.parallel import run, spans


class Histogram:
    def __init__(self, cells: int) -> None:
        """An empty one, which bins its colours so as to need at most this many cells."""
        rows = cells + MOST_LANES
        slots = np.zeros(1 << (3 * rows).bit_length(), np.int64)
        self.table = Table(slots, np.empty((rows, 8)), np.zeros(2, np.int64))

    @staticmethod
    def merged(parts: Sequence["Histogram"], cells: int) -> "Histogram":
        if len(parts) == 1 and len(parts[0]) <= cells:
            return parts[0]
        whole = Histogram(min(sum(map(len, parts)), cells))
        MODULE.load().coarsen(whole.table, max(int(part.table.state[LEVEL]) for part in parts))
        for part in parts:
            MODULE.load().add_cells(whole.table, part._cells)
        return whole

    def __len__(self) -> int:
        return int(self.table.state[USED])

    @property
    def is_exact(self) -> bool:
        """Whether each visible colour has a cell of its own."""
        return bool(self.table.state[LEVEL] <= VISIBLE_LEVEL)

    @property
    def words(self) -> Words:
        """One of each cell's colours."""
        return self._cells[:, WORD].astype(np.int32)

    @property
    def colours(self) -> Colours:
        """Each cell's mean."""
        if self.is_exact:
            return as_colours(self.words)
        return (self._cells[:, :WEIGHT] / self._cells[:, WEIGHT, None] + 0.5).astype(np.uint8)

    @property
    def weights(self) -> NDArray[np.float64]:
        return self._cells[:, WEIGHT]

    @property
    def counts(self) -> NDArray[np.float64]:
        return self._cells[:, COUNT]

    def join_clear(self) -> None:
        """Count all clear pixels as one colour, whatever they hide."""
        MODULE.load().coarsen(self.table, VISIBLE_LEVEL)

    def is_within(self, palette: Colours) -> bool:
        """Whether the palette has each of the visible colours, and a clear one if need be."""
        if not self.is_exact:
            return False
        words, entries = (np.where(w >> 24, w, 0).tolist() for w in (self.words, as_words(palette)))
        return set(entries).issuperset(words)

    def look_up(self, words: Words, palette: Colours) -> NDArray[np.uint8]:
        """The entry of each pixel that was counted, in a palette that this `is_within`."""
        flat, found = words.ravel(), np.empty(words.size, np.uint8)
        entries = {word: entry for entry, word in enumerate(as_words(palette).tolist())}
        clear = int(palette[:, 3].argmin())
        numbers = np.array([entries.get(word, clear) for word in self.words.tolist()], np.uint8)

        def look_up_part(span: tuple[int, int]) -> None:
            MODULE.load().look_up(flat[slice(*span)], self.table, numbers, found[slice(*span)])

        run(look_up_part, spans(len(flat), 1 << 20))
        return found.reshape(words.shape)

    @property
    def _cells(self) -> NDArray[np.float64]:
        return self.table.cells[: len(self)]
