"""Loads the data and its reference, with the columns that options name."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset, Reading, name_key
from vqtools.data.loading import load
from vqtools.data.text import embed
from vqtools.data.vectors import vectors_of
from vqtools.dedup.vectors import Vectors
from vqtools.errors import InputError


class Named(NamedTuple):
    """Columns, or None."""

    id: str | None
    within: str | None
    label: str | None
    keep: str | None


class Input(NamedTuple):
    dataset: Dataset
    vectors: Vectors
    id_column: str | None

    def cells(self, column: str, rows: NDArray[Any]) -> Any:
        """An Arrow array, which is null where `rows` is masked."""
        import pyarrow as pa

        from vqtools.data.tables import one_column

        return self.dataset.table[one_column(self.dataset, column)].take(pa.array(rows))


def load_inputs(
    sources: list[tuple[Any, Any]], options: Reading, named: Named, is_cosine: bool
) -> list[Input]:
    """`sources` are the data and its ids, and then perhaps the reference and its ids."""
    names = ("the data", "the reference")
    datasets = [load(data, options, name) for (data, _), name in zip(sources, names, strict=False)]
    if options.text:
        datasets = embed(datasets, options)[1]
    inputs = [
        _input(dataset, ids, options, named, is_cosine, is_reference=number > 0)
        for number, (dataset, (_, ids)) in enumerate(zip(datasets, sources, strict=True))
    ]
    widths = [each.vectors.array.shape[1] for each in inputs]
    if widths[0] != widths[-1]:
        raise InputError(
            f"{datasets[0].name} has {widths[0]} dimensions, "
            f"but {datasets[1].name} has {widths[1]}."
        )
    return inputs


def codes_of(inputs: list[Input], column: str | None) -> list[NDArray[np.int64]]:
    """For each input, a number for each row, equal where the column's cells are."""
    if column is None:
        return [np.broadcast_to(np.int64(0), len(each.dataset)) for each in inputs]
    import pyarrow as pa
    import pyarrow.compute as pc

    from vqtools.data.tables import cells_as_text, one_column

    cells = [cells_as_text(each.dataset, one_column(each.dataset, column)) for each in inputs]
    joined = pa.chunked_array([chunk for some in cells for chunk in some.chunks]).combine_chunks()
    codes = pc.utf8_trim_whitespace(joined).fill_null("").dictionary_encode().indices.to_numpy()
    return np.split(codes.astype(np.int64), [len(cells[0])])[: len(inputs)]


def _input(
    dataset: Dataset, ids: Any, options: Reading, named: Named, is_cosine: bool, is_reference: bool
) -> Input:
    own = [] if dataset.table is None else dataset.table.column_names
    keys = {name_key(name) for name in named if name}
    beside = [name for name in own if name_key(name) in keys]  # Never part of a vector.
    array = vectors_of(dataset, replace(options, ignore=(*options.ignore, *beside)))
    id_column = None
    if ids is not None:
        from vqtools.data.ids import with_ids

        dataset, id_column = with_ids(dataset, ids, named.id, options.encoding)
    elif named.id and (not is_reference or name_key(named.id) in map(name_key, own)):
        from vqtools.data.tables import one_column

        id_column = one_column(dataset, named.id)
    return Input(dataset, Vectors(dataset.name, array, is_cosine, dataset.sparse), id_column)
