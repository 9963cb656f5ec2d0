"""A faiss index: written, read, and taken apart."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.compress.vectors import Floats, Metric
from vqtools.errors import InputError, reading
from vqtools.native.faiss_library import load_faiss
from vqtools.runtime.atomic import atomic_write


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

    @cached_property
    def usual_correction(self) -> float:
        """What the byte that corrects bias, if there is one, adds to the usual squared distance."""
        faiss, last = load_faiss(), self._chain[-1] if self._chain else None
        if not (isinstance(last, faiss.RemapDimensionsTransform) and hasattr(self.inner, "pq")):
            return 0.0
        quantizer = self.inner.pq
        if faiss.vector_to_array(last.map)[-quantizer.dsub :].max() >= 0:
            return 0.0
        centroids = faiss.vector_to_array(quantizer.centroids).reshape(-1, quantizer.dsub)
        return float(np.square(centroids[-quantizer.ksub // 2]).sum())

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
