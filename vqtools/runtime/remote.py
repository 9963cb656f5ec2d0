"""Sends jobs to Dask's workers. Arrays in mapped files go by name, and workers map them too."""

import io
import logging
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.errors import InputError
from vqtools.runtime import progress
from vqtools.runtime.mapping import Place, allow_many_files, flush_shared, place_at, place_of
from vqtools.runtime.parallel import use_threads

_PATIENCE = 5  # Seconds, for the scheduler and then for a first worker.
_TASKS_FOR_A_THREAD = 4


@contextmanager
def connected(given: Any) -> Iterator[Any]:
    """A client, from a client or a scheduler's address, whose workers can do our jobs."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler needs the "dask" extra: pip install ".[dask]" in the vqtools folder.'
        ) from None
    client = given
    if isinstance(given, str):
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Errors reach us anyway.
        try:
            client = Client(given, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {given} ({error}).") from None
    try:
        _check_workers(client)
        yield client
    finally:
        with suppress(Exception):  # The cluster may be what failed.
            client.run(_forget, on_error="ignore") if client.status == "running" else None
        if client is not given:
            client.close()


def check_visible(client: Any, files: Iterable[Path], remedy: str) -> None:
    sizes = {str(path.resolve()): path.stat().st_size for path in files if path.is_file()}
    for worker, path in client.run(_first_unseen, sizes).items():
        if path:
            raise InputError(f"The worker at {worker} cannot see {path}. {remedy}")


def dispatch(
    client: Any, job: Callable[[Any], Any], items: Sequence[Any], take: Callable[[Any, Any], Any]
) -> list[Any]:
    from distributed import KilledWorker, as_completed

    threads = max(sum(client.nthreads().values()), 1)
    count = min(_TASKS_FOR_A_THREAD * threads, len(items))
    groups = list(pairwise(len(items) * n // count for n in range(count + 1)))
    # Each is sent as soon as it is packed, so that workers start on the first.
    parcel, parts = _packed(job), (_packed(items[slice(*group)]) for group in groups)
    flush_shared()
    with warnings.catch_warnings(action="ignore"):  # Of large tasks.
        futures = [client.submit(_perform, part, parcel, _build(), pure=False) for part in parts]
    waiting, report = dict(zip(futures, groups, strict=True)), progress.reporter()
    results: list[Any] = [None] * len(items)
    try:
        for future in as_completed(futures, loop=client.loop):
            for place, result in enumerate(future.result(), waiting.pop(future)[0]):
                results[place] = take(items[place], result)
            future.release()
            report(len(groups) - len(waiting), len(groups))
    except KilledWorker:
        raise InputError("Workers keep dying on this job. Give them more memory.") from None
    except CancelledError:
        raise InputError("The Dask scheduler was lost, or cancelled this job.") from None
    finally:
        for future in waiting:
            future.release()
    return results


def _check_workers(client: Any) -> None:
    def their_build() -> str:  # Sent whole, as a worker may have no vqtools to find it in.
        try:
            from vqtools.runtime.remote import _build

            return _build()
        except ImportError:
            return "no vqtools, or an older one"

    try:
        client.wait_for_workers(1, timeout=2 * _PATIENCE)
    except TimeoutError:
        raise InputError(
            "The Dask scheduler has no workers. Start some with `dask worker`."
        ) from None
    for worker, build in client.run(their_build, on_error="return").items():
        _check_build(f"The worker at {worker}", build, _build())


def _build() -> str:
    """Packed rows are laid out for one kind of CPU, and another would round differently."""
    import vqtools
    from vqtools.native.target import current_target

    target, python = current_target(), "{}.{}".format(*sys.version_info)
    kernels = f"{32 * target.lanes}-bit {target.byte_dot or 'plain'} kernels"
    return f"vqtools {vqtools.__version__} on Python {python} with {kernels}"


def _check_build(worker: str, theirs: Any, ours: str) -> None:
    if theirs != ours:
        raise InputError(f"{worker} has {theirs}, but this is {ours}. They must be the same.")


def _packed(value: Any) -> bytes:
    import cloudpickle

    arrow = sys.modules.get("pyarrow")

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, np.ndarray) and part.size and (place := place_of(part)):
                return _array_at, (place, part.shape, part.dtype, part.strides)
            if type(part) is np.ndarray and part.dtype == np.int64 and part.ndim == 1:
                return _as_steps(part)
            if arrow and isinstance(part, arrow.Buffer) and (place := place_at(part.address)):
                return _buffer_at, (place, part.size)
            return super().reducer_override(part)

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _as_steps(numbers: np.ndarray) -> Any:
    """Rising row numbers take an eighth of the bytes as differences."""
    if len(numbers) < 4096 or (steps := np.diff(numbers)).min() < 0:
        return NotImplemented
    return _from_steps, (numbers[0], steps.astype(np.min_scalar_type(steps.max())))


# The rest runs on workers.


def _perform(items: bytes, job: bytes, build: str) -> list[Any]:
    from distributed import get_worker

    worker = get_worker()
    _check_build(f"The worker at {worker.address}", _build(), build)  # It may have joined late.
    try:
        with use_threads(1):
            return list(map(pickle.loads(job), pickle.loads(items)))
    finally:
        # Dask counts mapped pages as memory in use, and stops a worker that seems short of it.
        limit = worker.memory_manager.memory_limit
        if limit and worker.monitor.get_process_memory() > limit / 3:
            _forget()


def _first_unseen(sizes: dict[str, int]) -> str | None:
    for path, size in sizes.items():
        if not (os.access(path, os.R_OK) and Path(path).stat().st_size == size):
            return path
    return None


def _array_at(place: Place, shape: Any, dtype: Any, strides: Any) -> np.ndarray:
    return np.ndarray(shape, dtype, _whole(place.path), place.offset, strides)


def _from_steps(first: int, steps: np.ndarray) -> np.ndarray:
    numbers = np.concatenate([[first], steps], dtype=np.int64, casting="unsafe")
    return numbers.cumsum(out=numbers)


def _buffer_at(place: Place, size: int) -> Any:
    import pyarrow as pa

    return pa.py_buffer(_whole(place.path)[place.offset : place.offset + size])


def _whole(path: str) -> np.memmap:
    try:
        status = Path(path).stat()
        return _mapped(path, status.st_ino, status.st_size)
    except OSError as error:
        raise InputError(
            f"A worker cannot read {path}: {os.strerror(error.errno or 0).lower()}."
        ) from None


@lru_cache(maxsize=512)
def _mapped(path: str, inode: int, size: int) -> np.memmap:
    """Kept between jobs, since mapping a page again costs a fifth of a pass over it."""
    allow_many_files()
    return np.memmap(path, np.uint8, "r")


def _forget() -> None:
    _mapped.cache_clear()
