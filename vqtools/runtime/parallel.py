"""The one chunk runner: serial jobs that release the GIL, spread over a thread pool."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from vqtools.errors import require
from vqtools.runtime import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_batch: ContextVar["_Batch | None"] = ContextVar("batch", default=None)
_pools: dict[int, tuple[SimpleQueue[Callable[[], None]], list[Thread]]] = {}


class _AbandonedError(Exception):
    """Unwinds a job whose result is no longer wanted."""


def thread_count() -> int:
    """How many threads the current work may use."""
    if count := _threads.get():
        return count
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Run the block on `count` threads. None leaves the number as it is."""
    require(
        count is None or 1 <= count <= MAX_THREADS,
        f"threads must be from 1 to {MAX_THREADS}, not {count}.",
    )
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) pairs of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def is_in_job() -> bool:
    return _batch.get() is not None


def checkpoint() -> None:
    """Unwind the current job if its result is no longer wanted. Long jobs call this."""
    if (batch := _batch.get()) and batch.abandoned():
        raise _AbandonedError


def run(job: Callable[[Item], Result], items: Sequence[Item], share: bool = False) -> list[Result]:
    """Apply `job` to each item and return the results in order.

    A `run` inside a job stays on that job's thread, unless the jobs `share` the threads that are
    left over. After an error or Ctrl-C, every thread stops at its next item or checkpoint.
    """
    if len(items) <= 1:
        checkpoint()
        return [job(item) for item in items]
    helpers = min(thread_count(), len(items)) - 1
    batch = _Batch(job, items, thread_count() // (helpers + 1) if share else 1)
    queue = _helpers(os.getpid(), (helpers + 1) * batch.threads - 1)
    try:
        for _ in range(helpers):
            queue.put(partial(copy_context().run, batch.work))
        copy_context().run(batch.work, progress.reporter())
        batch.wait()
    except BaseException as error:  # Ctrl-C while waiting.
        batch.errors.append(error)
    if batch.errors:
        raise batch.errors[0]
    return batch.results


class _Batch:
    """Items that threads take one at a time. Lighter than futures, which short passes notice."""

    def __init__(self, job: Callable[[Any], Any], items: Sequence[Any], threads: int) -> None:
        self.threads = threads  # For each job.
        self.results: list[Any] = [None] * len(items)
        self.errors: list[BaseException] = []
        self._job, self._waiting, self._outer = job, deque(enumerate(items)), _batch.get()
        self._finished: SimpleQueue[None] = SimpleQueue()

    def abandoned(self) -> bool:
        return bool(self.errors) or (self._outer is not None and self._outer.abandoned())

    def work(self, report: Callable[[int, int], None] | None = None) -> None:
        _threads.set(self.threads)
        _batch.set(self)
        progress.mute()
        while not self.errors:
            try:
                place, item = self._waiting.popleft()
            except IndexError:
                return
            try:
                checkpoint()
                self.results[place] = self._job(item)
                if report:
                    report(place + 1, len(self.results))
            except BaseException as error:
                self.errors.append(error)
            self._finished.put(None)

    def wait(self) -> None:
        for _ in self.results:
            if self.errors:
                return
            self._finished.get()


def _helpers(process: int, count: int) -> SimpleQueue[Callable[[], None]]:
    """A queue that at least `count` threads serve. A forked child has none of its parent's."""
    queue, threads = _pools.setdefault(process, (SimpleQueue(), []))
    while len(threads) < count:
        thread = Thread(target=_serve, args=(queue,), name="vqtools", daemon=True)
        thread.start()
        threads.append(thread)
    return queue


def _serve(queue: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        queue.get()()
