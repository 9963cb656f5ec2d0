"""Sets a sample's clusters beside those of noise, which shows whether they are real."""

import math

import numpy as np

from vqtools.engine.fit import KMeansResult, kmeans
from vqtools.engine.rows import Doubles
from vqtools.runtime.parallel import run


def beats_noise(rows: Doubles, k: int, seed: int) -> bool:
    """Whether k clusters of these rows are tighter than k cut from noise."""
    whole, parts = (quick_fit(rows, count, seed).inertia for count in (1, k))
    noise = noise_logs(rows, [k], seed)
    gap = noise.mean() - math.log(max(parts / whole, 1e-12))
    return is_real(gap, gap_errors(noise)[0], noise.mean())


def is_symmetric(rows: Doubles) -> bool:
    """As even or normal noise is. A skewed mass still has a long end worth telling apart."""
    centred = rows - rows.mean(axis=0)
    skews = (centred**3).mean(axis=0) / (centred**2).mean(axis=0).clip(1e-150) ** 1.5
    return bool(np.abs(skews).max() < 0.2 + 4 * math.sqrt(6 / len(rows)))


def is_real(gap: float, error: float, log_inertia: float) -> bool:
    """Noise of another outline, such as a disc, differs by a little too."""
    return bool(gap > 4 * error + 0.04 * min(-log_inertia, 1))


def quick_fit(rows: Doubles, k: int, seed: int) -> KMeansResult:
    return kmeans(rows, k, seed=seed, tol=3e-4, relocate=k > 2, drop_empty=True)


def noise_logs(rows: Doubles, ks: list[int], seed: int) -> Doubles:
    """(draw, k): the log of the share of inertia left, in evenly spread rows.

    They fill a box along the principal axes (Tibshirani, Walther and Hastie 2001), with the rows'
    own variances and not their ranges, which one far row would decide.
    """
    centred = rows - rows.mean(axis=0)
    products = centred.T @ centred if len(rows) > rows.shape[1] else centred @ centred.T
    variances = np.linalg.eigvalsh(products)
    sides = np.sqrt(variances[variances > 1e-9 * variances[-1]])
    draws = np.random.default_rng(seed).random((8 if len(rows) < 500 else 4, len(rows), len(sides)))
    # Eigenvalues of a sample spread out, and would do so twice over if the draws' own were left.
    boxes = [_whitened(draw) * sides for draw in draws]

    def log_share(job: tuple[Doubles, int]) -> float:
        return (
            math.log(max(quick_fit(*job, seed).inertia / (sides**2).sum(), 1e-12))
            if job[1] > 1
            else 0
        )

    return np.reshape(run(log_share, [(box, k) for box in boxes for k in ks]), (len(boxes), -1))


def _whitened(draw: Doubles) -> Doubles:
    centred = draw - draw.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred)
    return centred @ (vectors / np.sqrt(values.clip(1e-12)) @ vectors.T)


def gap_errors(noise: Doubles) -> Doubles:
    return noise.std(axis=0, ddof=1) * math.sqrt(1 + 1 / len(noise))
