"""The one pass over all rows: it gives their codes, and the exam's true answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.compress.exam import Exam, Pairs
from vqtools.compress.kernels import MODULE
from vqtools.compress.training import Codec
from vqtools.compress.vectors import Floats, Vectors
from vqtools.engine.kernel_step import aligned
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Labels, Rows
from vqtools.native.target import current_target
from vqtools.runtime.parallel import run, spans


class Encoded(NamedTuple):
    codes: NDArray[np.uint8]  # (row, subspace)
    lists: Labels  # Empty if there are none.
    error: float  # The mean squared distance from a row to what its code gives back.
    variance: float  # And to the middle.


def encode_rows(vectors: Vectors, codec: Codec, exam: Exam) -> Encoded:
    count = len(vectors)
    codes = np.empty((count, len(codec.codebooks)), np.uint8)
    lists = np.empty(count if len(codec.coarse) else 0, np.int32)

    def encode_span(span: tuple[int, int]) -> tuple[Pairs, float, float]:
        some = slice(*span)
        block = vectors.read_centred(some, codec.middle, codec.unit)
        error = encode_block(codec, block, codes[some], lists[some])
        return exam.screen(block, span[0]), error, block[:, -1].sum(dtype=np.float64)

    # Blocks are not a power of two long, or their columns would share cache lines.
    size = 64 * (min(max(2**15 // vectors.dimensions, 16), 128) | 1)
    found, errors, lengths = zip(*run(encode_span, spans(count, size)), strict=True)
    exam.settle(list(found))
    scale = codec.unit**2 / count
    return Encoded(codes, lists, float(sum(errors) * scale), float(sum(lengths) * scale))


def encode_block(codec: Codec, block: Floats, codes: NDArray[np.uint8], lists: Labels) -> float:
    """Fill `codes` and `lists` for a block from `read_centred`. Return its squared error."""
    count, tile, points = len(block), current_target().tile, block[:, :-1]
    width = count + -count % tile
    columns = aligned((len(codec.matrix), width), np.float32)
    columns[:, count:] = 0
    np.matmul(codec.matrix, points.T, out=columns[:, :count])
    padded_lists = np.zeros(width if len(lists) else 0, np.int32)
    if len(lists):
        step = step_for(Rows.of(points), len(codec.coarse))
        step.adapt(codec.coarse)
        step.search(codec.coarse, labels=lists, exact=False)
        padded_lists[:count] = lists
    bias, room, errors = np.zeros((3, width), np.float32)
    bias[:count] = block[:, -1]
    scratch = aligned((codec.codebooks.shape[2], tile), np.float32), np.empty(tile, np.int32)
    MODULE.load().encode(codec.books, columns, padded_lists, bias, room, errors, *scratch, codes)
    return float(errors[:count].sum(dtype=np.float64))
