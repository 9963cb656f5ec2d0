"""Escapes a poor local optimum by breathing (Fritzke, 2020).

A breath adds a few centroids where the error is high, lets them settle, and removes as many of
the least useful. It is kept only if the error fell. This beats restarts at equal cost.
"""

import numpy as np

from vqtools.engine.kernels.layout import ERROR, WEIGHT, State, pad
from vqtools.engine.lloyd import error_of, is_long_pass, largest, lloyd, state_of
from vqtools.engine.rows import Doubles, unit_length
from vqtools.engine.seeding import apart, extend
from vqtools.engine.step import Step
from vqtools.runtime.workspace import stowed

_IN, _OUT, _TOL = 5, 10, 2e-4  # Iterations after breathing in and out, and their tolerance.


def relocate(
    step: Step, best: State, breaths: int, max_iter: int, rng: np.random.Generator
) -> tuple[list[float], bool]:
    """Take about `breaths` breaths, and more while each saves a lot.

    Improves `best` in place. Returns the error after each breath that was kept, and whether more
    breaths might still help.
    """
    k = len(best.centroids)
    depth = min(k, max(2, k // 10), 256)
    stretch = 2 if is_long_pass(step, k) else 1  # Most of its iterations are then short ones.
    errors: list[float] = []
    taken = failures = returns = 0
    while taken < breaths and failures < 3 and max_iter >= (_IN + _OUT) * stretch:
        error = error_of(best)
        if returns == 2 or _beyond_improvement(step, best):
            return errors, False
        # Splits suit broad clusters. k-means++ finds far rows that deserve their own.
        if taken % 2:
            extra = pad(extend(step, best.centroids, depth, rng))
        else:
            extra = _splits(step, best, depth, rng, shuffled=failures > 0)
        if not len(extra):  # Every row is a centroid already.
            return errors, False
        trial = _with(best, extra)
        max_iter -= len(lloyd(step, trial, _IN * stretch, _TOL).errors)
        trial = _without_least_useful(step, trial, len(extra))
        max_iter -= len(lloyd(step, trial, _OUT * stretch, _TOL).errors)
        saved = error - error_of(trial)
        taken += 1
        breaths += taken == breaths and saved > 0.02 * error
        failures += saved < 1e-3 * error
        returns += abs(saved) < 3e-4 * error  # Back at the same optimum.
        if saved > 0:
            best.centroids[:], best.tally[:] = trial.centroids, trial.tally
            best.labels[:], best.gaps[:] = trial.labels, trial.gaps
            errors.append(error_of(best))
        del trial
    return errors, True


def _utilities(step: Step, state: State) -> Doubles:
    """How much the error would rise without each centroid, if the others stayed put."""
    gaps = step.rows.weighted(np.fmin(state.gaps, 1e38))
    return np.bincount(state.labels, gaps, len(state.centroids)) / step.rows.scale**2


def _beyond_improvement(step: Step, state: State) -> bool:
    """Whether merging any two clusters costs more than all the error in the worst one."""
    worst = state.tally[:, ERROR].max()
    return len(state.centroids) == 1 or worst <= 0 or _utilities(step, state).min() / 2 > worst


def _splits(
    step: Step, state: State, count: int, rng: np.random.Generator, shuffled: bool
) -> Doubles:
    """A twin for each of the worst clusters, a little way towards one of its rows."""
    k = len(state.centroids)
    worst = largest(state.tally[:, ERROR] * (rng.random(k) if shuffled else 1), count)
    places = rng.integers(len(state.labels), size=16 * k)
    members = places[:k].copy()
    members[state.labels[places]] = places
    centres = state.centroids[worst]
    twins = centres + 0.1 * (pad(step.rows.read(members[worst], checked=False)) - centres)
    return unit_length(twins) if step.rows.cosine else twins


def _with(state: State, extra: Doubles) -> State:
    tally = np.concatenate([state.tally, np.zeros((len(extra), state.tally.shape[1]))])
    return state_of(np.concatenate([state.centroids, extra]), tally, stowed(state.labels.copy()))


def _without_least_useful(step: Step, state: State, count: int) -> State:
    utilities = _utilities(step, state)
    order = np.argsort(utilities, kind="stable")[: 3 * count]
    # Two neighbours each look useless while the other stays, so only one of them may go.
    reaches = 2 * utilities[order] / np.maximum(state.tally[order, WEIGHT], 1e-150)
    chosen = order[apart(state.centroids[order], reaches, count)]
    keep = np.ones(len(state.centroids), bool)
    keep[chosen] = False
    keep[order[keep[order]][: count - len(chosen)]] = False
    # The last centroids fill the holes, in place: with many clusters, a copy is large.
    k = len(keep) - count
    holes, last = np.flatnonzero(~keep[:k]), k + np.flatnonzero(keep[k:])
    state.centroids[holes], state.tally[holes] = state.centroids[last], state.tally[last]
    renumbered = np.where(keep, np.arange(len(keep)), -1).astype(np.int32)
    renumbered[last] = holes
    return state_of(state.centroids[:k], state.tally[:k], stowed(renumbered[state.labels]))
