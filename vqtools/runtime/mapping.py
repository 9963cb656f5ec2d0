"""Files mapped as memory. An array in one can be named to another process, and need not be sent."""

import mmap
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

_shared: WeakValueDictionary[int, np.memmap] = WeakValueDictionary()


class Place(NamedTuple):
    path: str
    offset: int


def map_bytes(path: Path, mode: Any = "r") -> np.memmap:
    """The whole file. Once a job has been given part of it, it must not change."""
    mapped = np.memmap(path, np.uint8, mode)
    _shared[mapped.ctypes.data] = mapped
    return mapped


def place_of(array: NDArray[Any]) -> Place | None:
    """Where an array starts, if it is in a file that other processes can open."""
    owner: Any = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if isinstance(owner, np.memmap) and owner.mode == "r" and isinstance(owner.base, mmap.mmap):
        return _within(owner, array.ctypes.data)
    return place_at(array.ctypes.data)


def place_at(address: int) -> Place | None:
    for start, mapped in list(_shared.items()):
        if start <= address < start + mapped.nbytes:
            return _within(mapped, address)
    return None


def flush_shared() -> None:
    """Another machine sees only what has reached the disk."""
    for mapped in list(_shared.values()):
        if mapped.mode != "r":
            mapped.flush()


def reserve(descriptor: int, size: int) -> None:
    """Take the disk space now: in a mapped file, a full disk would kill the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)
    else:
        os.ftruncate(descriptor, size)


def allow_many_files() -> None:
    """Each mapping keeps a file open, and the usual limit is below the usual number of shards."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if most == resource.RLIM_INFINITY else min(most, 65536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))


def _within(mapped: np.memmap, address: int) -> Place | None:
    path = mapped.filename and os.fspath(mapped.filename)
    if not (path and Path(path).exists()):
        return None
    return Place(path, mapped.offset + address - mapped.ctypes.data)
