"""A faiss index: put together from codes, written, read, and taken apart."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vqtools.compress.vectors import Floats, Metric
from vqtools.engine.two_level import members
from vqtools.errors import InputError, reading
from vqtools.native.faiss_library import load_faiss
from vqtools.runtime.atomic import atomic_write

if TYPE_CHECKING:
    from vqtools.compress.encoding import Encoded
    from vqtools.compress.training import Codec


def assemble(codec: Codec, encoded: Encoded, metric: Metric) -> Any:
    """What faiss calls "OPQ,PQ" or "OPQ,IVF,PQ"."""
    faiss, (axes, _, places) = load_faiss(), codec.rotation
    subspaces, _, depth = codec.codebooks.shape
    kind = faiss.METRIC_INNER_PRODUCT if metric == "ip" else faiss.METRIC_L2
    codebooks, turned_middle = codec.codebooks * codec.unit, codec.middle @ axes
    # Centring a query would change its inner products, so there the centroids carry the middle.
    carried = codec.rotation.spread_out(turned_middle) * (metric == "ip")
    if len(codec.coarse):
        centres = faiss.IndexFlat(len(places), kind)
        centres.add(codec.rotation.spread_out((codec.coarse @ axes).T).T * codec.unit + carried)
        index = faiss.IndexIVFPQ(centres, len(places), centres.ntotal, subspaces, 8, kind)
        for number, rows in enumerate(members(encoded.lists, centres.ntotal)):
            codes = encoded.codes[rows]
            index.invlists.add_entries(number, len(rows), *map(faiss.swig_ptr, (rows, codes)))
    else:
        codebooks = codebooks + carried.reshape(subspaces, 1, depth)
        index = faiss.IndexPQ(len(places), subspaces, 8, kind)
        index.is_trained = True
        index.add_sa_codes(encoded.codes)
    faiss.copy_array_to_vector(codebooks.astype(np.float32).ravel(), index.pq.centroids)
    index.ntotal, index.is_trained = len(encoded.codes), True
    if len(codec.coarse) and metric != "ip":
        index.precompute_table()  # As faiss does when it reads the file.
    index, is_padded = faiss.IndexPreTransform(index), (places < 0).any()
    if is_padded:
        order = places.astype(np.int32)
        index.prepend_transform(
            faiss.RemapDimensionsTransform(axes.shape[1], len(order), faiss.swig_ptr(order))
        )
    rows = np.arange(axes.shape[1]) if is_padded else places
    turn = faiss.LinearTransform(*axes.shape, metric != "ip")
    faiss.copy_array_to_vector(axes.T[rows].astype(np.float32).ravel(), turn.A)
    if turn.have_bias:
        faiss.copy_array_to_vector(-turned_middle[rows].astype(np.float32), turn.b)
    turn.is_trained = turn.is_orthonormal = True
    index.prepend_transform(turn)
    if metric == "cosine":
        index.prepend_transform(faiss.NormalizationTransform(len(axes)))
    return index


def write_index(index: Any, path: Path) -> None:
    faiss, failures = load_faiss(), list[BaseException]()

    def write(chunk: bytes) -> int:
        try:
            return file.write(chunk)
        except BaseException as error:  # faiss would turn it into an error of its own.
            failures.append(error)
            return len(chunk)

    with atomic_write(path) as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(write))
        if failures:
            raise failures[0]


def stored_size(index: Any) -> int:
    faiss, sizes = load_faiss(), []

    def count(chunk: bytes) -> int:
        sizes.append(len(chunk))
        return len(chunk)

    faiss.write_index(index, faiss.PyCallbackIOWriter(count))
    return sum(sizes)


class Opened:
    """An index, as the transforms that come first and the index that holds the codes."""

    def __init__(self, source: Any) -> None:
        """`source` is a path, a faiss index, or the result of `compress_vectors`."""
        faiss, is_path = load_faiss(), isinstance(source, str | os.PathLike)
        self.name = os.fspath(source) if is_path else "the index"
        self.whole = _read(Path(source)) if is_path else source
        if hasattr(source, "bytes_per_vector"):
            self.whole = source.index
        if not isinstance(self.whole, faiss.Index):
            raise InputError(f"An index is a path or a faiss index, not {type(source).__name__}.")
        self.rows, self.dimensions = int(self.whole.ntotal), int(self.whole.d)
        self.inner, self._chain = self.whole, []
        if isinstance(self.whole, faiss.IndexPreTransform):
            chain, self.inner = self.whole.chain, faiss.downcast_index(self.whole.index)
            self._chain = [faiss.downcast_VectorTransform(chain.at(n)) for n in range(chain.size())]
        self.lists = self.inner.nlist if isinstance(self.inner, faiss.IndexIVF) else 0
        self.is_product = self.whole.metric_type == faiss.METRIC_INNER_PRODUCT
        self.metric: Metric = "ip" if self.is_product else "euclidean"
        if self._chain and isinstance(self._chain[0], faiss.NormalizationTransform):
            self.metric = "cosine"
        if not self.is_product and self.whole.metric_type != faiss.METRIC_L2:
            raise InputError(f"{self.name}: its metric is not Euclidean, cosine or inner product.")
        if not self.rows:
            raise InputError(f"{self.name}: the index is empty.")

    def turn(self, vectors: np.ndarray) -> Floats:
        """Into the space of the codes."""
        vectors = np.ascontiguousarray(vectors, np.float32)
        for transform in self._chain:
            vectors = transform.apply(vectors)
        return vectors

    def turn_back(self, vectors: Floats) -> Floats:
        with reading(self.name, "an index that can give its vectors back"):
            for transform in reversed(self._chain):
                vectors = transform.reverse_transform(vectors)
        return vectors


def _read(path: Path) -> Any:
    faiss = load_faiss()
    with reading(path, "a faiss index"), path.open("rb") as file:
        try:
            return faiss.read_index(faiss.PyCallbackIOReader(file.read))
        except (RuntimeError, MemoryError):
            cause = (
                "it is cut short"
                if file.tell() > 4 and not file.read(1)
                else "it is damaged, or is not one"
            )
            raise InputError(f"{path}: cannot be read as a faiss index ({cause}).") from None
