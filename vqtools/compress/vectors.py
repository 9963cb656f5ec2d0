"""An input's vectors under a metric, read a block at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from vqtools.compress.kernels import MODULE
from vqtools.data.dataset import Reading
from vqtools.data.loading import load
from vqtools.data.vectors import vectors_of
from vqtools.engine.kernel_step import source_of
from vqtools.engine.kernels.layout import pad
from vqtools.engine.rows import Doubles, Indices, Rows
from vqtools.errors import InputError, naming, require

Metric = Literal["euclidean", "cosine", "ip"]
Floats = NDArray[np.float32]

LARGEST_VALUE = 1e15  # faiss sums their squares in float32.


@dataclass(frozen=True)
class Vectors:
    name: str
    rows: Rows
    metric: Metric

    @staticmethod
    def of(
        data: Any, metric: Metric, options: Reading, name: str = "the data", width: int = 0
    ) -> Vectors:
        """One column of `width` values is taken as a single vector."""
        require(
            options.encoder or not options.text,
            "An index cannot hold what TF-IDF learns, so text needs an encoder: add --encoder.",
        )
        dataset = load(data, options, name)
        if options.text:
            from vqtools.data.text import embed

            (dataset,) = embed([dataset], options)[1]
        array = vectors_of(dataset, options)
        if array.shape == (width, 1):
            array = array.T
        with naming(dataset.name):
            rows = Rows.of(array, None, "cosine" if metric == "cosine" else "euclidean")
        return Vectors(dataset.name, rows, metric)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def dimensions(self) -> int:
        return self.rows.columns

    def read(self, places: slice | Indices) -> Doubles:
        """Of unit length, for cosines."""
        with naming(self.name):
            block = self.rows.read(places)
        if np.abs(block).max() > LARGEST_VALUE:
            self.refuse(places)
        return block

    def read_centred(self, places: slice | Indices, middle: Doubles, unit: float) -> Floats:
        """`(row - middle) / unit`, and then its squared length as one more column."""
        rows = self.rows.subset(
            np.arange(places.start, places.stop) if isinstance(places, slice) else places
        )
        block = np.empty((len(rows), self.dimensions + 1), np.float32)
        if MODULE.load().centre(
            source_of(rows), middle, 1 / unit, LARGEST_VALUE, np.empty(self.dimensions), block
        ):
            self.refuse(places)
        return block

    def distances(self, queries: Doubles, owners: Indices, places: Indices) -> Doubles:
        """From each of these rows to the query that owns it, in float64, and in faiss's terms.

        That is squared, or for inner products negated, so that less is always nearer.
        """
        queries, out = pad(queries), np.empty(len(places))
        source, row = source_of(self.rows.subset(places)), np.zeros(queries.shape[1])
        MODULE.load().measure(source, queries, owners, self.metric == "ip", row, out)
        if not np.isfinite(out).all():
            self.refuse(places)
        return out

    def refuse(self, places: slice | Indices) -> NoReturn:
        with naming(self.name):
            peaks = np.abs(self.rows.read(places)).max(axis=1)
        row = np.arange(len(self))[places][peaks.argmax()]
        raise InputError(
            f"{self.name}: row {row} holds {peaks.max():g}, which is too large beside the others "
            f"or past the limit of {LARGEST_VALUE:g}. Fix or remove that row, or scale the data."
        )
