"""Sample embeddings, and what dedup should make of them, by float64 brute force."""

import numpy as np
import pytest
from support import unit

searches = pytest.mark.parametrize("search", ["exact", "clusters"])


def families(count, seed=0, columns=32):
    """Rows around count / 3 originals, at all distances, so that chains and near misses abound."""
    rng = np.random.default_rng(seed)
    originals = rng.normal(size=(count // 3, columns))[rng.integers(count // 3, size=count)]
    return (originals + rng.normal(size=(count, columns)) * rng.uniform(0, 0.4, (count, 1))).astype(
        "f4"
    )


def greedy(closeness, limit, order=None):
    """Each row's closest earlier row that is kept, if it reaches the limit; or else -1."""
    matches, kept = np.full(len(closeness), -1), []
    for row in range(len(closeness)) if order is None else order:
        if kept and (near := closeness[row, kept]).max() >= limit:
            matches[row] = kept[near.argmax()]
        else:
            kept.append(row)
    return matches


def cosines(x, y=None):
    return unit(x) @ unit(x if y is None else y).T


def brute_force(x, threshold):
    """Which rows are kept, in little memory."""
    x, keep = unit(x), np.ones(len(x), bool)
    for start in range(0, len(x), 1000):
        for row, near in enumerate(
            x[start : start + 1000] @ x[: start + 1000].T >= threshold, start
        ):
            keep[row] = not (near[:row] & keep[:row]).any()
    return keep


def true_recall(result, x, threshold):
    found = result.rows - result.kept - result.copies
    return found / (found + (~brute_force(x[result.keep], threshold)).sum())


def assert_drops_are_justified(result, x, threshold):
    dropped = np.flatnonzero(~result.keep)
    originals = result.duplicate_of[dropped]
    cosines = (unit(x[dropped]) * unit(x[originals])).sum(axis=1)
    assert result.keep[originals].all()
    assert (originals < dropped).all()
    assert (cosines >= threshold - 1e-12).all()
    np.testing.assert_allclose(result.similarity[dropped], cosines, atol=1e-12)
