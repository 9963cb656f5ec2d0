"""A compressed data set, and what compressing it cost."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vqtools.compress.index import stored_size, write_index
from vqtools.compress.vectors import Metric


@dataclass(frozen=True)
class Compressed:
    index: Any = field(repr=False)
    rows: int
    dimensions: int
    metric: Metric
    bytes_per_vector: int  # With its row number, where there are lists.
    lists: int  # Coarse clusters, or 0.
    probe: int  # How many of them a search looks in.
    error: float  # The mean squared distance from a vector to its decompressed form.
    relative_error: float  # As a share of the vectors' variance.
    recall: float  # Of each query's ten true neighbours, the share among the first ten hits.
    recall_error: float  # Its standard error.
    recall_reranked: float
    queries: int  # Held out, to measure recall.
    name: str  # Of the data.
    _on_a_sample: Callable[[int], "Compressed"] = field(repr=False)

    def trade_offs(self) -> list["Compressed"]:
        """Compress a sample at a few sizes around this one."""
        sizes = (round(self.bytes_per_vector * times) for times in (0.25, 0.5, 1, 2))
        return list(
            map(self._on_a_sample, sorted({min(max(n, 1), self.dimensions) for n in sizes}))
        )

    @cached_property
    def file_bytes(self) -> int:
        return stored_size(self.index)

    @property
    def ratio(self) -> float:
        """How many times smaller the whole file is than the vectors as float32."""
        return 4 * self.rows * self.dimensions / self.file_bytes

    def save(self, path: str | os.PathLike[str]) -> None:
        write_index(self.index, Path(path))
