"""Several arrays, such as mapped shards, read as one and never copied whole."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.kernels.layout import ELEMENTS
from vqtools.runtime import workspace
from vqtools.runtime.executor import client
from vqtools.runtime.mapping import place_of
from vqtools.runtime.parallel import spans

_MOST_COPIED = 32 << 20


class Stack:
    """It is indexed like a 2-D array. A small selection is an array, and a large one a `Stack`."""

    ndim = 2

    def __init__(
        self,
        parts: Sequence[NDArray[Any]],
        picks: NDArray[np.int64] | None = None,
        dtype: Any = None,
    ) -> None:
        self.parts, self.picks = list(parts), picks
        self.starts = np.cumsum([0, *map(len, parts)])
        self.dtype = np.result_type(*{part.dtype for part in parts}) if dtype is None else dtype
        self.shape = int(self.starts[-1] if picks is None else len(picks)), parts[0].shape[1]
        self.size, self.strides = self.shape[0] * self.shape[1], parts[0].strides

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> Any:
        return Stack, (self.parts, self.picks, self.dtype)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            rows, columns = key
            if isinstance(columns, slice):
                return Stack([part[:, columns] for part in self.parts], self.picks)[rows]
            return np.asarray(self[rows, columns : columns + 1])[..., 0]
        if isinstance(key, int | np.integer):
            return self[np.array([key])][0]
        chosen = self.lazily(key)
        is_small = chosen.size * chosen.dtype.itemsize <= _MOST_COPIED
        return np.asarray(chosen) if is_small else chosen

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        out = workspace.empty(self.shape, dtype or self.dtype)
        if self.picks is None:
            return np.concatenate(self.parts, out=out, casting="unsafe")
        for start, stop in spans(len(self), 1 + 2**20 // self.shape[1]):
            picks = self.picks[start:stop]
            owners = self.starts.searchsorted(picks, "right") - 1
            order = owners.argsort(kind="stable")
            for places in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
                owner = owners[places[0]]
                out[start + places] = self.parts[owner][picks[places] - self.starts[owner]]
        return out

    def astype(self, dtype: Any) -> NDArray[Any]:
        return np.asarray(self, dtype)

    def any(self, axis: int) -> NDArray[np.bool_]:
        assert axis == 1
        found = np.concatenate([part.any(axis=1) for part in self.parts])
        return found if self.picks is None else found[self.picks]

    def lazily(self, rows: slice | NDArray[Any]) -> Any:
        """Some rows, with no copy."""
        if not isinstance(rows, slice):
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False)
        elif self.picks is None:
            start, stop, step = rows.indices(len(self))
            if step == 1 and start < stop:
                first, last = self.starts.searchsorted([start, stop - 1], "right") - 1
                ends = zip(self.parts[first : last + 1], self.starts[first:], strict=False)
                parts = [part[max(start - at, 0) : stop - at] for part, at in ends]
                is_plain = len(parts) == 1 and parts[0].dtype == self.dtype
                return parts[0] if is_plain else Stack(parts, None, self.dtype)
            rows = np.arange(start, stop, step)
        return Stack(
            self.parts, np.ascontiguousarray(rows if self.picks is None else self.picks[rows])
        )

    @cached_property
    def segments(self) -> NDArray[np.int64]:
        return segments_of(self.parts)


def segments_of(parts: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """For `Source`."""
    table, first = [], 0
    for part in parts:
        table.append((first, part.ctypes.data, *part.strides, ELEMENTS.index(part.dtype.str[1:])))
        first += len(part)
    return np.array(table, np.int64)


def stacked(parts: Sequence[Any]) -> Any:
    parts = [each for part in parts for each in (part.parts if isinstance(part, Stack) else [part])]
    return parts[0] if len(parts) == 1 else Stack(parts)


def some_rows(array: Any, rows: slice | NDArray[Any]) -> Any:
    """`array[rows]`, with no copy that would strain the job's memory."""
    if isinstance(array, Stack):
        return array.lazily(rows) if isinstance(rows, slice) else array[rows]
    if isinstance(rows, slice):
        return array[rows]
    count = np.count_nonzero(rows) if rows.dtype == bool else len(rows)
    is_large = count * array[:1].nbytes > workspace.budget() / 8
    return Stack([array])[rows] if is_large or is_in_files(array) else array[rows]


def is_in_files(array: Any) -> bool:
    """Whether there are workers, and they can read it for themselves."""
    first = array.parts[0] if isinstance(array, Stack) else np.asarray(array)
    return client() is not None and place_of(first) is not None
