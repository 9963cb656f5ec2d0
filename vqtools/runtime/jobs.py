"""Sets a job up with its memory budget, its work folder and its workers."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from vqtools.errors import require
from vqtools.runtime import executor, journal, workspace
from vqtools.runtime.memory import bytes_of, machine_memory

Given = ParamSpec("Given")
Result = TypeVar("Result")

SMALLEST_BUDGET = 1_000_000

# These change no step's result, so a job can be resumed with others.
_INCIDENTAL = {"threads", "output", "force", "report", "check", "save_model", "write_kept"}


@contextmanager
def working(
    job: Callable[[], Mapping[str, Any]],
    memory: int | str | None = None,
    work_dir: str | os.PathLike[str] | None = None,
    client: Any = None,
) -> Iterator[None]:
    """`job` gives the options that set this one apart. A job within a job shares its setup."""
    if workspace.current():
        yield
        return
    budget = machine_memory() * 3 // 4 if memory is None else bytes_of(memory)
    require(budget >= SMALLEST_BUDGET, f"memory is a size such as 500MB or 4GB, not {memory}.")
    with ExitStack() as stack:
        folder = None
        if client is not None:
            from vqtools.runtime.remote import connected

            client = stack.enter_context(connected(client))
        if work_dir is not None:
            folder = stack.enter_context(journal.journal_in(Path(work_dir), _identity(job())))
        stack.enter_context((room := workspace.Workspace(budget, folder, client)).entered())
        if client is not None:
            from vqtools.runtime.remote import check_visible

            (probe := room.folder / "probe").touch()
            check_visible(client, [probe], "Name a --work-dir on storage that all workers share.")
        yield


def scalable(function: Callable[Given, Result]) -> Callable[Given, Result]:
    """Give a workflow the keywords `memory`, `work_dir` and `client`."""

    @wraps(function)
    def scaled(
        *arguments: Any,
        memory: Any = None,
        work_dir: Any = None,
        client: Any = None,
        **options: Any,
    ) -> Result:
        def job() -> Mapping[str, Any]:
            given = inspect.signature(function).bind(*arguments, **options).arguments
            return {"job": function.__qualname__, **given}

        with working(job, memory, work_dir, client):
            return function(*arguments, **options)

    return scaled


def announce(files: Iterable[Path]) -> None:
    """Say that the job is about to read these files."""
    files = list(files)
    journal.witness(lambda: journal.identities(files))
    if (client := executor.client()) is not None:
        from vqtools.runtime.remote import check_visible

        check_visible(client, files, "Put the data on storage that all share, at the same path.")


def _identity(options: Mapping[str, Any]) -> Any:
    """Steps that were rounded by other code or another CPU would not fit with new ones."""
    from vqtools import __version__
    from vqtools.native.target import current_target

    settled = {name: options[name] for name in sorted(options) if name not in _INCIDENTAL}
    return settled, __version__, np.__version__, current_target().flags
