"""Independent answers and small helpers that several test files use."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PUBLIC_DATA = Path(os.environ.get("VQTOOLS_TEST_DATA", ROOT.parent / "shared" / "data"))

needs_public_data = pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="no public data sets")


def blobs(count, columns, k, seed=0, spread=1.0):
    """Well-separated Gaussian clusters, and each row's true one."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=count)
    centres = rng.normal(0, 30, (k, columns))
    return centres[truth] + rng.normal(0, spread, (count, columns)), truth


def unit(x):
    x = np.asarray(x, float)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def squared_distances(x, centroids):
    """By float64 brute force, with no expanded formula."""
    x = np.asarray(x, float)
    return np.stack([((x - centroid) ** 2).sum(axis=1) for centroid in centroids], axis=1)


def assert_is_true_to(result, x, weights=1):
    """The labels are the nearest centroids, and the inertia is that of all rows."""
    squared = squared_distances(x, result.centroids)
    own = squared[np.arange(len(x)), result.labels]
    np.testing.assert_allclose(own, squared.min(axis=1), rtol=1e-10, atol=1e-28)
    np.testing.assert_allclose(result.squared_distances, own, rtol=1e-9, atol=1e-28)
    assert result.inertia == pytest.approx((own * weights).sum(), rel=1e-9, abs=1e-24)


def python(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (env or {}), **options
    )


def vqtools(*arguments, **options):
    """Run the real command, as its own process."""
    return python("-m", "vqtools", *arguments, **options)


def facts(*arguments):
    done = vqtools(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
