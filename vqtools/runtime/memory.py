"""How much memory there is to work in, and sharing it among jobs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Condition
from typing import Any

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_UNKNOWN = 4 << 30


def bytes_of(size: int | str) -> int:
    """From a size such as 50000, "50kB" or "1.5 GiB". What is no size gives 0."""
    found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt]?)(i?)b?", str(size).strip().lower())
    if not found:
        return 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


@cache
def machine_memory() -> int:
    """In bytes: the least of what the machine has and what its container allows."""
    limits = []
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is none, or it says "max".
            limits.append(int(Path(path).read_text()))
    return min(limits, default=_UNKNOWN)


class Budget:
    """Makes a job wait until its memory is free. One that needs more than all of it runs alone."""

    def __init__(self, size: int) -> None:
        self._size, self._taken, self._changed = size, 0, Condition()

    def __reduce__(self) -> Any:
        return Budget, (self._size,)  # Another process has memory of its own.

    @contextmanager
    def take(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._taken or self._taken + size <= self._size)
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()
