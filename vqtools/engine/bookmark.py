"""Saves a long descent as it goes, if the job has a work folder, and takes it up again."""

import time
from typing import Any

import numpy as np

from vqtools.engine.kernels.layout import State
from vqtools.engine.step import Step
from vqtools.runtime import journal

_WORTH_SAVING = 2e7  # Cycles in a pass.
_SPACING = 20  # Times as long as the last save took. When one is made never changes a result.


class Bookmark:
    def __init__(self, step: Step, state: State, errors: list[float], limits: Any) -> None:
        self._journal = (
            journal.current() if step.cost(len(state.centroids)) > _WORTH_SAVING else None
        )
        self._arrays: tuple[Any, ...] = state.centroids, state.tally, state.labels, state.gaps
        self._errors, self._due = errors, 0.0
        if self._journal:
            rows = step.rows
            probe = rows.read(slice(0, None, 1 + len(rows) // 64), checked=False)
            self._path = self._journal.path_for((self._arrays[:2], len(rows), probe, limits))

    def restore(self, marks: list[float]) -> bool:
        """Go to the last saved iteration, if there is one. Say whether it had settled."""
        if not (saved := self._journal and self._journal.read(self._path)):
            return False
        *arrays, errors, rest = saved
        for own, kept in zip(self._arrays, arrays, strict=True):
            own[:] = kept
        self._errors[:], marks[:] = errors.tolist(), rest[1:].tolist()
        return bool(rest[0])

    def move(self, marks: list[float], settled: bool, is_last: bool) -> None:
        if self._journal and (is_last or time.monotonic() >= self._due):
            start = time.monotonic()
            rest = np.array(self._errors), np.array([settled, *marks], float)
            self._journal.write(self._path, [*self._arrays, *rest])
            self._due = start + _SPACING * (time.monotonic() - start)
