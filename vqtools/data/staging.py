"""Arrow tables that are held in memory while there is room, and mapped from files after that."""

from collections.abc import Iterable
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vqtools.runtime.workspace import lacks_room


def staged(parts: Iterable[Any]) -> Any:
    """One table, from one or more tables or batches that are made as they are needed."""
    held, parts = [], map(pa.table, parts)
    for part in parts:
        if room := lacks_room(part.nbytes):
            with room.file(shared=True) as file:
                write_stream(file, part.schema, chain([part], parts))
                held.append(read_stream(room.map(file)))
        else:
            held.append(part)
    return held[0] if len(held) == 1 else pa.concat_tables(held)


def write_stream(file: IO[bytes], schema: Any, parts: Iterable[Any]) -> None:
    with pa.ipc.new_stream(file, schema) as writer:
        for part in parts:
            writer.write(part)


def read_stream(mapped: Any) -> Any:
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def rows_of(table: Any, rows: NDArray[Any]) -> Any:
    """Like `table.take`, which would first copy each column whole."""
    batches = table.to_batches()
    if len(batches) < 2 or not len(rows):
        return table.take(rows) if len(rows) else table[:0]
    ordered, starts = np.sort(rows), np.cumsum([0, *map(len, batches)])
    pieces = zip(
        batches, starts, np.split(ordered, ordered.searchsorted(starts[1:-1])), strict=False
    )
    taken = staged(batch.take(some - start) for batch, start, some in pieces if len(some))
    return taken if (ordered == rows).all() else taken.take(ordered.searchsorted(rows))
