"""Embeddings as a few bytes each, in a standard faiss index."""

from vqtools.compress.restoring import Decompressed, decompress_vectors
from vqtools.compress.result import Compressed
from vqtools.compress.searching import Hits, search_index
from vqtools.compress.workflow import compress_vectors

__all__ = [
    "Compressed",
    "Decompressed",
    "Hits",
    "compress_vectors",
    "decompress_vectors",
    "search_index",
]
