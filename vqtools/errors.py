"""The errors that vqtools raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral


class InputError(ValueError):
    """The data or a file cannot be used. The message names the place and the cause."""


class EmptyError(InputError):
    """There are no rows. Among shards, that is no fault."""


class OptionError(ValueError):
    """An option is out of range, or contradicts another."""


class CheckError(ValueError):
    """A result falls short of a limit that the caller set."""


def require(condition: object, message: str) -> None:
    """Refuse an option unless `condition` holds."""
    if not condition:
        raise OptionError(message)


def require_whole(name: str, value: object, least: int) -> None:
    is_valid = isinstance(value, Integral) and int(value) >= least
    require(is_valid, f"{name} must be a whole number, {least} or more, not {value!r}.")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of `source` before an input error raised by code that knows no files."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@contextmanager
def reading(path: object, what: str) -> Iterator[None]:
    """Turn a library's failure to read `path` into one clear error.

    Decoders raise every kind of exception on a damaged file, so all are caught.
    """
    try:
        yield
    except (InputError, OptionError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and error.strerror:
            raise InputError(f"{path}: {error.strerror.lower()}.") from None
        cause = str(error).partition("\n")[0].rstrip(".")[:200] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {what} ({cause}).") from None


def explain(error: Exception) -> str:
    """One line for a person."""
    if isinstance(error, MemoryError):
        return "There is not enough memory for this input."
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}."
    return str(error)
