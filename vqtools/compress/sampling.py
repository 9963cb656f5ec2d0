"""The rows that training sees, and the frame in which all rows are encoded."""

from typing import NamedTuple

import numpy as np

from vqtools.compress.budget import Shape
from vqtools.compress.exam import Exam
from vqtools.compress.vectors import Floats, Vectors
from vqtools.engine.rows import Doubles, Indices
from vqtools.errors import InputError
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import empty

_ROWS_IN_A_LIST = 40
_SMALLEST_SPREAD = 1e-15


class Sample(NamedTuple):
    points: Floats  # (row - middle) / unit, in random order
    middle: Doubles
    unit: float  # The usual distance from the middle.
    queries: Floats  # Held out, and centred in the same way.
    near: Indices  # For each query, its nearest points.


def training_rows(shape: Shape) -> int:
    """For the codebooks. More would cut the error by under 1%."""
    return 65536 if shape.subspaces <= 32 else 32768


def draw_sample(vectors: Vectors, shape: Shape, rng: np.random.Generator) -> tuple[Sample, Exam]:
    count = len(vectors)
    held_out = min(500 if count < 200_000 else 256, count // 5)
    wanted = max(min(training_rows(shape), 2**25 // vectors.dimensions), 4096)
    wanted = max(wanted, _ROWS_IN_A_LIST * shape.lists)
    numbers = rng.choice(count, min(held_out + wanted, count), replace=False)
    queries, numbers = numbers[:held_out], numbers[held_out:]
    middle, unit = _frame(vectors, numbers[:2048])
    points = empty((len(numbers), vectors.dimensions + 1), np.float32)

    def read(span: tuple[int, int]) -> None:
        points[slice(*span)] = vectors.read_centred(numbers[slice(*span)], middle, unit)

    run(read, spans(len(numbers), 1024))
    exam = Exam(vectors, queries, middle, unit)
    return Sample(points[:, :-1], middle, unit, exam.centred, exam.study(numbers, points)), exam


def _frame(vectors: Vectors, numbers: Indices) -> tuple[Doubles, float]:
    """A mean and a spread that a few wild rows do not move."""
    rows = vectors.read(numbers)
    lengths = np.linalg.norm(rows - vectors.rows.origin[: vectors.dimensions], axis=1)
    usual = float(np.sort(lengths)[len(lengths) * 9 // 10] or lengths.max())
    if 0 < usual < _SMALLEST_SPREAD:
        raise InputError(
            f"{vectors.name}: the rows differ by about {usual:.1g}, which is too little for the "
            "float32 of an index. Scale the data up."
        )
    return rows[lengths <= 3 * usual].mean(axis=0), usual or 1.0
