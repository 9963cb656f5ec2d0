"""The one pass over all rows: it gives their codes, and the exam's true answers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.compress.bias import levels_of
from vqtools.compress.budget import Shape
from vqtools.compress.exam import Exam, Pairs
from vqtools.compress.kernels import MODULE
from vqtools.compress.training import Codec
from vqtools.compress.vectors import Floats, Vectors
from vqtools.engine.kernel_step import aligned
from vqtools.engine.routing import step_for
from vqtools.engine.rows import Doubles, Labels, Rows
from vqtools.native.target import current_target
from vqtools.runtime.executor import spread
from vqtools.runtime.parallel import spans
from vqtools.runtime.workspace import empty


class Encoded(NamedTuple):
    codes: NDArray[np.uint8]  # (row, byte)
    lists: Labels  # Empty if there are none.
    levels: Doubles  # The bias that each value of the last byte stands for. Empty if none does.
    error: float  # The mean squared distance from a row to what its code gives back.
    variance: float  # And to the middle.


class Block(NamedTuple):
    codes: NDArray[np.uint8]  # (row, subspace)
    lists: Labels
    biases: Floats
    error: float


def encode_rows(vectors: Vectors, codec: Codec, shape: Shape, exam: Exam) -> Encoded:
    count, levels = len(vectors), np.empty(0)
    codes, biases = (
        empty((count, shape.subspaces + shape.corrects), np.uint8),
        empty(count, np.float32),
    )
    lists = empty(count if shape.lists else 0, np.int32)

    def encode_span(span: tuple[int, int]) -> tuple[Block, Pairs, float]:
        block = vectors.read_centred(slice(*span), codec.middle, codec.unit)
        length = block[:, -1].sum(dtype=np.float64)
        return encode_block(codec, block), exam.screen(block, span[0]), length

    def take(span: tuple[int, int], result: tuple[Block, Pairs, float]) -> tuple[Any, ...]:
        some = slice(*span)
        codes[some, : shape.subspaces], lists[some], biases[some], error = result[0]
        return error, *result[1:]

    # Blocks are not a power of two long, or their columns would share cache lines.
    size = 64 * (min(max(2**15 // vectors.dimensions, 16), 128) | 1)
    errors, found, lengths = zip(*spread(encode_span, spans(count, size), take), strict=True)
    exam.settle(list(found))
    if shape.corrects:
        levels = levels_of(biases[:: 1 + count // 2**17])
        borders = ((levels[1:] + levels[:-1]) / 2).astype(np.float32)
        for start, stop in spans(count, 2**20):
            codes[start:stop, -1] = borders.searchsorted(biases[start:stop])
    scale = codec.unit**2
    error, variance = (float(sum(parts) * scale / count) for parts in (errors, lengths))
    return Encoded(codes, lists, levels * scale, error, variance)


def encode_block(codec: Codec, block: Floats) -> Block:
    """Of rows from `read_centred`."""
    count, tile, points = len(block), current_target().tile, block[:, :-1]
    width, (subspaces, _, depth) = count + -count % tile, codec.codebooks.shape
    columns = aligned((len(codec.matrix), width), np.float32)
    columns[:, count:] = 0
    np.matmul(codec.matrix, points.T, out=columns[:, :count])
    lists = np.zeros(width if len(codec.coarse) else 0, np.int32)
    if len(lists):
        step = step_for(Rows.of(points), len(codec.coarse))
        step.adapt(codec.coarse)
        step.search(codec.coarse, labels=lists[:count], exact=False)
    codes, (biases, errors) = (
        np.empty((count, subspaces), np.uint8),
        np.zeros((2, width), np.float32),
    )
    errors[:count] = block[:, -1]
    scratch = aligned((depth, tile), np.float32), np.empty(tile, np.int32)
    MODULE.load().encode(codec.books, columns, lists, biases, errors, *scratch, codes)
    return Block(codes, lists[:count], biases[:count], float(errors[:count].sum(dtype=np.float64)))
