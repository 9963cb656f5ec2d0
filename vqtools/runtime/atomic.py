"""The one way in which a file is written: whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_unfinished: set[Path] = set()


@contextmanager
def atomic_write(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only if the block finishes.

    `durable` waits for the disk, so that a power cut cannot lose both the old file and the new.
    """
    path = path.resolve()  # Write through a link, not over it.
    partial = path.with_name(f".vqtools-{os.urandom(6).hex()}.partial")
    _unfinished.add(partial)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)  # A private file stays private.
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # The caller knows nothing of the partial file's name.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()
        _unfinished.discard(partial)


def discard_unfinished() -> None:
    """Remove what other threads are still writing. Call it just before the process ends."""
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)
