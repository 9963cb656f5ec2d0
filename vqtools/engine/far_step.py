"""The step on Dask's workers. They read the rows, and do just what threads here would do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from vqtools.engine.kernel_step import KernelStep
from vqtools.engine.kernels.layout import State
from vqtools.engine.rows import Doubles, Labels
from vqtools.engine.stack import is_in_files
from vqtools.engine.step import NO_DISTANCES, NO_GAPS, NO_LABELS, Gaps, Stripe
from vqtools.errors import InputError
from vqtools.runtime.executor import spread

_WORTH_SENDING = 4e8  # Cycles. A round trip takes some tens of milliseconds.


class FarStep(KernelStep):
    def search(
        self,
        centroids: Doubles,
        *,
        labels: Labels = NO_LABELS,
        gaps: Gaps = NO_GAPS,
        distances: Doubles = NO_DISTANCES,
        exact: bool = True,
        lower: bool = False,
    ) -> None:
        outputs: dict[str, Any] = {"labels": labels, "gaps": gaps, "distances": distances}
        is_final = exact and self.rows.picks is None
        is_worth_it = is_final or self.cost(len(centroids)) > _WORTH_SENDING
        if not (is_worth_it and is_in_files(self.rows.array)):
            return super().search(centroids, exact=exact, lower=lower, **outputs)
        kinds = {name: array.dtype for name, array in outputs.items() if len(array)}

        def take(item: Any, found: dict[str, Any]) -> None:
            for name, values in found.items():
                outputs[name][slice(*item[0])] = values

        items = [
            (span, self.rows.between(*span), distances[slice(*span)] if lower else None)
            for span in self._spans(len(centroids))
        ]
        self._send(partial(_search, centroids, self.quantized, exact, kinds), items, take)

    def _move_stripes(self, state: State, stripes: list[Stripe], tallies: list[Doubles]) -> None:
        moving = np.count_nonzero(state.labels != state.proposals)
        is_worth_it = moving * (40 + 2 * self.rows.columns) > _WORTH_SENDING
        if not (is_worth_it and is_in_files(self.rows.array)):
            return super()._move_stripes(state, stripes, tallies)
        narrow = np.min_scalar_type(-len(state.centroids) - 1)

        def part(span: tuple[int, int]) -> Any:
            both = (each[slice(*span)].astype(narrow) for each in (state.labels, state.proposals))
            return self.rows.between(*span), *both

        def take(item: Any, result: tuple[list[Labels], Doubles]) -> None:
            tallies[item[0]][:] = result[1]
            for span, labels in zip(stripes[item[0]], result[0], strict=True):
                state.labels[slice(*span)] = labels

        items = [(n, tallies[n], list(map(part, stripe))) for n, stripe in enumerate(stripes)]
        self._send(partial(_move, state.centroids), items, take)

    def _send(
        self, job: Callable[..., Any], items: Sequence[Any], take: Callable[..., Any]
    ) -> None:
        try:
            spread(job, items, take)
        except InputError:
            self.rows.check()  # A worker numbers a bad row within its own part.
            raise


def _search(centroids: Doubles, quantized: bool, exact: bool, kinds: Any, item: Any) -> Any:
    _, rows, so_far = item
    found = {name: np.empty(len(rows), kind) for name, kind in kinds.items()}
    if so_far is not None:
        found["distances"][:] = so_far
    KernelStep(rows, quantized).search(centroids, exact=exact, lower=so_far is not None, **found)
    if "labels" in found:
        found["labels"] = found["labels"].astype(np.min_scalar_type(len(centroids)))
    return found


def _move(centroids: Doubles, item: Any) -> tuple[list[Labels], Doubles]:
    tally, moved = item[1].copy(), []
    for rows, labels, proposals in item[2]:
        state = State(
            centroids, tally, labels.astype(np.int32), proposals.astype(np.int32), NO_GAPS
        )
        KernelStep(rows)._move_chunk(0, len(rows), state, tally)
        moved.append(state.labels.astype(labels.dtype))
    return moved, tally
