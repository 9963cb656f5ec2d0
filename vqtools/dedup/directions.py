"""Rows as unit vectors, made a block at a time, so that a mapped input is never copied whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.rows import Doubles, Indices, Rows, unit_length
from vqtools.runtime.parallel import run, spans


class Directions:
    def __init__(self, vectors: NDArray[Any]) -> None:
        """Reads every row once, and refuses NaN and infinity."""
        self.vectors, self._rows = vectors, Rows.of(vectors)
        self.block_rows = 1 + 2**17 // vectors.shape[1]
        mixer = (
            np.random.default_rng(0).integers(2**63, size=vectors.shape[1], dtype=np.uint64) * 2 + 1
        )

        def measure(span: tuple[int, int]) -> tuple[Doubles, NDArray[np.uint64]]:
            block = self._rows.read(slice(*span))
            bits = block.view(np.uint64)
            # A product carries only upwards, so the high bits are first folded down.
            fingerprints = np.einsum("ij,j->i", bits ^ bits >> 32, mixer)
            return np.sqrt(np.einsum("ij,ij->i", block, block)), fingerprints

        measured = run(measure, spans(len(vectors), self.block_rows))
        lengths, self._fingerprints = map(np.concatenate, zip(*measured, strict=True))
        self.is_zero = lengths == 0
        factors = 1 / np.where(self.is_zero, 1, lengths)
        fits_float32 = factors.min() > 1e-30 and factors.max() < 1e30
        self._factors = factors.astype(np.float32) if fits_float32 else factors

    def __len__(self) -> int:
        return len(self.vectors)

    def unit(self, places: Indices) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.vectors[places] * self._factors[places, None], np.float32)

    def cosines(self, places: Indices, other: "Directions", other_places: Indices) -> Doubles:
        """Of pairs of rows, in float64."""

        def measure(span: tuple[int, int]) -> Doubles:
            first = unit_length(self._rows.read(places[slice(*span)], checked=False))
            second = unit_length(other._rows.read(other_places[slice(*span)], checked=False))
            return np.einsum("ij,ij->i", first, second).clip(-1, 1)

        return np.concatenate([np.zeros(0), *run(measure, spans(len(places), self.block_rows))])

    def first_copies(self) -> Indices:
        """For each row, the first row that is identical to it. Rows of zeros stand alone."""
        _, firsts, inverse = np.unique(self._fingerprints, return_index=True, return_inverse=True)
        everyone = np.arange(len(self))
        first = np.where(self.is_zero, everyone, firsts[inverse])
        copies = np.flatnonzero(first != everyone)
        for start, stop in spans(len(copies), self.block_rows):  # Fingerprints can collide.
            some = copies[start:stop]
            differ = some[(self.vectors[some] != self.vectors[first[some]]).any(axis=1)]
            first[differ] = differ
        return first
