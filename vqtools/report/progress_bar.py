"""A progress bar on the terminal, for work that turns out to be long."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from vqtools.runtime import progress

_PATIENCE = 0.5  # Seconds. Quick commands never pay for importing rich.


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the block's progress on stderr, unless that is a pipe or a file."""
    if not sys.stderr.isatty():
        yield
        return
    latest, finished = [("Working", 0, 0)], Event()

    def show() -> None:
        if finished.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(latest[0][0], total=1)
            while not finished.wait(0.1):
                stage, done, total = latest[0]
                bar.update(task, description=stage, completed=done / (total + 1))

    display = Thread(target=show, daemon=True)
    display.start()
    try:
        with progress.listen(lambda *state: latest.__setitem__(0, state)):
            yield
    finally:
        finished.set()
        display.join()
