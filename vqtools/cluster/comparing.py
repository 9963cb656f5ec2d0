"""Compares two models by where they put the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vqtools.cluster.refining import segmented
from vqtools.data.dataset import Reading
from vqtools.data.scaling import quantile
from vqtools.engine.rows import Indices
from vqtools.model import load_model
from vqtools.model.agreement import adjusted_rand, crosstab, normalized_mutual_information
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable

_MOSTLY = 0.75


@dataclass(frozen=True)
class Match:
    a: int | None  # None if the second model's cluster has no partner, and the same for b.
    b: int | None
    status: str  # "held", "split", "merged", "new", "gone" or "changed".
    name_a: str | None
    name_b: str | None
    rows_a: int
    rows_b: int
    shared: int
    source: int | None  # For a cluster with no partner, the one that has most of its rows.


@dataclass(frozen=True)
class Comparison:
    ari: float
    nmi: float
    mapping: list[Match]
    table: Indices  # Rows by their cluster in the first model, then in the second.

    @property
    def rows(self) -> int:
        return int(self.table.sum())


@scalable
def compare_models(
    model_a: Any,
    model_b: Any,
    data: Any,
    *,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Comparison:
    """Assign `data` by both models, and pair their clusters so as to share the most rows.

    Nothing is random, so `seed` changes nothing. `reading` takes the fields of `Reading`.
    """
    from scipy.optimize import linear_sum_assignment

    options = Reading(**reading)
    (first, parts_a), (second, parts_b) = (segmented(load_model(m)) for m in (model_a, model_b))
    with own_threads(threads):
        dataset, encoded = first.read(data, options)
        in_a, score = first.score(encoded, dataset)
        is_read_alike = first.features.reading(options) == second.features.reading(options)
        in_b = second.assign(dataset if is_read_alike else data, **reading).cluster
    table = crosstab(in_a, in_b, (first.k, second.k))
    # The first model must put a new kind of row somewhere, which would look like a split.
    strangers = np.bincount(in_b, score > quantile(first.scores, 0.99), second.k)
    is_new = strangers > table.sum(axis=0) / 2
    is_new &= table.sum(axis=0) < table.sum() / 2  # Or all the data has moved.
    known = table * ~is_new
    partners = {
        int(a): int(b) for a, b in zip(*linear_sum_assignment(-known), strict=True) if known[a, b]
    }
    pairs: list[tuple[Any, Any]] = [(a, partners.get(a)) for a in range(first.k)]
    pairs += [(None, b) for b in range(second.k) if b not in partners.values()]

    def match(a: int | None, b: int | None) -> Match:
        status, source = _status(known, a, b, is_new)
        return Match(
            a,
            b,
            status,
            None if a is None else parts_a.names[a],
            None if b is None else parts_b.names[b],
            0 if a is None else int(table[a].sum()),
            0 if b is None else int(table[:, b].sum()),
            0 if a is None or b is None else int(table[a, b]),
            source,
        )

    mapping = [match(*pair) for pair in pairs]
    return Comparison(adjusted_rand(table), normalized_mutual_information(table), mapping, table)


def _status(table: Indices, a: Any, b: Any, is_new: Any) -> tuple[str, int | None]:
    onward = table / table.sum(axis=1, keepdims=True).clip(1)  # Where each of A's went.
    backward = table / table.sum(axis=0).clip(1)  # Where each of B's came from.
    if a is None:
        if is_new[b] or not table[:, b].any():
            return "new", None
        return "split" if backward[:, b].max() >= _MOSTLY else "changed", int(
            backward[:, b].argmax()
        )
    if b is None:
        if not table[a].any():
            return "gone", None
        return "merged" if onward[a].max() >= _MOSTLY else "changed", int(onward[a].argmax())
    if np.count_nonzero((backward[a] >= _MOSTLY) & (onward[a] > 0.02)) > 1:
        return "split", None
    if np.count_nonzero((onward[:, b] >= _MOSTLY) & (backward[:, b] > 0.02)) > 1:
        return "merged", None
    return "held" if min(onward[a, b], backward[a, b]) >= _MOSTLY else "changed", None
