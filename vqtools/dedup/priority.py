"""The order in which rows are taken. Of two duplicates, the earlier is kept."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset
from vqtools.dedup.vectors import Numbers, Vectors
from vqtools.engine.rows import Doubles
from vqtools.errors import InputError, require
from vqtools.runtime.parallel import run, spans


class Priority(NamedTuple):
    kind: str
    column: str | None

    @staticmethod
    def of(keep: str) -> "Priority":
        kind, _, column = keep.partition(":")
        require(
            kind in (("max", "min") if column else ("first", "central", "farthest")),
            f"keep is first, max:COLUMN, min:COLUMN, central or farthest, not {keep!r}.",
        )
        return Priority(kind, column or None)


def order_by_column(dataset: Dataset, priority: Priority) -> NDArray[Any]:
    """By a number or a time. Missing values come last, and ties in their own order."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from vqtools.data.numbers import read_numbers, text_of
    from vqtools.data.tables import one_column

    name = one_column(dataset, priority.column or "")
    values = dataset.table[name]
    if not (pa.types.is_temporal(values.type) or pa.types.is_integer(values.type)):
        numbers = read_numbers(dataset, [name])
        values = pa.array(numbers[name]) if numbers else _times(dataset, name, text_of(values))
    way = "descending" if priority.kind == "max" else "ascending"
    return pc.sort_indices(pa.table({"by": values}), [("by", way)]).to_numpy()


def distances_from_centroids(vectors: Vectors, homes: Numbers) -> Doubles:
    """Squared, from each row to the mean of its cluster."""
    order, sums = homes.argsort(kind="stable"), np.zeros((homes.max() + 1, vectors.width))
    blocks = [order[slice(*span)] for span in spans(len(order), vectors.block_rows)]

    def add_up(rows: NDArray[Any]) -> tuple[Numbers, Doubles]:
        starts = np.flatnonzero(np.diff(homes[rows], prepend=-1))
        return homes[rows[starts]], np.add.reduceat(vectors.read(rows).points, starts)

    for clusters, totals in run(add_up, blocks):
        sums[clusters] += totals
    means, distances = sums / np.bincount(homes).clip(min=1)[:, None], np.empty(len(homes))

    def measure(rows: NDArray[Any]) -> None:
        distances[rows] = np.square(vectors.read(rows).points - means[homes[rows]]).sum(axis=1)

    run(measure, blocks)
    return distances


def _times(dataset: Dataset, name: str, text: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    for zone in (None, "UTC"):
        try:
            return pc.utf8_upper(text).cast(pa.timestamp("us", zone))
        except pa.ArrowInvalid:
            continue
    raise InputError(
        f'{dataset.name}: the column "{name}" has no order to keep by. It needs numbers, or '
        "times that are all written like 2024-12-31 or 2024-12-31 18:00."
    )
