"""Where a job keeps its large arrays: in memory while they fit its budget, then in mapped files.

The system reads and drops a mapped file's pages as it needs to, so they cost no private memory,
and code that uses the array is the same either way.
"""

from __future__ import annotations

import errno
import math
import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import RLock
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vqtools.errors import InputError
from vqtools.runtime.mapping import allow_many_files, map_bytes, place_of, reserve

SMALL = 1 << 18  # Bytes that are never worth a file.

_HELD_SHARE = 4  # A quarter of the budget. The rest is for what lasts only as long as a step.
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_current: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


class Workspace:
    def __init__(self, memory: int, folder: Path | None, client: Any) -> None:
        """With no `folder`, a temporary one is made if it comes to be needed."""
        self.memory, self.client = memory, client
        self._folder, self._is_temporary = folder, folder is None
        self._held, self._lock = 0, RLock()

    @property
    def folder(self) -> Path:
        with self._lock:
            if self._folder is None:
                self._folder = Path(tempfile.mkdtemp(prefix="vqtools-"))
        allow_many_files()
        return self._folder

    def hold(self, size: int, shared: bool) -> bool:
        """Count so many bytes against the budget, if they may stay in memory."""
        if shared and self.client is not None and size > SMALL:
            return False
        with self._lock:
            fits = size <= SMALL or self._held + size <= self.memory // _HELD_SHARE
            self._held += size * fits
        return fits

    def release(self, size: int) -> None:
        with self._lock:
            self._held -= size

    def mapped(self, size: int, shared: bool) -> Any:
        with self.file(shared) as file:
            reserve(file.fileno(), size)
            return self.map(file, "r+")

    @contextmanager
    def file(self, shared: bool = False) -> Iterator[IO[bytes]]:
        """A file to fill and then `map`. It has no name, unless workers must open it."""
        is_named = shared and self.client is not None
        with self.writing():
            make: Any = tempfile.NamedTemporaryFile if is_named else tempfile.TemporaryFile
            with make(dir=self.folder, **({"delete": False} if is_named else {})) as file:
                yield file

    def map(self, file: IO[bytes], mode: Literal["r", "r+"] = "r") -> Any:
        """Its disk space is freed with the last array that uses it."""
        file.flush()
        if not isinstance(file.name, str):
            return mmap.mmap(file.fileno(), 0)
        mapped = map_bytes(Path(file.name), mode)
        weakref.finalize(mapped, Path(file.name).unlink, missing_ok=True)
        return mapped

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Explain a failure to write in the folder."""
        try:
            yield
        except OSError as error:
            if error.errno not in _FULL:
                raise
            place = self._folder.parent if self._folder else tempfile.gettempdir()
            raise InputError(
                f"{place}: there is no room for working files ({os.strerror(error.errno).lower()})."
                " Free some space, name another --work-dir, or allow more --memory."
            ) from None

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            if self._is_temporary and self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)


def current() -> Workspace | None:
    return _current.get()


def budget() -> float:
    """The current job's, in bytes."""
    return workspace.memory if (workspace := current()) else math.inf


def lacks_room(size: int) -> Workspace | None:
    """The workspace to put so many bytes in. None means that the job holds them in memory."""
    workspace = current()
    return None if workspace is None or workspace.hold(size, shared=True) else workspace


def empty(
    shape: int | tuple[int, ...],
    dtype: DTypeLike = np.float64,
    order: Literal["C", "F"] = "C",
    shared: bool = False,
) -> NDArray[Any]:
    """Like `np.empty`. A `shared` array is for workers to read, after which it can't change."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    if size <= SMALL or not (workspace := current()):
        return np.empty(shape, dtype, order)
    if not workspace.hold(size, shared):
        return np.ndarray(shape, dtype, workspace.mapped(size, shared), order=order)
    array = np.empty(shape, dtype, order)
    weakref.finalize(array, workspace.release, size)
    return array


def full(
    count: int, value: Any, dtype: DTypeLike = np.float64, shared: bool = False
) -> NDArray[Any]:
    array = empty(count, dtype, shared=shared)
    array[:] = value
    return array


def stowed(array: NDArray[Any], shared: bool = False) -> NDArray[Any]:
    """`array` itself if there is room to keep it, or else a copy in a file."""
    if array.nbytes <= SMALL or not (workspace := current()) or place_of(array):
        return array
    if workspace.hold(array.nbytes, shared):
        weakref.finalize(array, workspace.release, array.nbytes)
        return array
    order: Literal["C", "F"] = "F" if array.flags.f_contiguous else "C"
    copy = np.ndarray(array.shape, array.dtype, workspace.mapped(array.nbytes, shared), order=order)
    copy[...] = array
    return copy


def for_workers(array: Any) -> Any:
    """`array`, copied to where workers can read it if there are any and it isn't there already."""
    workspace = current()
    is_needed = workspace and workspace.client is not None and isinstance(array, np.ndarray)
    return stowed(array, shared=True) if is_needed else array


def joined(parts: Any) -> NDArray[Any]:
    """Like `np.concatenate`."""
    shape = sum(map(len, parts)), *parts[0].shape[1:]
    return np.concatenate(parts, out=empty(shape, np.result_type(*{p.dtype for p in parts})))
