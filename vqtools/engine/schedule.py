"""The default schedule: seed and search on a growing sample, then finish on all rows."""

from dataclasses import dataclass, replace

import numpy as np

from vqtools.engine.lloyd import Descent, begin, lloyd
from vqtools.engine.relocation import relocate
from vqtools.engine.rows import Doubles
from vqtools.engine.sampling import nested_samples
from vqtools.engine.seeding import Seeder, draw_rows, plus_plus, trial_count
from vqtools.engine.step import Step
from vqtools.engine.two_level import ITERATIONS, two_level

_FEWEST_ROWS = 2048
_PYTHON_CYCLES_IN_A_BREATH = 1e6


@dataclass(frozen=True)
class Plan:
    k: int
    seeder: Seeder
    max_iter: int
    tol: float
    relocates: bool
    rng: np.random.Generator


def sample_then_refine(step: Step, plan: Plan) -> tuple[Doubles, Descent]:
    """The centroids, and how the error fell on all rows."""
    count, k = len(step.rows), plan.k
    seed_size = max(_FEWEST_ROWS, 32 * k)
    seeding_passes = trial_count(k) * min(seed_size / count, 1)
    if plan.seeder is plus_plus and k >= 256 and seeding_passes > plan.max_iter / 6:
        # So few iterations are allowed that seeding would take most of the time.
        spent = min(plan.max_iter, ITERATIONS)
        centroids = two_level(step, k, plan.seeder, spent, plan.rng)
        return _refine([step], centroids, replace(plan, max_iter=plan.max_iter - spent))
    # With no iterations, only the final labelling may read every row, so samples are uniform.
    first_size = max(_FEWEST_ROWS, (128 if plan.max_iter else 256) * k)
    wanted = {seed_size, first_size, 6 * first_size} if plan.max_iter else {seed_size, first_size}
    sizes = sorted(size for size in wanted if 2 * size <= count)
    if plan.max_iter:
        stages = [*nested_samples(step, k, sizes, plan.rng), step]
    else:
        stages = [*(draw_rows(step, size, plan.rng) for size in sizes), step]
    centroids = plan.seeder(stages[0], k, plan.rng)
    # The seeding sample is too small to iterate on, unless no later stage may iterate.
    if seed_size < first_size and len(stages) > (1 if plan.max_iter else 2):
        del stages[0]
    return _refine(stages, centroids, plan)


def _refine(stages: list[Step], centroids: Doubles, plan: Plan) -> tuple[Doubles, Descent]:
    """Descend on each stage in turn. The list is used up, which frees their packed rows."""
    count, full_cost = len(stages[-1].rows), stages[-1].cost(plan.k)
    # Relocation may cost about as much as 8 passes over all rows, and a millisecond at first.
    budget, fewest_breaths = 8 * full_cost + 2e6, 2
    while stages:
        stage, max_iter = stages.pop(0), plan.max_iter
        if stages:
            max_iter = max(10, max_iter * count // len(stage.rows) // 8)
        affordable = int(budget / (10 * stage.cost(plan.k) + _PYTHON_CYCLES_IN_A_BREATH))
        breaths = min(max(affordable, fewest_breaths), 8) if plan.relocates else 0
        centroids, descent, promising = _descend(stage, centroids, plan, max_iter, breaths)
        budget, fewest_breaths = 8 * full_cost * promising, 0
    return centroids, descent


def _descend(
    step: Step, centroids: Doubles, plan: Plan, max_iter: int, breaths: int
) -> tuple[Doubles, Descent, bool]:
    """Lloyd to a loose tolerance, then relocation, then Lloyd to the plan's."""
    state, errors, promising = begin(step, centroids), list[float](), True
    if breaths and max_iter > 20:
        errors += lloyd(step, state, max_iter, max(plan.tol, 5e-4)).errors
        kept, promising = relocate(step, state, breaths, max_iter - len(errors), plan.rng)
        errors += kept
    last = lloyd(step, state, max_iter - len(errors), plan.tol)
    return state.centroids, Descent(errors + last.errors, last.settled), promising
