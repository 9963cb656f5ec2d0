"""Keeps NumPy's BLAS to one thread, whose idle others would spin on the cores that jobs need."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from vqtools.runtime.parallel import use_threads


@contextmanager
def own_threads(count: int | None) -> Iterator[None]:
    """`use_threads`, for work that multiplies small matrices."""
    is_limited = os.environ.get("OPENBLAS_NUM_THREADS") == "1"  # As the command line sets it.
    with use_threads(count), nullcontext() if is_limited else _pools().limit(limits=1):
        yield


@cache
def _pools() -> Any:
    """Finding the libraries takes longer than a small fit."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
