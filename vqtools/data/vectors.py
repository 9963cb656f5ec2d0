"""The vectors of a dataset, for workflows that never scale columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset, Reading
from vqtools.errors import InputError
from vqtools.runtime.workspace import empty


def vectors_of(dataset: Dataset, options: Reading) -> NDArray[Any]:
    """An array, a vector column, the chosen columns, or a file that is nothing but numbers."""
    if dataset.array is not None:
        return dataset.array
    if dataset.has_header and not options.columns:
        raise InputError(
            f"{dataset.name} is a table with no column of vectors. Name one with --vector, a "
            "column of text with --text, or the numbers that make up a vector with --columns "
            "(such as 'e*')."
        )
    from vqtools.data.choosing import chosen_names
    from vqtools.data.numbers import read_numbers

    numbers = read_numbers(dataset, chosen_names(dataset, options), required=True)
    if not numbers:
        raise InputError(f"{dataset.name}: every column is ignored.")
    for name, values in numbers.items():
        for row in np.flatnonzero(np.isnan(values))[:1]:
            raise InputError(f"{dataset.cell(row, name)}: the value is missing.")
    return np.stack(
        list(numbers.values()), axis=1, out=empty((len(dataset), len(numbers)), shared=True)
    )
