"""Checks whether new rows fall among fixed clusters, and in each column, as the reference's did."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from vqtools.data.dataset import Reading
from vqtools.data.loading import load
from vqtools.data.scaling import Scale
from vqtools.drift.changes import changes
from vqtools.drift.judging import Limits, judge
from vqtools.drift.periods import Every
from vqtools.drift.result import ClusterShift, Drift, Period
from vqtools.drift.splitting import Split, current_times, held_out, stretches_of
from vqtools.errors import require
from vqtools.model import Fitting, Model, is_model, obtain_model
from vqtools.model.census import BANDS, Census
from vqtools.model.describing import describe
from vqtools.model.oddities import oddities
from vqtools.runtime.blas import own_threads
from vqtools.runtime.jobs import scalable


@scalable
def check_drift(
    reference: Any,
    current: Any = None,
    *,
    holdout: float = 0.2,
    split: Split = "last",
    time: str | None = None,
    every: str | float | None = None,
    k: int | None = None,
    alpha: float = 0.05,
    min_effect: float = 0.03,
    save_model: str | os.PathLike[str] | None = None,
    scale: Scale = "auto",
    weight: Mapping[str, float] | None = None,
    log: Sequence[str] = (),
    id: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Drift:
    """Compare `current` with a `reference`, which is data or a model.

    With no `current`, a `holdout` share of the reference takes its place: the last rows, by `time`
    if that names a column. There is drift if rows fall in other clusters, lie farther out, or
    differ in a column, with a p-value below `alpha` and for at least `min_effect` of the rows.
    `reading` takes the fields of `Reading`: vector, columns, text, encoding and so on.
    """
    for name, value in (("holdout", holdout), ("alpha", alpha)):
        require(0 < value < 1, f"{name} must be between 0 and 1, not {value}.")
    require(0 <= min_effect <= 1, f"min_effect must be from 0 to 1, not {min_effect}.")
    require(split in ("last", "random"), f'split is "last" or "random", not {split!r}.')
    require(split == "last" or current is None, "split is for one input, not two.")
    period = None if every is None else Every.of(every)
    require(time or not period or is_model(reference), "every needs times: name their column too.")
    options, fitting = Reading(**reading), Fitting(scale, weight or {}, log, id, time, k)
    with own_threads(threads):
        if current is None:
            require(not is_model(reference), "A model holds no rows: give the data to check too.")
            reference, current = held_out(load(reference, options), holdout, split, time, seed)
        model = obtain_model(reference, options, fitting, seed)
        dataset, encoded = model.read(current, options)
        cluster, score = model.score(encoded, dataset)
        count = partial(model.counter.count, encoded, cluster, score)
        timed = current_times(model, dataset, time)
        stretches = stretches_of(model, timed)
        census = count(stretches.numbers, stretches.many)
        starts, by_period = list[str](), census
        if period:
            require(timed, "every needs times: name their column too.")
            numbers, starts = period.cut(timed, dataset.name)  # type: ignore[arg-type]
            by_period = count(numbers, len(starts))
    limits = Limits(alpha, min_effect, 1 + len(starts))
    judgement = judge(model, census, stretches.are_shared, limits)
    periods = [_period(start, model, by_period.batch(n), limits) for n, start in enumerate(starts)]
    if save_model is not None:
        model.save(save_model)
    signals = judgement.signals + ["periods"] * any(each.drift for each in periods)
    return Drift(
        verdict="drift" if signals else judgement.verdict,
        p_value=min([judgement.p_value, *(each.p_value for each in periods)]),
        moved=judgement.moved,
        psi=_psi(model, census),
        unfamiliar=_unfamiliar(census),
        detectable=judgement.detectable,
        signals=signals,
        clusters=_shifts(model, census),
        changes=changes(model, census, judgement),
        periods=periods,
        rows=len(dataset),
        reference_rows=int(model.census.rows.sum()),
        oddities=oddities(model.features, encoded.cells, dataset),
        model=model,
    )


def _period(start: str, model: Model, census: Census, limits: Limits) -> Period:
    judgement = judge(model, census, False, limits)
    is_drift = judgement.verdict == "drift"
    alarms = [c.column for c in changes(model, census, judgement) if c.drift] if is_drift else []
    return Period(
        start,
        int(census.rows.sum()),
        judgement.verdict,
        is_drift,
        judgement.p_value,
        judgement.moved,
        _psi(model, census),
        _unfamiliar(census),
        next(iter(alarms), None),
    )


def _shifts(model: Model, census: Census) -> list[ClusterShift]:
    before, now = model.sizes, census.clusters.sum(axis=0)
    facts = (a.tolist() for a in (before, now, before / before.sum(), now / now.sum()))
    words = model.names or describe(model.features, model.centroids, before)
    return list(map(ClusterShift, range(len(now)), *facts, words))


def _psi(model: Model, census: Census) -> float:
    """An empty cluster counts as half a row."""
    before, now = (n.clip(0.5) / n.sum() for n in (model.sizes, census.clusters.sum(axis=0)))
    return float((now - before) @ np.log(now / before))


def _unfamiliar(census: Census) -> float:
    return float(census.beyond[:, BANDS.index(0.99)].sum() / census.rows.sum())
