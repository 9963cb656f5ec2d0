"""The memory that dedup's kernels share with Python."""

from dataclasses import dataclass

from vqtools.engine.kernels.layout import Source
from vqtools.native.arguments import (
    Bundle,
    Codes2,
    Doubles1,
    Doubles2,
    Floats1,
    Ints1,
    Ints2,
    Longs1,
)

KEPT, UNDECIDED = -1, -2  # Otherwise a row's fate is the row that it duplicates.

# A head's bytes, and the length of each half of them, stay within these. Then 16-bit sums of
# products are exact: 2 * 255 * 64 and 181 * 181 are both below 2^15.
HEAD_PEAK, HALF_LENGTH, TAIL_PEAK = 64, 181, 127


@dataclass(frozen=True)
class Sparse(Bundle):
    """Rows of unit length, in compressed form with rising features. Empty if there are none."""

    starts: Longs1
    features: Ints1
    values: Floats1


@dataclass(frozen=True)
class Side(Bundle):
    """One data set. Everything is indexed by its own row numbers."""

    source: Source
    factors: Doubles1  # Distances are between rows times these,
    sparse: Sparse  # or between these, if there are any.
    heads: Ints2  # Four bytes to a word.
    norms: Floats1  # A head's squared length.
    tails: Codes2
    keys: Longs1  # A row's group in the high half, and its turn in the low.


@dataclass(frozen=True)
class Rule(Bundle):
    """What makes a match, and how many to find. Distances are squared."""

    reach: float
    head_reach: float  # Of heads whose rows may be within `reach`. Never a whole number.
    # A true distance d is at most `d * to_code + slack` in the head's steps, tails included.
    to_code: float
    slack: float
    tail_weight: float  # A step of the tail in steps of the head, squared.
    # A base row is passed over if its key, less the query's, is within these.
    refused_from: int
    refused_to: int
    most: int  # A query stops after this many.
    best_only: int  # Report a match only if it beats the query's earlier ones.


@dataclass(frozen=True)
class Tally(Bundle):
    """What each query of a job has found so far."""

    counts: Ints1
    reaches: Doubles2  # (query, 2): its squared reach, in true distance and in codes.


@dataclass(frozen=True)
class Scratch(Bundle):
    """One thread's working memory, for one block of queries and base rows."""

    rows: Doubles2  # (5, padded column): four queries as they were read, and a base row.
    loaded: Longs1  # Which four. Then how many pairs have been found.
    pairs: Ints2  # (pair, 2): a query and a base row.
    distances: Doubles1
    lanes: Floats1
