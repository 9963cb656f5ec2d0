"""Progress of long work, told to whoever listens. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stage: ContextVar[str] = ContextVar("stage", default="Working")


@contextmanager
def listen(listener: Listener | None) -> Iterator[None]:
    """Call `listener(stage, done, total)` as work inside the block advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the work inside the block."""
    token = _stage.set(name)
    try:
        reporter()(0, 0)
        yield
    finally:
        _stage.reset(token)


def reporter() -> Callable[[int, int], None]:
    """A function of (done, total) for the current stage. A total of 0 means unknown."""
    listener, name = _listener.get(), _stage.get()
    return partial(listener, name) if listener else lambda done, total: None


def mute() -> None:
    """Report nothing more from this context: one part of a job says little about the whole."""
    _listener.set(None)
