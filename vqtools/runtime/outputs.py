"""Care for the files that are already where a job means to write."""

from collections.abc import Iterable
from pathlib import Path

from vqtools.errors import InputError


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    """Refuse, before any work, an output that is an input, or that exists and isn't forced."""
    sources = {_identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if not path.exists():
            continue
        if _identity(path) in sources:
            raise InputError(f"{path} is also an input, and would be lost. Choose another output.")
        if not path.is_file():
            raise InputError(f"{path} exists, and is not a regular file. Choose another output.")
        if not force:
            raise InputError(f"{path} already exists. Pass --force to replace it.")


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file, links included."""
    status = path.stat()
    return status.st_dev, status.st_ino
