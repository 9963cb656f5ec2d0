"""Loads faiss with the right BLAS kernel, and keeps it to the calling thread."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from vqtools.native.target import current_target


@contextmanager
def one_thread() -> Iterator[None]:
    """Jobs already run side by side, so faiss must not start threads of its own."""
    before = load_faiss().omp_get_max_threads()
    load_faiss().omp_set_num_threads(1)
    try:
        yield
    finally:
        load_faiss().omp_set_num_threads(before)


@cache
def load_faiss() -> Any:
    """Its own OpenBLAS takes a CPU that it doesn't know for an ancient one, unless it is told."""
    features, name = current_target().features, "OPENBLAS_CORETYPE"
    is_told = name not in os.environ and {"avx2", "fma"} <= features
    if is_told:
        os.environ[name] = (
            "SkylakeX" if {"avx512bw", "avx512vl", "avx512dq"} <= features else "Haswell"
        )
    try:
        import faiss
    finally:
        if is_told:
            del os.environ[name]
    return faiss
