"""Keeps finished steps in the work folder, so that a job that was killed can go on from them.

A step's file is named by a digest of the job's options, of every input read so far, and of the
step's own arguments. Work on anything else has another name, and so is never found.
"""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.errors import InputError
from vqtools.runtime import workspace
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.mapping import map_bytes

Arrays = Sequence[NDArray[Any]]

_current: ContextVar[Journal | None] = ContextVar("journal", default=None)


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder, self._inputs, self._has_resumed = folder, "", False

    def witness(self, facts: Any) -> None:
        self._inputs = digest_of((self._inputs, facts))

    def path_for(self, step: Any) -> Path:
        return self._folder / f"{digest_of((self._inputs, step))}.step"

    def has(self, path: Path) -> bool:
        is_there = path.exists()
        if is_there and not self._has_resumed:
            self._has_resumed = True
            logging.getLogger("vqtools").warning(
                "Resuming from the work in %s.", self._folder.parent
            )
        return is_there

    def read(self, path: Path) -> list[NDArray[Any]] | None:
        if not self.has(path):
            return None
        arrays, form, mapped = [], np.lib.format, map_bytes(path)
        try:
            with path.open("rb") as file:
                for _ in range(int.from_bytes(file.read(64), "little")):
                    form.read_magic(file)
                    shape, _, dtype = form.read_array_header_1_0(file)
                    if dtype.hasobject:
                        return None
                    arrays.append(np.ndarray(shape, dtype, mapped, file.tell()))
                    file.seek(arrays[-1].nbytes + -arrays[-1].nbytes % 64, os.SEEK_CUR)
        except (ValueError, TypeError):  # It is damaged, so the step is done again.
            return None
        return arrays

    def write(self, path: Path, arrays: Arrays) -> None:
        room, form = workspace.current(), np.lib.format
        assert room
        with room.writing(), atomic_write(path, durable=True) as file:
            file.write(len(arrays).to_bytes(64, "little"))
            for array in map(np.ascontiguousarray, arrays):
                form.write_array_header_1_0(file, form.header_data_from_array_1_0(array))
                file.writelines([array.reshape(-1).view(np.uint8).data, bytes(-array.nbytes % 64)])


def current() -> Journal | None:
    return _current.get()


def witness(facts: Callable[[], Any]) -> None:
    """Make every later step depend on these."""
    if journal := current():
        journal.witness(facts())


def identities(files: Iterable[Path]) -> list[Any]:
    """The change time shows an edit even if the size and the modification time were put back."""
    found = ((path.resolve(), path.stat()) for path in files if path.exists())
    return [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in found]


def remembered(step: Any, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` gives, which may depend only on the job and `step`. It may be read-only."""
    if not (journal := current()):
        return compute()
    path = journal.path_for(step)
    if (arrays := journal.read(path)) is not None:
        return arrays
    journal.write(path, computed := compute())
    return computed


def digest_of(value: Any) -> str:
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        if isinstance(part, np.ndarray) and not part.dtype.hasobject:
            digest.update(repr((part.dtype, part.shape)).encode())
            for block in np.array_split(np.atleast_1d(part), 1 + part.nbytes // 2**24):
                digest.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
        elif isinstance(part, Mapping | list | tuple):
            digest.update(b"[%d" % len(part))
            for each in part.items() if isinstance(part, Mapping) else part:
                add(each)
        elif part is None or isinstance(part, str | bytes | Number | os.PathLike):
            digest.update(repr(part).encode())
        else:  # It can't be told whether this is what it was.
            digest.update(os.urandom(16))

    add(value)
    return digest.hexdigest()[:32]


@contextmanager
def journal_in(work_dir: Path, job: Any) -> Iterator[Path]:
    """Yield the job's own folder, which stays only if the job does not finish."""
    import fcntl

    folder = work_dir.resolve() / f"vqtools-{digest_of(job)[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{work_dir}: the same job is already running here.") from None
        for path in folder.iterdir():
            if path.suffix != ".step" and path.name != "lock":  # What a killed run was using.
                path.unlink()
        token, is_done = _current.set(Journal(folder)), False
        try:
            yield folder
            is_done = True
        finally:
            _current.reset(token)
            if is_done or not any(folder.glob("*.step")):
                shutil.rmtree(folder, ignore_errors=True)
