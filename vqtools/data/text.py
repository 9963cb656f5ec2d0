"""Turns a column of text into vectors, by TF-IDF or with a sentence-embedding model."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data import ngrams
from vqtools.data.dataset import Dataset, Reading
from vqtools.errors import InputError, reading
from vqtools.runtime import progress
from vqtools.runtime.journal import witness
from vqtools.runtime.parallel import spans, thread_count
from vqtools.runtime.workspace import stowed


@dataclass(frozen=True)
class TextStep:
    """Learned once, it gives any text the same coordinates."""

    column: str
    encoder: str | None
    rarities: str = ""  # For TF-IDF: a byte for each bucket of n-grams, in zlib and base 64.

    def apply(self, dataset: Dataset) -> Dataset:
        name, texts = _texts(dataset, self.column)
        with progress.stage("Embedding"):
            if self.encoder:
                vectors = _encode(texts, self.encoder)
                witness(lambda: vectors)  # The encoder's files may have changed.
                return replace(dataset, text_column=name, array=stowed(vectors, shared=True))
            weights = np.frombuffer(zlib.decompress(base64.b64decode(self.rarities)), np.uint8)
            return _weighed(dataset, name, ngrams.count_grams(texts), weights)


def embed(datasets: Sequence[Dataset], options: Reading) -> tuple[TextStep, list[Dataset]]:
    """Learn from all of them together, and give each its vectors."""
    assert options.text
    if options.encoder:
        folder = Path(options.encoder)
        step = TextStep(options.text, str(folder.resolve()) if folder.is_dir() else options.encoder)
        return step, [step.apply(dataset) for dataset in datasets]
    names, texts = zip(*(_texts(dataset, options.text) for dataset in datasets), strict=True)
    with progress.stage("Embedding"):
        counts = [ngrams.count_grams(some) for some in texts]
        del texts
        weights = ngrams.rarities([chunk for chunks in counts for chunk in chunks])
        step = TextStep(
            options.text, None, base64.b64encode(zlib.compress(weights.tobytes(), 1)).decode()
        )
        return step, [
            _weighed(*parts, weights) for parts in zip(datasets, names, counts, strict=True)
        ]


def _weighed(dataset: Dataset, name: str, counts: list[ngrams.SparseRows], weights: Any) -> Dataset:
    sparse, sketch = ngrams.weigh(counts, weights)
    return replace(dataset, text_column=name, array=sketch, sparse=sparse)


def _texts(dataset: Dataset, column: str) -> tuple[str, list[str]]:
    from vqtools.data.tables import cells_as_text, one_column

    name = one_column(dataset, column)
    return name, cells_as_text(dataset, name).fill_null("").to_pylist()


def _encode(texts: list[str], encoder: str) -> NDArray[np.float32]:
    """Each distinct text is embedded once, so copies get identical vectors. A blank gets zeros."""
    model = _model(encoder)
    import torch

    distinct = sorted({text for text in texts if text.strip()}, key=lambda text: (len(text), text))
    width, threads = len(model.encode("a")), torch.get_num_threads()
    vectors, report = np.zeros((len(distinct) + 1, width), np.float32), progress.reporter()
    torch.set_num_threads(thread_count())
    try:
        for start, stop in spans(len(distinct), 1024):
            vectors[start:stop] = model.encode(
                distinct[start:stop],
                batch_size=64,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            report(stop, len(distinct))
    finally:
        torch.set_num_threads(threads)
    places = {text: place for place, text in enumerate(distinct)}
    return vectors[[places.get(text, -1) for text in texts]]


@lru_cache(maxsize=1)
def _model(encoder: str) -> Any:
    """Only safetensors weights are read, and none of a model's own code is run."""
    try:
        import torch  # noqa: F401
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar
    except ImportError:
        raise InputError(
            'An encoder needs the "encoder" extra: pip install ".[encoder]" in the vqtools folder.'
        ) from None
    disable_progress_bar()
    with reading(encoder, "a sentence-embedding model"):
        return SentenceTransformer(encoder, model_kwargs={"use_safetensors": True})
