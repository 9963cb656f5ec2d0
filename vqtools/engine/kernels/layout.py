"""The memory that kernels share with Python."""

from dataclasses import dataclass

import numpy as np

from vqtools.native.arguments import (
    Bundle,
    Doubles1,
    Doubles2,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints3,
    Longs1,
    Longs2,
)

# The element types that kernels read in place. ELEMENT indexes this.
ELEMENTS = ("f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")

# Columns of `Source.segments`.
FIRST_ROW, ADDRESS, ROW_STRIDE, COLUMN_STRIDE, ELEMENT = range(5)

# Rows of `Tiles.facts`: squared length, value of one byte step, bound on the rounding error of
# a score, and where a centroid's integer sums start.
NORM, UNIT, SLOP, START = range(4)

# A tally has a row for each cluster: the weighted sum of (row - centroid), padded, then these.
WEIGHT, COUNT, ERROR = -4, -3, -2

NO_DIRECTION = 1e-6  # A mean of unit vectors that is this short leaves its centroid in place.

NOT_FINITE = -1  # What `search` returns on a row that has no finite distance.


def padded(columns: int) -> int:
    """Kernels work on float64 rows four columns at a time."""
    return columns + -columns % 4


def pad(vectors: Doubles2) -> Doubles2:
    """`vectors` with columns of zeros added. They are not copied if they need none."""
    count, columns = vectors.shape
    if columns == padded(columns):
        return np.ascontiguousarray(vectors)
    wider = np.zeros((count, padded(columns)))
    wider[:, :columns] = vectors
    return wider


@dataclass(frozen=True)
class Source(Bundle):
    """Rows where they lie, in any element type and with any strides."""

    segments: Longs2  # One for each array that holds some of the rows.
    columns: int
    picks: Longs1  # Which rows, in order. Empty means all.
    weights: Doubles1  # Empty means 1.
    normalize: int
    origin: Doubles1  # Padded with zeros to a multiple of 4.
    scale: float


@dataclass(frozen=True)
class Tiles(Bundle):
    """Centred and scaled rows, transposed so that each row of a tile has a vector lane."""

    words: Ints3  # (tile, depth, lane): a float32, or four bytes
    facts: Floats3  # (tile, fact, lane)
    quantized: int


@dataclass(frozen=True)
class State(Bundle):
    """A clustering in progress. The tally always agrees with the centroids and the labels."""

    centroids: Doubles2  # Padded.
    tally: Doubles2
    labels: Ints1  # -1 is no cluster yet.
    proposals: Ints1  # From the latest search, as are the gaps.
    gaps: Floats1


@dataclass(frozen=True)
class Scratch(Bundle):
    """One thread's working memory."""

    block: Doubles2  # (lane, padded column): rows as they were read
    columns: Floats2  # (padded column, lane): rows on their way to bytes
    scores: Floats2  # (centroid, lane)
    lanes: Floats2  # (4, lane)
    labels: Ints1  # (lane)
    distances: Doubles1  # (lane)
    tile: Tiles  # For rows that are not kept packed.
