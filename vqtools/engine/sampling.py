"""Weighted samples whose error stands in for that of all rows.

A uniform sample misses the rare, far rows that dominate the error of heavy-tailed data. So a
row's chance grows with its distance from a few random rows, and its weight makes up for that.
This is priority sampling (Duffield, Lund and Thorup, 2007): every size comes from one pass.
"""

import numpy as np

from vqtools.engine.rows import Doubles, Indices
from vqtools.engine.seeding import random_rows
from vqtools.engine.step import Step
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import empty

_CHUNK_ROWS = 1 << 16


def nested_samples(step: Step, k: int, sizes: list[int], rng: np.random.Generator) -> list[Step]:
    """A sample of about each size, but none of over half the rows that have weight."""
    rows = step.rows
    useful = len(rows) if rows.weights is None else np.count_nonzero(rows.weights)
    drawn = [size for size in sizes if 2 * size <= useful]
    if not drawn:
        return []
    importance = _importance(step, k, rng)
    places, keys = _smallest_keys(step, importance, max(drawn), rng)

    def sample(size: int) -> Step:
        rank = min(size, len(keys) - 1)
        limit = np.partition(keys, rank)[rank]
        chosen = places[keys <= limit]
        weights = np.maximum(
            rows.weighted(np.ones(len(chosen)), chosen), 1 / (importance[chosen] * limit)
        )
        return step.over(rows.subset(chosen, weights))

    return [sample(size) for size in drawn]


def _importance(step: Step, k: int, rng: np.random.Generator) -> Doubles:
    distances = empty(len(step.rows))
    landmarks = random_rows(step, min(k, 8 if k < 256 else 32), rng)
    step.search(landmarks, distances=distances, exact=False)
    # Every row gets the usual distance on top, so about half of a sample is uniform.
    probe = np.sort(distances[:: len(distances) // 2000 + 1])
    distances += probe[: len(probe) - len(probe) // 100].mean() or distances.mean() or 1.0
    return distances


def _smallest_keys(
    step: Step, importance: Doubles, count: int, rng: np.random.Generator
) -> tuple[Indices, Doubles]:
    """The places and keys of at least the `count` rows with the smallest random key."""

    def keys_of(places: slice, rng: np.random.Generator) -> Doubles:
        masses = step.rows.weighted(importance[places], places)
        with np.errstate(divide="ignore", over="ignore"):
            return (1 - rng.random(len(masses))) / masses

    def below_limit(start: int, stop: int) -> tuple[Indices, Doubles]:
        keys = keys_of(slice(start, stop), np.random.default_rng([seed, start]))
        places = np.flatnonzero(keys < limit)
        return start + places, keys[places]

    chunks = spans(len(importance), _CHUNK_ROWS)
    if len(chunks) == 1:
        return np.arange(len(importance)), keys_of(slice(None), rng)
    stride = 1 + count // 500
    probe = keys_of(slice(0, None, stride), rng)
    rank = min(count * 5 // 4 // stride + 30, len(probe) - 1)
    limit, seed = np.partition(probe, rank)[rank], int(rng.integers(2**63))
    places, keys = zip(*run(lambda span: below_limit(*span), chunks), strict=True)
    return np.concatenate(places), np.concatenate(keys)
