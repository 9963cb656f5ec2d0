"""TF-IDF on character 2- and 3-grams, which needs no vocabulary and no spaces between words.

Model files rely on the hashes here, so they must never change.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.runtime.parallel import run

SKETCH_COLUMNS = 256
# A sketch's distance passes this many times the true one for under one pair in a billion.
SKETCH_STRETCH = 1.38

_WEIGHT_BITS, _SKETCH_BITS = 18, 14  # Of a gram's hash: the highest and the lowest.
_WEIGHT_STEPS = 12  # To a unit of IDF, so that a weight fits in a byte.
_CHUNK_LETTERS = 1 << 17


class SparseRows(NamedTuple):
    starts: NDArray[np.int64]
    features: NDArray[np.int32]  # Hashes, rising within each row.
    values: NDArray[np.float32]


def count_grams(texts: Sequence[str]) -> list[SparseRows]:
    """In chunks. Case, the width of letters, and runs of spaces make no difference."""
    ends = np.cumsum([len(text) + 2 for text in texts])
    cuts = np.unique([0, *ends.searchsorted(np.arange(0, ends[-1], _CHUNK_LETTERS)), len(texts)])
    return run(lambda number: _count(texts[cuts[number] : cuts[number + 1]]), range(len(cuts) - 1))


def rarities(chunks: Sequence[SparseRows]) -> NDArray[np.uint8]:
    """The inverse document frequency of each bucket of hashes."""
    texts = sum(len(chunk.starts) - 1 for chunk in chunks)
    uses = np.zeros(1 << _WEIGHT_BITS, np.int64)
    for chunk in chunks:
        uses += np.bincount(chunk.features >> (31 - _WEIGHT_BITS), minlength=len(uses))
    idf = 1 + np.log((1 + texts) / (1 + uses.clip(max=texts)))
    return (idf * _WEIGHT_STEPS).round().clip(max=255).astype(np.uint8)


def weigh(chunks: list[SparseRows], weights: NDArray[np.uint8]) -> tuple[SparseRows, NDArray[Any]]:
    """Rows of unit length, and a dense sketch with about the same distances. Uses up `chunks`."""
    from scipy.sparse import csr_array

    firsts = np.cumsum([0, *(len(chunk.starts) - 1 for chunk in chunks)])
    offsets = np.cumsum([0, *(len(chunk.features) for chunk in chunks)])
    whole = SparseRows(
        np.zeros(firsts[-1] + 1, np.int64),
        np.empty(offsets[-1], np.int32),
        np.empty(offsets[-1], np.float32),
    )
    sketch, signs, waiting = (
        np.empty((firsts[-1], SKETCH_COLUMNS), np.float16),
        _signs(),
        dict(enumerate(chunks)),
    )
    chunks.clear()

    def weigh_chunk(number: int) -> None:
        starts, features, counts = waiting.pop(number)
        values = (1 + np.log(counts)) * weights[features >> (31 - _WEIGHT_BITS)]
        owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
        values /= np.sqrt(np.bincount(owners, np.square(values, dtype=np.float64)))[owners]
        rows, entries = slice(*firsts[number : number + 2]), slice(*offsets[number : number + 2])
        whole.starts[1:][rows] = offsets[number] + starts[1:]
        whole.features[entries], whole.values[entries] = features, values
        signed = np.where(features >> _SKETCH_BITS & 1, values, -values)
        folded = csr_array(
            (signed, features & (len(signs) - 1), starts), (len(starts) - 1, len(signs))
        )
        sketch[rows] = folded @ signs

    run(weigh_chunk, range(len(waiting)))
    return whole, sketch


def _count(texts: Sequence[str]) -> SparseRows:
    plain = (" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts)
    padded = [f" {text} " if text else "" for text in plain]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    owners = np.arange(len(texts), dtype=np.uint64).repeat(list(map(len, padded)))
    keys, grams = [], letters
    for size in (2, 3):
        grams = grams[:-1] << np.uint64(21) | letters[size - 1 :]
        own = owners[size - 1 :]
        keys.append(
            (own << np.uint64(31) | _mixed(grams) >> np.uint64(33))[own == owners[: len(own)]]
        )
    distinct, counts = np.unique(np.concatenate(keys).view(np.int64), return_counts=True)
    starts = distinct.searchsorted(np.arange(len(texts) + 1) << 31)
    return SparseRows(starts, (distinct & 2**31 - 1).astype(np.int32), counts.astype(np.float32))


def _mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ numbers >> np.uint64(shift)) * np.uint64(factor)
    return numbers ^ numbers >> np.uint64(31)


@cache
def _signs() -> NDArray[np.float32]:
    """A random projection."""
    words = _mixed(np.arange(SKETCH_COLUMNS // 64 << _SKETCH_BITS, dtype=np.uint64))
    bits = np.unpackbits(words.astype("<u8").view(np.uint8)).reshape(-1, SKETCH_COLUMNS)
    return (bits - np.float32(0.5)) * np.float32(2 / SKETCH_COLUMNS**0.5)
