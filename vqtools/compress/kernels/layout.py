"""The memory that compression's kernels share with Python."""

from dataclasses import dataclass

from vqtools.native.arguments import Bundle, Floats2, Floats3

CODES = 256  # Centroids in each subspace, so that a code is a byte.

# Rows of `Books.dimensions`. A dimension's part in the bias of a distance is
# (SLOPE * value + OFFSET) * error + CURVE * error^2, where error is centroid - value.
SLOPE, OFFSET, CURVE = range(3)


@dataclass(frozen=True)
class Books(Bundle):
    """Codebooks, and the model of how a code biases its row's distances."""

    doubled: Floats3  # (subspace, code // tile, dimension * tile): -2 * centroid, as in `Tiles`
    norms: Floats2  # (subspace, code)
    centroids: Floats2  # (dimension, code)
    coarse: Floats2  # (dimension, list). Empty if there are no lists.
    dimensions: Floats2
    is_euclidean: float  # 0 for inner products, whose bias has no curve.
    drops: float  # 0 if every dimension is in a subspace.
    dropped_share: float  # Of the squared length that is in no subspace, the part that is bias.
